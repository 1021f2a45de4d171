"""Compiles one stage: what it does with an item that reaches it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from threeway_core import sql
from threeway_core.compiler.exits import Exit, Exits
from threeway_core.compiler.first_rule import RuleConditions
from threeway_core.compiler.learned_scores import evaluated, with_reasons_provided
from threeway_core.compiler.reasons import looks_built_in
from threeway_core.evaluators.base import Evaluation
from threeway_core.expression_sql.compiler import ExpressionCompiler
from threeway_core.expression_sql.missing import Need, holds
from threeway_core.expression_sql.operations import constant
from threeway_core.expression_sql.terms import Term, compare
from threeway_core.model.causes import Cause
from threeway_core.model.expressions import Attribute, Score
from threeway_core.model.kinds import Model
from threeway_core.policy import Policy, RuleStage, ScoredStage, Stage, StageRule
from threeway_core.thresholds.base import Scored
from threeway_core.values import NUMBER

# The decision of an item for which the spec itself is wrong. Its reason says how.
ERROR = "error"


@dataclass(frozen=True)
class Branch:
    """A condition that a stage tests, and the exits of an item that meets it first."""

    condition: str
    ends: list[Exit]  # none where the item passes
    choice: str = ""  # SQL for which of several, from 0


@dataclass(frozen=True)
class _Body:
    needs: list[Need]
    branches: list[Branch]
    notes: dict[str, str] = field(default_factory=dict)
    errors: list[Branch] = field(default_factory=list)
    score: Term | None = None
    chance: Term | None = None
    unknown_levels: str | None = None
    parts: list[Need] | None = None  # of `needs`; see `holds`


@dataclass(frozen=True)
class StageSql:
    """The SQL for all that a stage did. Each is null for an item that did not reach it."""

    name: str
    reached: str
    guard: str
    decision: str  # null where the item passes
    reason: str
    exit: str  # its number among `exits`
    exits: Exits
    score: Term | None
    chance: Term | None
    notes: dict[str, str]
    needs: list[Need]  # the lack of any holds the item
    unknown_levels: str | None  # the attributes whose value its model never saw


def thresholds_slot(stage: Stage) -> str:
    """The key of a stage's learned thresholds among the models. Its evaluator's is its name."""
    return f"{stage.name}.thresholds"


def compile_stage(
    scope: ExpressionCompiler,
    policy: Policy,
    stage: Stage,
    reached: str,
    models: Mapping[str, Model],
) -> StageSql:
    """Add a stage to the query, for the items that meet the condition `reached`."""
    scope.query.topic = stage.name
    guard = scope.condition(stage.guard, "guard")
    applies = sql.all_of([reached, guard])
    if isinstance(stage, RuleStage):
        body = _rules(scope, stage)
    else:
        body = _scored(scope, policy, stage, applies, models)

    def held(needs: list[Need], parts: list[Need] | None = None) -> list[Branch]:
        return [
            Branch(hold.condition, [Exit("defer", stage.name, hold.reason, hold.cause)])
            for hold in holds(scope, needs, policy.label, parts)
        ]

    branches = body.errors + (held(body.needs, body.parts) if body.needs else []) + body.branches
    if stage.guard:
        unknown = held([Need(stage.guard, f"{guard} IS NULL")])
        branches = [*unknown, Branch(f"NOT {guard}", []), *branches]
    if reached != "true":
        branches.insert(0, Branch(f"NOT {reached}", []))
    exits, numbered = Exits(), []
    for branch in branches:
        first = exits.add(*branch.ends)
        number = f"{first} + {branch.choice}" if branch.choice else str(first)
        numbered.append((branch.condition, number if branch.ends else "NULL"))
    [taken] = scope.query.step("exit", {"exit": sql.case(numbered)})
    texts = exits.texts(taken)
    return StageSql(
        stage.name,
        reached,
        guard,
        texts["decision"],
        texts["reason"],
        taken,
        exits,
        body.score,
        body.chance,
        body.notes,
        body.needs,
        body.unknown_levels and sql.case([(applies, body.unknown_levels)]),
    )


def _rules(scope: ExpressionCompiler, stage: RuleStage) -> _Body:
    conditions = RuleConditions(scope, stage)
    ends = [_rule_exit(scope, stage.name, rule) for rule in stage.rules]
    first = conditions.first_rule()
    texts = [f"{n}: {rule.keyword} when {rule.when.label}" for n, rule in enumerate(stage.rules, 1)]
    return _Body(
        first.needs,
        [Branch(f"{first.number} < {len(ends) + 1}", ends, f"{first.number} - 1")],
        {"first true rule": sql.lookup(texts, first.number)},
        parts=first.parts,
    )


def _rule_exit(scope: ExpressionCompiler, stage: str, rule: StageRule) -> Exit:
    because = scope.text(rule.because)
    if rule.action != "defer":
        return Exit(rule.action, stage, because)
    if not rule.because:
        return Exit("defer", stage, Cause.HELD.text(), Cause.HELD)
    # Text that looks built in counts as computed, so the ledger keeps it apart: see `Verdicts`.
    is_fixed = (text := sql.fixed_text(because)) is not None and not looks_built_in(text)
    reason = because if is_fixed else f"coalesce({because}, {Cause.HELD.text()})"
    return Exit("defer", stage, reason, Cause.HELD, because)


def _scored(
    scope: ExpressionCompiler,
    policy: Policy,
    stage: ScoredStage,
    applies: str,
    models: Mapping[str, Model],
) -> _Body:
    if isinstance(stage.evaluate, Attribute):
        evaluation = Evaluation(scope.term(stage.evaluate.expr, "value", NUMBER))
        needs = [Need(stage.evaluate.expr, f"{evaluation.chance} IS NULL")]
    else:
        evaluation, needs = evaluated(scope, policy, stage.evaluate, models.get(stage.name))
    value = evaluation.chance
    known = sql.all_of([applies, *(f"NOT {need.lacking}" for need in needs)])
    [named] = scope.numbers("score", {"score": sql.case([(known, value.sql)])})
    is_sum = value.is_sum and scope.dialect.language >= 2
    score = replace(
        named, type=value.type, computed=value.computed, noise=value.noise, is_sum=is_sum
    )
    scope.provide(Score(stage=stage.name), score)
    evaluation = with_reasons_provided(scope, policy, stage.name, evaluation, score)

    chance, errors = None, []
    if stage.chance_of:
        chance = score if stage.chance_of == "good" else replace(named, sql=f"(1e0 - {score})")
    if stage.chance_of and isinstance(stage.evaluate, Attribute):
        outside = sql.any_of(
            [compare(score, "<", constant(0.0)), compare(score, ">", constant(1.0))]
        )
        message = sql.literal(f"`{stage.evaluate.label}` is a chance, from 0 to 1, but it is ")
        errors.append(Branch(outside, [Exit(ERROR, stage.name, f"{message} || {score}")]))

    learned = models.get(thresholds_slot(stage))
    scored = Scored(scope, score, chance, policy.losses, policy.prices, learned)
    regions = stage.thresholds.regions(scored)
    if regions.overlap != "false":
        overlap = "'the accept and reject regions overlap'"
        errors.append(Branch(regions.overlap, [Exit(ERROR, stage.name, overlap)]))
    if isinstance(stage.evaluate, Attribute):
        needs += regions.needs
    else:
        # An item that the model knows nothing of passes, so it needs no thresholds.
        wanted = sql.any_of([f"{score} IS NOT NULL", *(need.lacking for need in needs)])
        needs += [Need(need.expr, f"({need.lacking} AND {wanted})") for need in regions.needs]
    why_not = scope.text(stage.reject_because)
    if evaluation.reason and not stage.reject_because:
        why_not = evaluation.reason(regions.reject)
    branches = [
        Branch(regions.accept, [Exit("accept", stage.name, scope.text(stage.accept_because))]),
        Branch(regions.reject, [Exit("reject", stage.name, why_not)]),
    ]
    notes = evaluation.notes | regions.notes
    return _Body(needs, branches, notes, errors, score, chance, evaluation.unknown_levels)
