"""Makes every check of a run, and records with it those that it goes on past."""

import getpass
from collections.abc import Iterator
from dataclasses import replace

from threeway.guards.attempts import last_deciding_seal, stopped_since
from threeway.guards.columns import column_guards
from threeway.guards.context import FORCED_BY, CheckContext
from threeway.guards.repeats import repeat_guards
from threeway.guards.results import RunCheck
from threeway.guards.snapshots import FEWEST_LOST, snapshot_guard
from threeway_core.errors import ThreewayError
from threeway_core.values import fold


def check_run(context: CheckContext, force: bool, by: str | None) -> list[RunCheck]:
    """The spec's expectations, then the default guards that the run trips. `by` is who forces."""
    checks: list[RunCheck] = []
    if context.policy.expectations:
        from threeway.guards.expectations import expectation_checks

        checks += expectation_checks(context)
    if context.resolver.upstream:
        from threeway.guards.upstream import upstream_guards

        checks += upstream_guards(context)
    if context.transaction.previous:
        checks += [*repeat_guards(context), *_default_guards(context)]
    record = context.transaction.record
    record.actor = by
    if force and any(check.status == "failed" for check in checks):
        checks = [replace(c, status="forced") if c.status == "failed" else c for c in checks]
        record.actor = record.details[FORCED_BY] = by or _login_name()
    if noted := [check.public() for check in checks if check.status in ("forced", "warned")]:
        record.details["checks"] = noted
    return checks


def _default_guards(context: CheckContext) -> Iterator[RunCheck]:
    policy = context.policy
    measures = [measure for one in policy.expectations for measure in one.measures]
    counted = {measure.source for measure in measures if measure.function == "rows"}
    measured = policy.reader.columns([measure.operand for measure in measures])
    attempt = stopped_since(context.ledger.path, last_deciding_seal(context.ledger))
    stopped_by = [check["rule"] for check in attempt.checks] if attempt else []
    for name, news in context.news.items():
        if news.was_read:
            source = context.sources[name]
            own = {fold(column.name) for column in measured if column.source == name}
            read = (field for field in source.stored.shape.values if not field.is_watched)
            fields = [field for field in read if fold(field.name) not in own]
            yield from column_guards(context.database, source, fields, stopped_by)
        is_guarded = news.removed >= FEWEST_LOST and name not in counted
        if is_guarded and (tripped := snapshot_guard(context, context.sources[name])):
            yield tripped


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):
        raise ThreewayError("the ledger must record who forces a run", "add --by NAME") from None
