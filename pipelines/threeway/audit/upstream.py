"""Follows an item's events to those of the decisions that they read."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from threeway.audit.explanation import Event, Explanation, UpstreamLink, explain_item
from threeway.ledger import Inputs, Ledger, PastRuns, RunRecord, reading, require_items
from threeway.options import Resources
from threeway.sources.fields import field_for
from threeway.specs import find_ledger
from threeway_core.errors import ThreewayError
from threeway_core.model.expressions import Column
from threeway_core.model.sources import Decisions
from threeway_core.policy import Facts, Policy
from threeway_core.values import KEY, fold

_Read = Mapping[str, Any]  # one entry of a run's `upstream`


def with_upstream(
    ledger: Ledger, explanation: Explanation, folder: Path, resources: Resources
) -> Explanation:
    """The explanation with its links. `folder` is what the spec's paths count from."""
    follower = _Follower(ledger, tuple(explanation.key.values()), folder, resources)
    return replace(explanation, events=[follower.linked(event) for event in explanation.events])


class _Follower:
    """The links of one item's events."""

    def __init__(
        self, ledger: Ledger, key: tuple[str, ...], folder: Path, resources: Resources
    ) -> None:
        self._ledger, self._key, self._folder, self._resources = ledger, key, folder, resources
        self._past = PastRuns(ledger)
        self._explained: dict[tuple[Path, tuple[str, ...]], Explanation] = {}  # of other ledgers

    def linked(self, event: Event) -> Event:
        """One that a person made has the values of the run before it, and so that run's links."""
        with self._ledger.as_after(event.run):
            record = self._ledger.last_run("run", before=event.run + 1)
            links = list(self._links(record)) if record and not event.revert else []
        return replace(event, upstream=links)

    def _links(self, record: RunRecord) -> Iterator[UpstreamLink]:
        for read in record.details.get("upstream", ()):
            policy = self._past.policy(record)
            link = UpstreamLink(read["source"], read["decision"], read["run"], read["seal"])
            feeds = [f for f in policy.facts if f.name == read["source"]]
            if not (feeds and isinstance(feeds[0].source, Decisions)):
                yield link  # a query or a model read them all
                continue
            try:
                yield self._follow(link, read, self._key_in(feeds[0], policy, record))
            except ThreewayError as error:
                yield replace(link, problem=error.message)

    def _key_in(self, feed: Facts, policy: Policy, record: RunRecord) -> dict[str, str | None]:
        """The key of the item's row in a source, by folded column."""
        values: tuple[str | None, ...] = self._key
        if feed.on:
            [item] = require_items(self._ledger, [self._key]).values()
            items = Inputs(self._ledger, policy, record.run, under=record).stored(policy.items.name)
            columns = (Column(source=policy.items.name, name=name) for name in feed.on)
            links = ", ".join(f"{field_for(policy, one, KEY).sql}::VARCHAR" for one in columns)
            query = f"SELECT {links} FROM {items.last_seen()} WHERE entry = {item}"
            values = next(iter(self._ledger.database.rows(query)), (None,) * len(feed.on))
        return dict(zip(map(fold, feed.key), values, strict=True))

    def _follow(self, link: UpstreamLink, read: _Read, key: dict[str, str | None]) -> UpstreamLink:
        path = self._folder / read["path"]
        with reading(*find_ledger(path, None, read["profile"]), self._resources) as other:
            if other.seal_at(link.run) != link.seal:
                raise ThreewayError(f"{other.path} does not have that seal")
            names = other.latest().key_names
            if set(map(fold, names)) != set(key):
                raise ThreewayError(f"its items go by {', '.join(names)}, not by {', '.join(key)}")
            parts = tuple(part for name in names if (part := key[fold(name)]) is not None)
            if len(parts) < len(names):
                raise ThreewayError("this item has no key to find one of its items by")
            link = replace(link, key=dict(zip(names, parts, strict=True)))
            try:
                with other.whole_history():
                    require_items(other, [parts])
            except ThreewayError:
                return replace(link, problem="it has never had this item, or has erased it")
            if (other.path, parts) not in self._explained:
                self._explained[other.path, parts] = explain_item(other, parts)
            explained, then = self._explained[other.path, parts], other.lineage_of(link.run)
            stood = [e for e in explained.events if e.run <= link.run]
            event = next((e for e in reversed(stood) if not then.passes_over(e.event)), None)
            further = _Follower(other, parts, path.parent, self._resources)
            return replace(link, event=event and further.linked(event), now=explained.decision)
