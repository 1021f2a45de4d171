"""The default guard of a snapshot: it must not lose most of its evidence rows or open items."""

from itertools import takewhile

from threeway.guards.arrivals import ENOUGH_ROWS, SourceArrivals
from threeway.guards.context import CheckContext
from threeway.guards.results import CheckFigure, RunCheck
from threeway.ledger import Inputs, schema

FEWEST_LOST = 10


def snapshot_guard(context: CheckContext, source: SourceArrivals) -> RunCheck | None:
    """The guard of a source from which the run removed rows, if it is tripped."""
    is_items = source.feed is context.policy.items

    def loss_since(run: int) -> tuple[int, int]:
        standing = _open_items(context, run) if is_items else _rows(context, source, run)
        [(had, lost)] = context.database.rows(
            f"""SELECT count(*), count(gone.entry) FROM {standing} had
            LEFT JOIN (SELECT entry FROM {source.stored.last_seen()} WHERE removed > {run}) gone
            USING (entry)"""
        )
        return had, lost

    before, removed = context.transaction.previous, context.news[source.feed.name].removed
    if is_items and before and 2 * removed < before.defer:  # which spares looking at any item
        return None
    had, lost = loss_since(context.run - 1)
    # To lose again what only a forced run brought is to go back to the ordinary.
    forced = takewhile(context.forced_runs.__contains__, source.earlier_runs)
    if not _is_most(had, lost) or not all(_is_most(*loss_since(run - 1)) for run in forced):
        return None
    share = "half" if had >= ENOUGH_ROWS else "all"
    what = "open items" if is_items else "rows"
    rule = f"the snapshot `{source.feed.name}` must not lose {share} of its {what}"
    return RunCheck(rule, "failed", (CheckFigure("the loss", lost, f"of {had:,}"),))


def _is_most(had: int, lost: int) -> bool:
    return (had >= ENOUGH_ROWS and 2 * lost >= had) or lost == had >= FEWEST_LOST


def _rows(context: CheckContext, source: SourceArrivals, run: int) -> str:
    return Inputs(context.ledger, context.policy, run).stored(source.feed.name).current()


def _open_items(context: CheckContext, run: int) -> str:
    is_open = "decision = 'defer'"
    if context.policy.reconsider:
        is_open += " OR (decision != 'withdrawn' AND decided_by != 'review')"
    return f"(SELECT item AS entry FROM {schema.current_decisions(run)} WHERE {is_open})"
