"""Tells the built-in reasons of stored events from users' text that only looks like one."""

from threeway.ledger import schema
from threeway_core import sql
from threeway_core.compiler.reasons import BUILT_IN, REASON, ReasonBinding, own_codes
from threeway_core.expression_sql.compiler import ExpressionCompiler
from threeway_core.expression_sql.terms import Term
from threeway_core.model.causes import Cause
from threeway_core.model.expressions import Context, Node
from threeway_core.policy import Policy
from threeway_core.values import TEXT

# A user's text is an event's `detail`, under a verdict that has the real cause: see `Verdicts`.
_IMITATIONS = f"""SELECT event FROM {schema.EVENTS} JOIN ledger_verdicts USING (run, verdict)
    WHERE (reason = {Cause.HELD.text()} OR decided_by = 'review' OR decision != 'defer'
        OR detail = {Cause.BOUNDARY.text()})
    AND regexp_full_match({schema.OWN_REASON}, {sql.literal(BUILT_IN)})"""


def has_stored_cause(event: str, reason: str, *causes: Cause) -> str:
    """The condition that the event with this number and reason is a deferral for such a cause."""
    texts = sql.literal("|".join(cause.pattern for cause in causes))
    return f"regexp_full_match({_tested(event, reason)}, {texts})"


def with_tested_reason(
    scope: ExpressionCompiler, policy: Policy, condition: Node | None
) -> Node | None:
    """A condition on stored events, in which `reason` is what it is to a line of `resolve`."""
    tested = Context(name="tested reason")
    scope.provide(tested, Term(_tested("event", "reason"), TEXT))
    return condition and ReasonBinding(REASON, tested, own_codes(policy)).bind(condition)


def _tested(event: str, reason: str) -> str:
    return sql.case([(f"{event} IN ({_IMITATIONS})", "''")], reason)
