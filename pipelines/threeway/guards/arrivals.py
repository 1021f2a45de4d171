"""The rows that each run brought of a source, and the baselines to hold today's against.

A baseline is read from the ledger's inputs each time. Nothing of it is kept, so an erased item is
gone from it, and a stopped run was never in it.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from threeway.ledger import Inputs, Ledger, row_counts
from threeway.sources.rows import Field
from threeway_core import sql
from threeway_core.policy import Facts

ENOUGH_ROWS = 100  # to judge a day by
_BASELINE_RUNS, _BASELINE_ROWS = 30, 1000  # it goes back until it has both
_MOST_FORCED = 3
_SAMPLE_ROWS = 200_000
_STRETCHES, _STRETCH_ROWS = 5, 4000

# Not the rows that only gained a column, as an edited spec read the same file again.
_IS_NEWS = "changed AND (NOT revised OR coalesce(rank > run - 1, true))"


@dataclass(frozen=True)
class Arrival:
    """The rows by which one run's delivery of a source is judged."""

    run: int
    rows: int
    has_changed_rows: bool  # beside the new ones
    entries: range


Arrivals = list[Arrival]


def row_total(arrivals: Arrivals) -> int:
    """How many rows they have in all."""
    return sum(arrival.rows for arrival in arrivals)


def evenly_sampled(number: str, rows: int) -> str:
    """A condition on numbered rows that a bounded, repeatable sample of `rows` meets."""
    if rows <= _SAMPLE_ROWS:
        return "true"
    # Multiples of the golden ratio spread evenly, whatever pattern the rows come in.
    return f"{number} * 2654435761 % {2**32} < {2**32 * _SAMPLE_ROWS // rows}"


class SourceArrivals:
    """What this run and earlier ones brought of the items, or of one source of evidence."""

    def __init__(
        self, ledger: Ledger, inputs: Inputs, feed: Facts, run: int, forced: Collection[int]
    ) -> None:
        """`forced` has the runs that were forced past a check."""
        self.feed, self.stored = feed, inputs.stored(feed.name)
        self._ledger, self._run, self._forced = ledger, run, forced

    @cached_property
    def now(self) -> Arrivals:
        """This run's arrival, if it has one."""
        return list(self._arrivals(self._latest))

    @property
    def has_news(self) -> bool:
        """Whether this run brought any new or changed row."""
        return bool(self._latest)

    @cached_property
    def earlier_runs(self) -> list[int]:
        """The earlier runs that brought any new or changed row, the latest first."""
        return [run for run, *_ in self._earlier]

    @cached_property
    def baselines(self) -> tuple[Arrivals, list[Arrivals]]:
        """The recent ordinary arrivals, and the forced ones that too little has followed.

        A forced day may be an accident or the new normal. So it is no part of the ordinary, but
        excuses a day that is like it, and what follows it starts the ordinary afresh.
        """
        ordinary: Arrivals = []
        forced: list[Arrivals] = []
        for arrival in self._arrivals(self._earlier):
            if arrival.run not in self._forced:
                ordinary.append(arrival)
                if len(ordinary) >= _BASELINE_RUNS and row_total(ordinary) >= _BASELINE_ROWS:
                    break
            elif row_total(ordinary) >= ENOUGH_ROWS:
                break
            else:
                forced.append([arrival])
        return ordinary, forced[:_MOST_FORCED]

    def rows(self, arrivals: Arrivals, where: str = "true") -> str:
        """A relation of the stored rows of some arrivals."""
        runs = [arrival.run for arrival in arrivals]
        whole = [arrival.run for arrival in arrivals if arrival.has_changed_rows]
        is_judged = f"NOT revised OR ({_IS_NEWS} AND run IN {whole})" if whole else "NOT revised"
        return f"""(FROM {self.stored.all()} WHERE run BETWEEN {min(runs)} AND {max(runs)}
            AND run IN {runs} AND ({is_judged}) AND {where})"""

    def files(self) -> list[str]:
        """The rows of this run's arrival, as a relation for each file that has enough of them."""
        ranks = self._ledger.database.rows(
            f"""SELECT rank FROM {self.rows(self.now)}
            GROUP BY rank HAVING count(*) >= {ENOUGH_ROWS} ORDER BY rank"""
        )
        return [
            self.rows(self.now, f"rank IS NOT DISTINCT FROM {sql.literal(r)}") for (r,) in ranks
        ]

    def stretches(self, arrivals: Arrivals) -> str:
        """A few evenly spaced stretches of `rows`. Unlike a sample, they leave the rest unread."""
        total = row_total(arrivals)
        if total <= _SAMPLE_ROWS:
            return self.rows(arrivals)
        first = min(arrival.entries.start for arrival in arrivals)
        span = max(arrival.entries.stop for arrival in arrivals) - first
        starts = (first + span * (2 * n + 1) // (2 * _STRETCHES) for n in range(_STRETCHES))
        width = span * _STRETCH_ROWS // total
        parts = (self.rows(arrivals, f"entry BETWEEN {s} AND {s + width}") for s in starts)
        return f"({' UNION ALL '.join(parts)})"

    def was_read(self, field: Field) -> str:
        """The condition that the spec read this field when a row was stored."""
        having = [one.number for one in self.stored.layouts if field.alias in one.fields]
        return f"layout IN {sql.literal(having)}" if self.stored.may_be_unseen(field) else "true"

    @cached_property
    def _latest(self) -> list[tuple[int, ...]]:
        return self._counted(f"run = {self._run}")

    @cached_property
    def _earlier(self) -> list[tuple[int, ...]]:
        return self._counted(f"run < {self._run}")

    def _counted(self, runs: str) -> list[tuple[int, ...]]:
        return self._ledger.database.rows(
            f"""SELECT run, count(*), count_if(revised)::BIGINT, min(entry), max(entry)
            FROM {self.stored.all()} WHERE {runs} AND {_IS_NEWS} GROUP BY run ORDER BY run DESC"""
        )

    def _arrivals(self, counted: list[tuple[int, ...]]) -> Iterator[Arrival]:
        for run, rows, changed, first, last in counted:
            # The few rows that change in a large table, such as loans paid off, are unlike it.
            is_bulk = changed > 0 and 2 * rows >= sum(row_counts(self._ledger, run, self.feed.name))
            if judged := rows if is_bulk else rows - changed:
                yield Arrival(run, judged, is_bulk, range(first, last + 1))
