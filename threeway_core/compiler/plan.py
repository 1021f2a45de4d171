"""The one SQL plan. Run, test, explain, replay, diff and backtest apply it to different rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from threeway_core import sql
from threeway_core.compiler.acceptance_terms import compile_terms
from threeway_core.compiler.exits import Exit, Exits
from threeway_core.compiler.reasons import REASON, ReasonBinding, own_codes, tested_reason
from threeway_core.compiler.stages import StageSql, compile_stage
from threeway_core.expression_sql.terms import Term, rank
from threeway_core.model import subjects
from threeway_core.model.causes import Cause
from threeway_core.model.expressions import Context, Node
from threeway_core.model.kinds import Model
from threeway_core.model.subjects import NO_NULL_CAUSES, NullCauses
from threeway_core.policy import Policy, Resolution, RuleStage
from threeway_core.strategies.base import Deferral
from threeway_core.values import TEXT, WITHDRAWN


@dataclass(frozen=True)
class ResolutionSql:
    """The SQL for what one line of `resolve` makes of an item."""

    deadline: str | None
    guard: str  # its `when`
    applies: str  # its deadline has come, its guard holds, and it may weigh this item
    decision: str  # null where it does not apply or abstains
    reasons: dict[str, str]  # by decision
    notes: dict[str, str]
    lacks_terms: str = "false"  # it would accept, but a term is unknown


def resolution_slot(line: int) -> str:
    """The key among the models of the strategy in a line of `resolve`, counted from 1."""
    return f"resolve.{line}"


class Plan:
    """The SQL that decides each row of `subjects`.

    `outcome` gives a decision's columns, with `terms` if the policy has any. `stages` and
    `resolutions` give each step on the way, and callers may compile more through `scope`.
    """

    def __init__(
        self, policy: Policy, models: Mapping[str, Model], null_causes: NullCauses = NO_NULL_CAUSES
    ) -> None:
        self.policy = policy
        self.scope = policy.scope(null_causes)
        self.stages: list[StageSql] = []
        self._models = models
        # A row that could not be read, or has left its source, never reaches the first stage.
        checks = [f"{subjects.INVALID} IS NULL"] if null_causes.invalid else []
        checks += [f"NOT {subjects.GONE}"] if null_causes.gone else []
        is_open = self._passed_rules = sql.all_of(checks)
        for stage in policy.stages:
            self.stages.append(compile_stage(self.scope, policy, stage, is_open, models))
            passes = sql.all_of([is_open, f"{self.stages[-1].exit} IS NULL"])
            [is_open] = self.scope.query.step("passed", {"passed": passes})
            if isinstance(stage, RuleStage):
                self._passed_rules = is_open
        self._passed_all = is_open
        self.chances = {stage.name: stage.chance for stage in self.stages if stage.chance}
        self.exits = Exits()
        self.terms = compile_terms(self.scope, policy) if policy.terms else None
        self._staged_exit, self.staged = self._leave("stages", self._exit_from_stages())
        # Where the item stands for the next line of `resolve`.
        self._open_exit = self._staged_exit
        self._reason = self._bind_reason(self.staged["reason"])
        self.resolutions = [self._resolution(n, line) for n, line in enumerate(policy.resolve, 1)]
        self._blocked_exit = self._exit_of_blocked_acceptance()
        self.exit, texts = self._leave("final", self._exit_from_resolve())
        self.outcome = texts | self._score_and_lacks()
        if self.terms:
            self.outcome["terms"] = sql.case([(f"{texts['decision']} = 'accept'", self.terms.json)])

    def select(self, columns: Mapping[str, str], keep: Iterable[str] = ()) -> str:
        """The query for `columns`, after the columns of `subjects` to `keep`."""
        chosen = [*map(sql.identifier, keep), sql.select_list(columns, ",\n  ")]
        return self.scope.query.select(", ".join(chosen))

    def next_deadline(self) -> str:
        """SQL for when a line of `resolve` next falls due for the item; null if none will."""
        coming = [
            sql.case([(f"{line.deadline} > {subjects.AS_OF}", line.deadline)])
            for line in self.resolutions
            if line.deadline
        ]
        return f"least({', '.join(coming)})" if coming else "NULL::TIMESTAMP"

    def has_cause(self, *causes: Cause) -> str:
        """The condition that the stages or the terms defer the item for one of `causes`.

        It is never null.
        """
        staged = self.exits.has_cause(self._staged_exit, *causes)
        if not self._blocked_exit:
            return staged
        return f"({staged} OR coalesce({self.exits.has_cause(self._blocked_exit, *causes)}, false))"

    def would_accept(self) -> str:
        """The condition that a stage or `resolve` accepts the item, or would if it had terms."""
        decisions = [s.decision for s in self.stages] + [line.decision for line in self.resolutions]
        blocked = [line.lacks_terms for line in self.resolutions]
        return sql.any_of([*(f"{decision} = 'accept'" for decision in decisions), *blocked])

    def _bind_reason(self, shown: str) -> ReasonBinding:
        """Gives `reason` its values for the lines of `resolve` that are compiled from now on."""
        tested, depth = shown, self.scope.query.depth
        if self.policy.dialect.language >= 2:
            tested = tested_reason(self.exits, self._open_exit, shown)
        names = Context(name=f"shown reason {depth}"), Context(name=f"tested reason {depth}")
        for name, text in zip(names, (shown, tested), strict=True):
            self.scope.provide(name, Term(text, TEXT, depth, cheap=text == shown))
        return ReasonBinding(*names, own_codes(self.policy))

    def _bound(self, expr: Node | None) -> Node | None:
        return expr and self._reason.bind(expr)

    def _leave(self, topic: str, exit_number: str) -> tuple[str, dict[str, str]]:
        """Names an exit, and then its `decision`, `decided_by` and `reason`."""
        self.scope.query.topic = topic
        [number] = self.scope.query.step("exit", {"exit": exit_number})
        texts = self.exits.texts(number)
        return number, dict(zip(texts, self.scope.query.step("outcome", texts), strict=True))

    def _exit_from_stages(self) -> str:
        first, last = self.stages[0].name, self.stages[-1].name
        stops = [f"{stage.exit} + {self.exits.add(*stage.exits) - 1}" for stage in self.stages]
        boundary = Exit("defer", last, Cause.BOUNDARY.text(), Cause.BOUNDARY)
        stops.append(self._unless_levels_unknown(str(self.exits.add(boundary))))
        if self.terms:
            accepting = (s for s in self.stages if any(e.decision == "accept" for e in s.exits))
            holds = [(f"{s.decision} = 'accept'", self._held_for_terms(s.name)) for s in accepting]
            stops.insert(0, sql.case(holds))
        if self.scope.null_causes.invalid:
            reason = Cause.INVALID.text(subjects.INVALID)
            held = self.exits.add(Exit("defer", first, reason, Cause.INVALID))
            stops.insert(0, sql.case([(f"{subjects.INVALID} IS NOT NULL", str(held))]))
        if self.scope.null_causes.gone:
            left = self.exits.add(Exit(WITHDRAWN, self.policy.items.name, "'left its source'"))
            stops.insert(0, sql.case([(subjects.GONE, str(left))]))
        return f"coalesce({', '.join(stops)})"

    def _held_for_terms(self, stage: str) -> str:
        """The exit of an item that cannot be accepted, as a term is unknown; null for others."""
        assert self.terms
        return sql.case(
            (hold.condition, str(self.exits.add(Exit("defer", stage, hold.reason, hold.cause))))
            for hold in self.terms.holds
        )

    def _exit_of_blocked_acceptance(self) -> str | None:
        """That exit, where the first line of `resolve` with an answer could not accept the item."""
        if all(line.lacks_terms == "false" for line in self.resolutions):
            return None
        held, branches = self._held_for_terms(self.stages[-1].name), []
        for line in self.resolutions:
            branches += [(line.lacks_terms, held), (f"{line.decision} IS NOT NULL", "NULL")]
        return self.scope.query.step("blocked", {"blocked": sql.case(branches)})[0]

    def _unless_levels_unknown(self, boundary: str) -> str:
        """The exit of an item that has passed every stage."""
        names = [stage.unknown_levels for stage in self.stages if stage.unknown_levels]
        if not names:
            return boundary
        return self._unknown_level_exit(self._passed_all, f"coalesce({', '.join(names)})", boundary)

    def _leave_boundary(self, is_due: str, names: str) -> None:
        """Move an item with a level that a strategy never saw off the boundary, for later lines."""
        is_boundary = sql.all_of([is_due, self.exits.has_cause(self._open_exit, Cause.BOUNDARY)])
        number = self._unknown_level_exit(is_boundary, names, self._open_exit)
        self._open_exit, texts = self._leave(self.scope.query.topic, number)
        self._reason = self._bind_reason(texts["reason"])

    def _unknown_level_exit(self, among: str, names: str, otherwise: str) -> str:
        [found] = self.scope.query.step("levels", {"unknown levels": sql.case([(among, names)])})
        cause = Cause.UNKNOWN_LEVEL
        number = self.exits.add(Exit("defer", self.stages[-1].name, cause.text(found), cause))
        return sql.case([(f"{found} IS NOT NULL", str(number))], otherwise)

    def _resolution(self, number: int, line: Resolution) -> ResolutionSql:
        scope, weighs_item = self.scope, line.strategy.weighs_item
        scope.query.topic = f"resolve {number}"
        guard = scope.condition(self._bound(line.when), "guard")
        conditions = [guard, self._passed_rules if weighs_item else "true"]
        reads_reason = REASON in scope.reader.leaves(line.when)
        if line.strategy.is_for_boundary and line.after is None and not reads_reason:
            conditions.append(self._passed_all)
        deadline = None
        if line.after is not None:
            deadline = scope.deadline(line.after, self._bound(line.since))
            conditions.append(f"{deadline} <= {subjects.AS_OF}")
        applies = sql.all_of(conditions)
        model = self._models.get(resolution_slot(number))
        answer = line.strategy.answer(Deferral(scope, self.chances, self.policy.losses, model))
        reason = scope.text(self._bound(line.because))
        is_due = sql.all_of([applies, self.exits.defers(self._staged_exit)])
        [decision] = scope.query.step("answer", {"decision": sql.case([(is_due, answer.decision)])})
        notes, lacks_terms = answer.notes, "false"
        if self.terms and line.strategy.settles:
            unknown = self.terms.unknown
            lacks_terms = f"coalesce({decision} = 'accept' AND {unknown} IS NOT NULL, false)"
            notes = notes | {"cannot accept without": sql.case([(lacks_terms, unknown)])}
            possible = sql.case([(f"NOT {lacks_terms}", decision)])
            [decision] = scope.query.step("with terms", {"decision": possible})
        reasons = {"accept": scope.text(None) if weighs_item else reason, "reject": reason}
        if answer.unknown_levels:
            self._leave_boundary(is_due, answer.unknown_levels)
        return ResolutionSql(
            deadline,
            guard,
            applies,
            decision,
            reasons if line.strategy.settles else {},
            notes,
            lacks_terms,
        )

    def _exit_from_resolve(self) -> str:
        settled = [
            (f"{line.decision} = '{action}'", str(self.exits.add(Exit(action, "resolve", reason))))
            for line in self.resolutions
            for action, reason in line.reasons.items()
        ]
        if blocked := self._blocked_exit:  # an item that is held already keeps its reason
            passed = self.exits.has_cause(self._open_exit, Cause.BOUNDARY, Cause.UNKNOWN_LEVEL)
            settled.append((f"{blocked} IS NOT NULL AND {passed}", blocked))
        return sql.case(settled, self._open_exit)

    def _score_and_lacks(self) -> dict[str, str]:
        scores = [rank(stage.score) for stage in reversed(self.stages) if stage.score]
        lacking = sql.listed(
            sql.case([(subjects.lacks(e.name), sql.literal(e.name))]) for e in self.policy.evidence
        )
        return {
            "score": f"coalesce({', '.join(scores) or 'NULL'})::DOUBLE + 0e0",  # no -0
            "waiting_for": sql.case([(self.exits.defers(self.exit), lacking)]),
        }
