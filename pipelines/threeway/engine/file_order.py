"""Puts a source's files in the order in which they correct each other, and finds those to read.

A file's rank is its place in that order. The files that run 5 brings rank above 4, and up to 5.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil

from threeway.ledger import FileState
from threeway.sources.connectors.series import SeriesName, restates
from threeway.sources.parts import SourceFile


@dataclass
class RankedFile:
    """A file that is there today."""

    path: str
    origin: SourceFile
    rank: float = 0
    earlier: FileState | None = None  # how it, or an identical file, was read before

    @cached_property
    def name(self) -> SeriesName:
        """Its path, read as a place in a series of dated or numbered files."""
        return SeriesName.of(self.path)

    def corrects(self, other: "RankedFile") -> bool:
        """Whether its rows replace those of `other`, which ranks below it.

        Two files that were both read before have been reconciled.
        """
        are_old = bool(self.earlier and other.earlier)
        return ceil(self.rank) > ceil(other.rank) or self.name.follows(other.name) or are_old


def rank_new(files: Sequence[RankedFile], above: float, top: float) -> None:
    """Rank files that came together by their names."""
    for place, file in enumerate(sorted(files, key=lambda one: one.name, reverse=True)):
        file.rank = top - (top - above) * place / len(files)


def ranked(
    origins: Mapping[str, SourceFile], known: Mapping[str, FileState], top: float, is_snapshot: bool
) -> list[RankedFile]:
    """Today's files with their ranks. One that was read before keeps the rank that it had.

    `origins` and `known` are by path, and `top` is the rank of the last new file.
    """
    twins = defaultdict(list)
    for path, state in known.items():
        twins[state.sha256].append(path)
    found = []
    for path, origin in origins.items():
        earlier, same = known.get(path), twins.get(origin.sha256)
        if earlier is None and same and not any(restates(path, twin) for twin in same):
            earlier = max((known[twin] for twin in same), key=lambda state: state.rank)
        if earlier and earlier.sha256 == origin.sha256:
            found.append(RankedFile(path, origin, earlier.rank, earlier))
        else:
            found.append(RankedFile(path, origin))
    if new := [one for one in found if not one.earlier]:
        rank_new(new, ceil(top) - 1, top)
        _backdate(new, known, is_snapshot)
    return found


def in_order(files: Sequence[RankedFile]) -> list[RankedFile]:
    """The files from the lowest rank to the highest."""
    return sorted(files, key=lambda one: (one.rank, one.name))


def to_read(files: Sequence[RankedFile], reading: str) -> list[RankedFile]:
    """The files that are new or are read another way now, and all that rank above one of them."""
    unread = [one.rank for one in files if not one.earlier or one.earlier.reading != reading]
    lowest = min(unread, default=float("inf"))
    return in_order([one for one in files if one.rank >= lowest])


def _backdate(new: Sequence[RankedFile], known: Mapping[str, FileState], is_snapshot: bool) -> None:
    """A day's file that comes late, or is saved again, must not undo the days after it."""
    renewed = {one.path for one in new}
    series: dict[str, list[tuple[SeriesName, float]]] = defaultdict(list)
    for path, state in sorted(known.items(), key=lambda file: file[1].rank):
        if path not in renewed:
            name = SeriesName.of(path)
            series[name.template].append((name, state.rank))
    last = {template: max(files)[0] for template, files in series.items()}
    ranks = [0.0, *sorted(state.rank for state in known.values())]
    for one in new:
        if last.get(one.name.template, one.name) <= one.name:
            continue
        # A new file with a lower number may be of a count that has started again.
        by_date = not (is_snapshot or one.path in known)
        after = (
            rank for name, rank in series[one.name.template] if name.follows(one.name, by_date)
        )
        if (successor := next(after, None)) is not None:
            one.rank = (ranks[bisect_left(ranks, successor) - 1] + successor) / 2
            if one.path in known and known[one.path].rank < successor:
                one.rank = known[one.path].rank
