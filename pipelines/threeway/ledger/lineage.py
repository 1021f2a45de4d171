"""Which runs count. A revert goes on from the run that it names, so the runs form a tree."""

from collections.abc import Iterable
from dataclasses import dataclass

from threeway.ledger.records import REVERT, RunRecord
from threeway_core import sql


@dataclass(frozen=True)
class Gap:
    """What one revert passes over: the runs since the one that it names, and their events.

    The events end with its own corrections, which only tell of the change.
    """

    runs: range
    events: range

    @classmethod
    def of(cls, revert: RunRecord) -> "Gap":
        """The gap that a revert's record describes."""
        about = revert.details[REVERT]
        return cls(range(about["to"] + 1, revert.run), range(*about["passed_events"]))


@dataclass(frozen=True)
class Lineage:
    """The runs that lead up to one run: all the earlier ones, but for the gaps."""

    gaps: tuple[Gap, ...] = ()

    @classmethod
    def of(cls, run: int, gaps: Iterable[Gap]) -> "Lineage":
        """The lineage of a run, given the gaps of all the ledger's reverts in their order."""
        passed = []
        for gap in reversed(list(gaps)):
            if gap.runs.stop <= run:
                passed.append(gap)
                run = gap.runs.start - 1
        return cls(tuple(passed))

    def is_reverted(self, run: int) -> bool:
        """Whether a run is in one of the gaps."""
        return any(run in gap.runs for gap in self.gaps)

    def passes_over(self, event: int) -> bool:
        """Whether an event is in one of the gaps."""
        return any(event in gap.events for gap in self.gaps)

    @property
    def has_run(self) -> str:
        """The condition that a row's `run` counts."""
        return _outside("run", [gap.runs for gap in self.gaps])

    @property
    def has_event(self) -> str:
        """The condition that an `event` counts."""
        return _outside("event", [gap.events for gap in self.gaps])

    def rows(self, table: str) -> str:
        """A relation of those rows of a small table that count."""
        return f"(FROM {table} WHERE {self.has_run})" if self.gaps else table


def _outside(column: str, stretches: Iterable[range]) -> str:
    return sql.all_of(f"{column} NOT BETWEEN {s.start} AND {s.stop - 1}" for s in stretches if s)
