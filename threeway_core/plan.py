"""The one SQL plan. Run, test, explain, replay, diff and backtest apply it to different rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from threeway_core import sql, subjects
from threeway_core.expressions import Context
from threeway_core.kinds import Model
from threeway_core.policy import Policy, Resolution, RuleStage
from threeway_core.resolvers.base import Deferral
from threeway_core.scope import Scope
from threeway_core.stages import StageSql, compile_stage
from threeway_core.subjects import NO_DOUBTS, Doubts
from threeway_core.terms import Term, rank
from threeway_core.values import TEXT, TIMESTAMP


@dataclass(frozen=True)
class ResolutionSql:
    """The SQL for what one line of `resolve` makes of an item."""

    deadline: str | None
    guard: str  # its `when`
    applies: str  # its deadline has come, its guard holds, and it may weigh this item
    decision: str  # null where it does not apply or abstains
    reason: str
    notes: dict[str, str]


def resolution_slot(line: int) -> str:
    """Where the learned strategy of a line of `resolve`, counted from 1, is among the models."""
    return f"resolve.{line}"


class Plan:
    """The SQL that decides each row of `subjects`.

    `outcome` gives a decision's columns. `stages` and `resolutions` give each step on the way,
    and callers may compile more of what they want to know through `scope`.
    """

    def __init__(
        self, policy: Policy, models: Mapping[str, Model], doubts: Doubts = NO_DOUBTS
    ) -> None:
        self.policy = policy
        self.scope = Scope(policy.lets, policy.types, doubts)
        self.stages: list[StageSql] = []
        self._models = models
        # A row that could not be read is held before the first stage.
        is_open = self._passed_rules = f"({subjects.INVALID} IS NULL)" if doubts.invalid else "true"
        for stage in policy.stages:
            self.stages.append(compile_stage(self.scope, policy, stage, is_open, models))
            passes = sql.all_of([is_open, f"{self.stages[-1].decision} IS NULL"])
            [is_open] = self.scope.query.step("passed", {"passed": passes})
            if isinstance(stage, RuleStage):
                self._passed_rules = is_open
        self.chances = {stage.name: stage.chance for stage in self.stages if stage.chance}
        self.staged = self._after_stages()
        self.scope.provide(Context(name="reason"), self._term(self.staged["reason"]))
        self.resolutions = [self._resolution(n, line) for n, line in enumerate(policy.resolve, 1)]
        self.outcome = self._outcome()

    def select(self, columns: Mapping[str, str], keep: Iterable[str] = ()) -> str:
        """The query for `columns`, after the columns of `subjects` to `keep`."""
        chosen = [*map(sql.identifier, keep), sql.select_list(columns, ",\n  ")]
        return self.scope.query.select(", ".join(chosen))

    def next_deadline(self) -> str:
        """When a line of `resolve` next falls due for the item; null if none ever will."""
        coming = [
            sql.case([(f"{line.deadline} > {subjects.AS_OF}", line.deadline)])
            for line in self.resolutions
            if line.deadline
        ]
        return f"least({', '.join(coming)})" if coming else "NULL::TIMESTAMP"

    def _term(self, text: str) -> Term:
        return Term(text, TEXT, self.scope.query.depth, cheap=True)

    def _after_stages(self) -> dict[str, str]:
        stops = [(f"{s.decision} IS NOT NULL", s) for s in self.stages]
        deciders = [(stopped, sql.literal(stage.name)) for stopped, stage in stops]
        reasons = [(stopped, stage.reason) for stopped, stage in stops]
        if self.scope.doubts.invalid:
            is_invalid = f"{subjects.INVALID} IS NOT NULL"
            deciders.insert(0, (is_invalid, deciders[0][1]))
            reasons.insert(0, (is_invalid, f"'invalid: ' || {subjects.INVALID}"))
        columns = {
            "decision": f"coalesce({', '.join(stage.decision for stage in self.stages)}, 'defer')",
            "decided_by": sql.case(deciders[:-1], deciders[-1][1]),
            "reason": sql.case(reasons, "'boundary'"),
        }
        self.scope.query.topic = "stages"
        return dict(zip(columns, self.scope.query.step("outcome", columns), strict=True))

    def _resolution(self, number: int, line: Resolution) -> ResolutionSql:
        scope, weighs_item = self.scope, line.strategy.weighs_item
        scope.query.topic = f"resolve {number}"
        guard = scope.condition(line.when, "guard")
        conditions = [guard, self._passed_rules if weighs_item else "true"]
        deadline = None
        if line.after is not None:
            start = f"coalesce({subjects.DEFERRED_SINCE}, {subjects.AS_OF})"
            if line.since:
                start = scope.term(line.since, "start", TIMESTAMP).sql
            deadline = f"({start} + {sql.literal(line.after)})"
            conditions.append(f"{deadline} <= {subjects.AS_OF}")
        applies = sql.all_of(conditions)
        model = self._models.get(resolution_slot(number))
        answer = line.strategy.answer(Deferral(scope, self.chances, self.policy.losses, model))
        reason = scope.text(line.because)
        is_due = sql.all_of([f"{self.staged['decision']} = 'defer'", applies])
        [decision] = scope.query.step("answer", {"decision": sql.case([(is_due, answer.decision)])})
        if weighs_item and line.because:
            reason = sql.case([(f"{decision} = 'reject'", reason)])
        return ResolutionSql(deadline, guard, applies, decision, reason, answer.notes)

    def _outcome(self) -> dict[str, str]:
        settled = [(f"{line.decision} IS NOT NULL", line) for line in self.resolutions]
        columns = {
            "decision": sql.case(
                ((s, line.decision) for s, line in settled), self.staged["decision"]
            ),
            "decided_by": sql.case(
                ((s, "'resolve'") for s, _ in settled), self.staged["decided_by"]
            ),
            "reason": sql.case(((s, line.reason) for s, line in settled), self.staged["reason"]),
        }
        self.scope.query.topic = "final"
        outcome = dict(zip(columns, self.scope.query.step("outcome", columns), strict=True))
        scores = [rank(stage.score) for stage in reversed(self.stages) if stage.score]
        lacking = sql.listed(
            sql.case([(f"NOT {sql.identifier(subjects.arrived(e.name))}", sql.literal(e.name))])
            for e in self.policy.evidence
        )
        return outcome | {
            "score": f"coalesce({', '.join(scores) or 'NULL'})::DOUBLE + 0e0",  # no -0
            "waiting_for": sql.case([(f"{outcome['decision']} = 'defer'", lacking)]),
        }
