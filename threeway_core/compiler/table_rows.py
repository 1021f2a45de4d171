"""The row of each decision table that gives an item its value, for `explain` and `test`."""

from threeway_core import sql
from threeway_core.compiler.plan import Plan
from threeway_core.compiler.variants import table_used
from threeway_core.expression_sql.compiler import lets_in
from threeway_core.model.expressions import Let, expressions_in
from threeway_core.policy import Policy


def table_rows(plan: Plan) -> dict[str, str]:
    """SQL for the `row_number` of each table that the decision or an output reads, by its name."""
    policy = plan.policy
    read = _lets_of(policy, (policy.stages, *_other_readers(policy), *policy.losses.values()))
    tables = {name: table for name, table in policy.tables.items() if name in read}
    for name in tables:
        plan.scope.term(Let(name=name))  # so that its value is among the `used_lets`
    return {name: plan.scope.term(table.row_number(), "row").sql for name, table in tables.items()}


def is_consulted(plan: Plan, table: str) -> str:
    """The condition that the item came to a part of the spec that reads the table."""
    policy = plan.policy
    stages = [
        compiled.reached
        for stage, compiled in zip(policy.stages, plan.stages, strict=True)
        if table in _lets_of(policy, (stage, policy.losses.get(table_used(stage) or "")))
    ]
    is_read_elsewhere = not stages or table in _lets_of(policy, _other_readers(policy))
    return "true" if is_read_elsewhere else sql.any_of(stages)


def _other_readers(policy: Policy) -> tuple[object, ...]:
    return policy.resolve, policy.outputs, *policy.prices.values()


def _lets_of(policy: Policy, part: object) -> set[str]:
    """The `let`s that a part of a policy reads, directly or through others."""
    exprs = expressions_in(part) if policy.tables else ()
    found = {let.name for expr in exprs for let in lets_in(expr)}
    for name, expr in reversed(policy.lets.items()):  # each comes after those that it uses
        found |= {let.name for let in lets_in(expr)} if name in found else set()
    return found
