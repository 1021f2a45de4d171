"""When an item needs evidence to be bought. `output requests` and the backtest both go by this."""

from threeway_core import sql
from threeway_core.compiler.plan import Plan
from threeway_core.compiler.stages import StageSql
from threeway_core.compiler.variants import table_used, without_reasons
from threeway_core.model import subjects
from threeway_core.model.expressions import Arrived
from threeway_core.policy import Policy, RuleStage, Stage


def evidence_in(policy: Policy, part: object) -> list[str]:
    """The names of the evidence that a part of a policy reads."""
    read = policy.reader.sources(part)
    return [evidence.name for evidence in policy.evidence if evidence.name in read]


def first_readers(policy: Policy) -> dict[str, int]:
    """For each evidence that a stage decides by, the index of the first such stage, in order."""
    found: dict[str, int] = {}
    for index, stage in enumerate(policy.stages):
        for name in evidence_in(policy, _deciding_parts(policy, stage)):
            found.setdefault(name, index)
    return found


def priced_ahead(policy: Policy, position: int) -> dict[str, int]:
    """The `first_readers` of the evidence with a price that only stages after this one read."""
    readers = first_readers(policy).items()
    return {name: index for name, index in readers if index > position and name in policy.prices}


def is_wanted(plan: Plan, evidence: str) -> str:
    """The condition that the item got as far as a use of the evidence. It is never null."""
    pairs = zip(plan.policy.stages, plan.stages, strict=True)
    uses = [
        sql.all_of([compiled.reached, _is_used(plan, stage, compiled, evidence)])
        for stage, compiled in pairs
        if evidence in evidence_in(plan.policy, _deciding_parts(plan.policy, stage))
    ]
    for need in plan.terms.needs if plan.terms else ():
        if evidence in evidence_in(plan.policy, need.expr):
            uses.append(sql.all_of([plan.would_accept(), need.lacking]))
    return f"({sql.any_of(uses)} IS TRUE)"


def is_worth_ordering(plan: Plan, evidence: str) -> str:
    """The condition that the item is left deferred without evidence that it got to a use of.

    If outputs order that evidence, the `when` of one of them must hold too. It is never null.
    """
    outputs = [output for output in plan.policy.outputs if output.requests == evidence]
    listed = sql.any_of(plan.scope.condition(output.when, "when") for output in outputs)
    conditions = [plan.exits.defers(plan.exit), subjects.lacks(evidence), is_wanted(plan, evidence)]
    return sql.all_of([*conditions, f"{listed} IS TRUE" if outputs else "true"])


def _deciding_parts(policy: Policy, stage: Stage) -> list[object]:
    table = table_used(stage)
    return [without_reasons(stage), table and policy.losses[table]]


def _is_used(plan: Plan, stage: Stage, compiled: StageSql, evidence: str) -> str:
    """The condition that nothing else keeps a stage from deciding by the evidence."""
    policy = plan.policy
    if evidence in evidence_in(policy, stage.guard):
        # A guard that is false for another reason stays so, unless it asks whether evidence came.
        asks = Arrived(evidence=evidence) in policy.reader.leaves(stage.guard)
        return "true" if asks else f"{compiled.guard} IS NOT false"
    obstacles = [
        sql.all_of([need.lacking, f"NOT {awaited}"])
        for need in compiled.needs
        for awaited in [sql.any_of(map(subjects.lacks, evidence_in(policy, need.expr)))]
    ]
    for rule in stage.rules if isinstance(stage, RuleStage) else ():
        if evidence in evidence_in(policy, rule.when):
            break
        obstacles.append(plan.scope.condition(rule.when.expr, "rule"))
    return sql.all_of([compiled.guard, f"{sql.any_of(obstacles)} IS NOT TRUE"])
