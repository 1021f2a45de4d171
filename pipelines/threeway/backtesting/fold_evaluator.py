"""Applies a plan to past cases that its models have not seen, and keeps what became of each."""

from collections.abc import Iterator, Mapping

from threeway.backtesting.charges import Charges
from threeway.training.histories import Sample
from threeway.training.play_out import CASE, Columns, PlayOut, bought, cheaper_at_last
from threeway_core import sql
from threeway_core.compiler.plan import Plan
from threeway_core.compiler.purchases import is_wanted
from threeway_core.compiler.variants import bare_resolution, scoring_only, without_reasons
from threeway_core.expression_sql.terms import rank
from threeway_core.model import subjects
from threeway_core.model.causes import Cause
from threeway_core.model.kinds import Model
from threeway_core.policy import Policy, ScoredStage
from threeway_core.sql.pipeline import over
from threeway_core.thresholds.by_hand import ByHand


def for_the_past(policy: Policy) -> Policy:
    """The policy to backtest: it gives no reasons, and its deadlines count from the deferral."""
    stages, resolve = map(without_reasons, policy.stages), map(bare_resolution, policy.resolve)
    return policy.replace(stages=tuple(stages), resolve=tuple(resolve))


class FoldEvaluator:
    """Plays one fold's held-out cases out, as the spec would and in the ways it is compared with.

    The cases have the column `CASE`, and each query gives a row for each of them.
    """

    def __init__(
        self, policy: Policy, models: Mapping[str, Model], losses: str | None, cases: Sample
    ) -> None:
        self._policy, self._models, self._losses, self._cases = policy, models, losses, cases
        self._charges = Charges(policy, losses)
        self._scores = cases.database.temp_table(self._scores_and_amounts())

    def as_specified(self) -> str:
        """A query for each case's decisions, scores and `loss`.

        `decision` is the one that stands once the evidence that it ordered has come, and `final`
        the one after every deadline. `could_settle` says that the first day left it waiting for
        evidence or on the boundary, and `at_once` is the cheaper action then, if it had a chance.
        """
        first, last = self._days(self._policy, self._verdicts)
        on_first_day = f"""SELECT {CASE}, is_ordering OR on_boundary AS could_settle,
            cheaper AS at_once FROM {first}"""
        return f"""SELECT *, {self._charges.loss} AS loss FROM {last}
            JOIN {self._scores} USING ({CASE}) JOIN ({on_first_day}) USING ({CASE})"""

    def always_buying(self) -> str:
        """A query for `always_buy`: the loss where no score decides before all evidence is read."""
        for_sale = self._charges.for_sale
        if not for_sale:
            return f"SELECT {CASE}, NULL::DOUBLE AS always_buy FROM {self._scores}"
        policy = self._passing(range(max(for_sale.values())))
        _, last = PlayOut(self._cases.database, policy, self._models, ()).days(
            self._cases.rows(), lambda plan: {bought(e): is_wanted(plan, e) for e in for_sale}
        )
        return self._loss(last, "always_buy")

    def passed_on(self, position: int) -> str:
        """A query for `if_passed`: the loss where the stage at `position` decides nothing."""
        _, last = self._days(self._passing(range(position, position + 1)), lambda _: {})
        return self._loss(last, "if_passed")

    def _passing(self, positions: range) -> Policy:
        stages = enumerate(self._policy.stages)
        return self._policy.replace(
            stages=tuple(scoring_only(one) if n in positions else one for n, one in stages)
        )

    def _days(self, policy: Policy, columns: Columns) -> tuple[str, str]:
        play = PlayOut(self._cases.database, policy, self._models, list(self._charges.for_sale))
        return play.days(self._cases.rows(), columns)

    def _loss(self, last: str, name: str) -> str:
        priced = f"{last} JOIN {self._scores} USING ({CASE})"
        return f"SELECT {CASE}, {self._charges.loss} AS {name} FROM {priced}"

    def _verdicts(self, plan: Plan) -> dict[str, str]:
        columns = {name: plan.outcome[name] for name in ("decided_by", "reason")}
        columns["staged"] = plan.staged["decision"]
        columns["on_boundary"] = plan.has_cause(Cause.BOUNDARY)
        columns["is_unanswered"] = sql.any_of(
            f"({sql.identifier(bought(name))} AND {subjects.lacks(name)})"
            for name in self._charges.for_sale
        )
        for index, stage in enumerate(plan.stages):
            met = sql.all_of([stage.reached, f"{stage.guard} IS NOT false"])
            columns[f"stage_{index}"] = sql.case([(met, f"coalesce({stage.decision}, 'defer')")])
        columns["cheaper"] = (
            cheaper_at_last(plan, self._losses) if self._losses else "NULL::VARCHAR"
        )
        return columns

    def _scores_and_amounts(self) -> str:
        """What each scored stage makes of a case if no earlier score decides it, and the amounts.

        `score_N` is higher for a better case, and `ruled_N` is an earlier rule's commitment.
        """
        policy = self._passing(range(len(self._policy.stages)))
        plan = Plan(policy.replace(resolve=()), self._models)
        columns = self._charges.amounts(plan.scope)
        for index, stage in scored_stages(self._policy):
            compiled = plan.stages[index]
            assert compiled.score
            columns[f"score_{index}"] = f"{direction(stage)} * {rank(compiled.score)}::DOUBLE"
            ruled = f"nullif({plan.staged['decision']}, 'defer')"
            columns[f"ruled_{index}"] = sql.case([(f"NOT {compiled.reached}", ruled)])
        return over(self._cases.rows(), plan.select(columns, keep=[CASE, "good"]))


def scored_stages(policy: Policy) -> Iterator[tuple[int, ScoredStage]]:
    """The stages that have a score, each with its index among all the stages."""
    return ((n, stage) for n, stage in enumerate(policy.stages) if isinstance(stage, ScoredStage))


def direction(stage: ScoredStage) -> int:
    """1 where a high score is good, and -1 where a low one is."""
    if isinstance(bounds := stage.thresholds, ByHand):
        if bounds.accept:
            return 1 if ">" in bounds.accept.operator else -1
        if bounds.reject:
            return 1 if "<" in bounds.reject.operator else -1
    return -1 if stage.chance_of == "bad" else 1
