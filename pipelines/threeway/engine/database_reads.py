"""A run's reading of databases: where each `$since` stands, and the end of the one moment."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from threeway.sources.connectors.listing import Listing
from threeway.sources.parts import Heading, Part
from threeway.sources.resolver import SourceResolver
from threeway_core.compiler.fit_tasks import fit_tasks
from threeway_core.model.sources import Source, Sql, within
from threeway_core.policy import Facts, Policy
from threeway_core.values import fold

SINCE = "since"  # in the details of a run


@dataclass
class Watermarks:
    """For each source with `$since`, its value and the fingerprint of the reading it came from.

    After an edit or an erase that changes the reading, the source is read whole again.
    """

    now: datetime
    earlier: dict[str, Any]  # as the last run recorded them
    later: dict[str, Any] = field(default_factory=dict)  # for this run to record

    def bounded(self, feed: Facts, reading: str) -> Source:
        """The feed's source, with a value for its `$since` if it has one."""
        source, mark = feed.source, self.earlier.get(fold(feed.name))
        if not (isinstance(source, Sql) and mark and mark["reading"] == reading):
            return source
        self.later[fold(feed.name)] = mark
        return source.model_copy(update={"query": source.select(mark["value"])})

    def advance(
        self, feed: Facts, reading: str, listing: Listing, resolver: SourceResolver
    ) -> None:
        """Move a feed's `$since` past the rows that its own query has given."""
        if not (isinstance(source := feed.source, Sql) and source.since):
            return
        from threeway.sources.databases.watermarks import next_since

        part = listing.origins[0].open([])
        assert part
        if value := next_since(resolver.database, part, source, self.now, resolver.timezone):
            self.later[fold(feed.name)] = {"reading": reading, "value": value}


def with_fields(recent: Part, names: Iterable[str]) -> Part:
    """The rows since a watermark, in which a nested field that none of them has is empty.

    Its name was checked when the source was read whole.
    """
    lacking = (name for name in names if not recent.has(name) and recent.has(name.split(".")[0]))
    return replace(recent, headings=[*recent.headings, *map(Heading.empty, lacking)])


def end_moment(policy: Policy, resolver: SourceResolver) -> None:
    """Copy the histories that are in databases, then let go of those, before any long fit."""
    sources = ((feed, one) for feed in policy.feeds for _, one in within(feed.name, feed.source))
    if not (in_databases := {feed.name for feed, one in sources if isinstance(one, Sql)}):
        return
    from threeway.sources.databases.moments import Moment

    wanted = in_databases & {task.kind.history for task in fit_tasks(policy)}
    for history in policy.histories:
        if history.name in wanted:
            resolver.find(history.name, history.source, required=False)
    Moment.of(resolver.database).end()
