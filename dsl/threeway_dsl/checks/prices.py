"""Checks on what evidence costs, on its orders, and on the stages that look ahead to it."""

from collections.abc import Hashable, Iterator, Mapping

from threeway_core.compiler.purchases import evidence_in, first_readers, priced_ahead
from threeway_core.compiler.variants import thresholds_of
from threeway_core.expression_sql.constants import constant_values
from threeway_core.policy import Policy
from threeway_core.thresholds.lookahead import Lookahead
from threeway_dsl.diagnostics import Diagnostic, Span


def price_errors(policy: Policy, places: Mapping[Hashable, Span]) -> Iterator[Diagnostic]:
    """The errors about prices, in a policy that has no others."""
    for name, price in policy.prices.items():
        for value in constant_values([price], policy.lets, policy.dialect) or ():
            if not isinstance(value, float) or value < 0:
                message = f"the price of `{name}` is {'unknown' if value is None else 'below 0'}"
                yield Diagnostic(places["costs", name], message, "write what one row of it costs")
    for number, output in enumerate(policy.outputs, 1):
        if output.requests and not _is_decided_by(policy, output.requests):
            message = f"no stage decides by `{output.requests}`, so it would never be ordered"
            yield Diagnostic(places["output", number], message, "read it in a stage")
    for position, stage in enumerate(policy.stages):
        if not isinstance(thresholds_of(stage), Lookahead) or priced_ahead(policy, position):
            continue
        ahead = [name for name, reader in first_readers(policy).items() if reader > position]
        message = f"`{stage.name}` looks ahead, but no later stage reads new evidence with a price"
        hint = "add a stage that reads evidence, or write `thresholds from LOSSES`"
        if ahead:
            hint = f"end the line of `{ahead[0]}` with its price, such as `costs 1.50`"
        yield Diagnostic(places["stage", stage.name], message, hint)


def _is_decided_by(policy: Policy, evidence: str) -> bool:
    return evidence in (*first_readers(policy), *evidence_in(policy, policy.terms))
