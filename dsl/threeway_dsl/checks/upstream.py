"""The errors of a spec in how it reads another's decisions."""

from collections.abc import Hashable, Iterator, Mapping

from threeway_core.errors import suggestion
from threeway_core.model.expressions import Column
from threeway_core.model.sources import Decisions
from threeway_core.policy import Policy
from threeway_core.values import DECISIONS, fold
from threeway_dsl.diagnostics import Diagnostic, Span


def upstream_errors(policy: Policy, places: Mapping[Hashable, Span]) -> Iterator[Diagnostic]:
    """Where a spec would keep decisions that are gone, or tests for one that there is not."""
    read = {feed.name for feed in policy.feeds if isinstance(feed.source, Decisions)}
    for feed in policy.facts:
        if feed.name in read and (feed.mode == "incremental" or feed.latest_by):
            yield Diagnostic(
                places[policy.statement_of(feed), feed.name],
                "`decisions` is a snapshot, and has no `incremental` or `latest by`",
                "remove that, so that what is reverted or erased there is gone here too",
            )
    for column, texts in policy.spellings.items() if read else ():
        if column.source in read and fold(column.name) in ("decision", "previous"):
            yield from _unknown_decisions(column, sorted(texts), places)


def _unknown_decisions(
    column: Column, texts: list[str], places: Mapping[Hashable, Span]
) -> Iterator[Diagnostic]:
    for text in texts:
        if text and text not in DECISIONS:
            hint = suggestion(text, DECISIONS) or f"it is one of {', '.join(DECISIONS)}"
            yield Diagnostic(places[column], f'`{column.name}` is never "{text}"', hint)
