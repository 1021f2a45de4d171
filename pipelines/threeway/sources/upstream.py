"""The decisions that a spec reads with `decisions(…)`, and the ledgers that hold them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from threeway.sources.resolver import Overrides, is_given_as_data, resolve_override
from threeway.specs import SPEC_ENDING, find_ledger, folder_of, ledger_path, load_spec
from threeway_core.errors import ThreewayError
from threeway_core.model.sources import Decisions, Select, Source
from threeway_dsl import Spec


@dataclass(frozen=True)
class Upstream:
    """A source of a spec that is another spec's decisions."""

    feed: str  # that is it, or whose query reads it
    path: Path  # of that spec, or of its ledger
    profile: str | None

    def ledger(self) -> Path | None:
        """Where its ledger is, or will be. None if that is unclear, which reading it reports."""
        with suppress(ThreewayError):
            return find_ledger(self.path, None, self.profile)[0].resolve()
        return None


def upstream_of(spec: Spec, overrides: Overrides) -> list[Upstream]:
    """The decisions that a run of the spec would read."""

    def find(feed: str, name: str, source: Source) -> Iterator[Upstream]:
        if is_given_as_data(overrides, name, source):
            return
        folder, source = resolve_override(folder_of(spec), overrides, name, source)
        if isinstance(source, Decisions):
            yield Upstream(feed, folder / source.path, source.profile)
        for inner in source.inputs.items() if isinstance(source, Select) else ():
            yield from find(feed, *inner)

    return [one for feed in spec.policy.feeds for one in find(feed.name, feed.name, feed.source)]


def refuse_cycle(spec: Spec, ledger: Path, overrides: Overrides) -> None:
    """Stop at a spec that reads its own decisions, by way of any number of others."""
    for first in upstream_of(spec, overrides):
        if way := _way_back(first, _own_ledgers(spec, ledger), set()):
            statements = ("items", "evidence", "history", "outcomes")
            place = next((s, first.feed) for s in statements if (s, first.feed) in spec.places)
            cycle = " → ".join([Path(spec.path).name, *way])
            message = f"`{spec.policy.name}` reads its own decisions: {cycle}"
            raise spec.error(place, message, "one of them must be decided first: remove a link")


def _own_ledgers(spec: Spec, chosen: Path) -> set[Path]:
    return {chosen.resolve(), ledger_path(spec, None).resolve()}


def _way_back(link: Upstream, own: set[Path], seen: set[Path | None]) -> list[str]:
    if (ledger := link.ledger()) in own:
        return [link.path.name]
    if ledger in seen or link.path.suffix != SPEC_ENDING:
        return []
    seen.add(ledger)
    try:
        links = upstream_of(load_spec(link.path, profile=link.profile), {})
    except ThreewayError:  # what it has decided stands, whatever is wrong with its text today
        return []
    way = next(filter(None, (_way_back(one, own, seen) for one in links)), None)
    return [link.path.name, *way] if way else []
