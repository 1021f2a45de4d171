"""Applies a plan to past cases that its models have not seen, and keeps what became of each."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta

from threeway.training.histories import Sample
from threeway_core import sql
from threeway_core.compiler.plan import Plan
from threeway_core.compiler.variants import scoring_only, without_reasons
from threeway_core.expression_sql.terms import rank
from threeway_core.model import subjects
from threeway_core.model.kinds import Model
from threeway_core.policy import Policy, Resolution, ScoredStage
from threeway_core.sql.pipeline import over
from threeway_core.strategies.review import Review
from threeway_core.thresholds.by_hand import ByHand
from threeway_core.thresholds.learned import realised
from threeway_core.values import ACTIONS, NUMBER

CASE = "case_number"
LOSSES = [f"loss_of_{action}" for action in ACTIONS]


def for_the_past(policy: Policy) -> Policy:
    """The policy to backtest: it gives no reasons, and its deadlines count from the deferral."""

    def bare(line: Resolution) -> Resolution:
        strategy = line.strategy if line.strategy.settles else Review()
        return Resolution(after=line.after, when=line.when, strategy=strategy)

    stages, resolve = map(without_reasons, policy.stages), map(bare, policy.resolve)
    return policy.replace(stages=tuple(stages), resolve=tuple(resolve))


@dataclass(frozen=True)
class FoldEvaluator:
    """The queries that apply one fold's models to its held-out cases.

    Each reads cases that have the column `CASE`, and gives a row for each.
    """

    policy: Policy
    models: Mapping[str, Model]
    losses: str | None

    def verdicts(self, cases: Sample) -> str:
        """A query for each case's decisions and losses.

        `decision` is a first run's. `final` is the one after every deadline, with no new evidence.
        """
        plan = Plan(self.policy, self.models)
        cells = self.policy.losses[self.losses].cells() if self.losses else []
        costs = realised([plan.scope.term(cell, "loss", NUMBER).sql for cell in cells])
        columns = {name: plan.outcome[name] for name in ("decision", "decided_by", "reason")}
        columns |= dict(zip(LOSSES, costs or ["NULL::DOUBLE"] * len(LOSSES), strict=True))
        columns["staged"] = plan.staged["decision"]
        for index, stage in enumerate(plan.stages):
            columns[f"stage_{index}"] = sql.case(
                [
                    (
                        sql.all_of([stage.reached, f"{stage.guard} IS NOT false"]),
                        _or_passed(stage.decision),
                    )
                ]
            )
        joined = f"({over(cases.rows(), plan.select(columns, keep=[CASE, 'good']))})"
        answers = ["nullif(decision, 'defer')"]
        for index, wait in enumerate(
            sorted({line.after for line in self.policy.resolve if line.after})
        ):
            answer = plan.select({f"later_{index}": plan.outcome["decision"]}, keep=[CASE])
            joined += f" JOIN ({over(_after(cases, wait), answer)}) USING ({CASE})"
            answers.append(f"nullif(later_{index}, 'defer')")
        return f"SELECT *, coalesce({', '.join(answers)}, 'defer') AS final FROM {joined}"

    def scores(self, cases: Sample) -> str:
        """What each scored stage makes of a case if no earlier score decides it.

        `score_N` is higher for a better case, and `ruled_N` is an earlier rule's commitment.
        """
        stages = tuple(map(scoring_only, self.policy.stages))
        plan = Plan(self.policy.replace(stages=stages, resolve=()), self.models)
        columns = {}
        for index, stage in scored_stages(self.policy):
            compiled = plan.stages[index]
            assert compiled.score
            columns[f"score_{index}"] = f"{direction(stage)} * {rank(compiled.score)}::DOUBLE"
            ruled = f"nullif({plan.staged['decision']}, 'defer')"
            columns[f"ruled_{index}"] = sql.case([(f"NOT {compiled.reached}", ruled)])
        return over(cases.rows(), plan.select(columns or {"unscored": "true"}, keep=[CASE]))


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


def _or_passed(decision: str) -> str:
    return f"coalesce({decision}, 'defer')"


def _after(cases: Sample, wait: timedelta) -> str:
    now, since = subjects.AS_OF, subjects.DEFERRED_SINCE
    clock = f"{now} + {sql.literal(wait)} AS {now}, {now} AS {since}"
    return f"SELECT * REPLACE ({clock}) FROM ({cases.rows()})"
