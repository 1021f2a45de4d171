"""Sorts a ledger's items into cohorts: all of them, each period's, and each group's."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import groupby

from threeway.audit.past_events import automatic_events
from threeway.ledger import Ledger, schema
from threeway.monitoring.groups import GroupLabel, GroupValues
from threeway_core import sql
from threeway_core.policy import Policy
from threeway_core.values import WITHDRAWN

EVERYONE = 0  # the cohort of all the items
MOST_PERIODS = 16
DEFERRED_FIRST = "deferred_first"  # counted beside the three decisions

# From the finest. A period is named by the first of these that gives few enough.
_CALENDAR: dict[str, Callable[[datetime], str]] = {
    "hour": lambda time: f"{time:%Y-%m-%d %H}:00",
    "day": lambda time: f"{time:%Y-%m-%d}",
    "week": lambda time: f"{time:%G-W%V}",
    "month": lambda time: f"{time:%Y-%m}",
    "quarter": lambda time: f"{time:%Y}-Q{(time.month + 2) // 3}",
    "year": lambda time: f"{time:%Y}",
}


@dataclass(frozen=True)
class Vintage:
    """A stretch of runs. An item belongs to the one that brought it."""

    name: str
    first_run: int
    last_run: int


class Cohorts:
    """A table, `items`, of each `item` with its `decision`, its `period` and all its `cohorts`.

    A cohort is a number. The periods are 1, 2, …, and the groups follow.
    """

    def __init__(self, ledger: Ledger, policy: Policy, since: int, one_in: int) -> None:
        """`policy` names the groups. It takes one in `one_in` of the items from run `since` on."""
        self.database = database = ledger.database
        counted = database.temp_table(
            f"""SELECT item, now.decision, coalesce(first.run, now.run) AS run,
                first.decision = 'defer' AS waited
            FROM (FROM {schema.current_decisions()} WHERE {in_sample(one_in)}) now
            LEFT JOIN (FROM {schema.events_with_text()}
                WHERE previous IS NULL AND {in_sample(one_in)}) first USING (item)
            WHERE coalesce(first.run, now.run) >= {since:d} AND now.decision != '{WITHDRAWN}'"""
        )
        self.has_item = f"item IN (SELECT item FROM {counted})"
        self.periods = _periods(
            database.rows(
                f"""SELECT run, as_of FROM {schema.all_runs()}
                WHERE run IN (SELECT run FROM {counted}) ORDER BY run"""
            )
        )
        ends = ((f"run <= {one.last_run}", str(n)) for n, one in enumerate(self.periods, 1))
        period = sql.case(ends, "0")
        self.groups: dict[str, dict[int, GroupLabel]] = {}  # by grouping, and then by cohort
        memberships, joined = [str(EVERYONE), period], counted
        if policy.groupings:
            values, number = (
                GroupValues(ledger, policy, counted, self.events),
                len(self.periods) + 1,
            )
            joined += f" JOIN {values.table} USING (item)"
            for grouping in policy.groupings:
                labels, place = values.groups(grouping)
                self.groups[grouping.label] = dict(enumerate(labels, number))
                memberships.append(f"{number} + {place}")
                number += len(labels)
        self.items = database.temp_table(
            f"""SELECT item, decision, waited, {period} AS period,
                [{", ".join(memberships)}] AS cohorts FROM {joined}"""
        )

    @cached_property
    def events(self) -> str:
        """A table of each item's last event that no person made."""
        return automatic_events(self.database, self.has_item)

    def spread(self, *others: str) -> str:
        """A relation of each item once for each `cohort` of it, with any row of it in `others`."""
        joined = self.items + "".join(f" LEFT JOIN {rows} USING (item)" for rows in others)
        return f"(SELECT * EXCLUDE cohorts, unnest(cohorts) AS cohort FROM {joined})"

    def counts(self) -> dict[int, dict[int, Counter[str]]]:
        """The items with each decision, and `DEFERRED_FIRST`, by cohort and then by period."""
        found: dict[int, dict[int, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
        for cohort, period, decision, items, waited in self.database.rows(
            f"""SELECT cohort, period, decision, count(*), count(*) FILTER (waited)
            FROM {self.spread()} GROUP BY ALL"""
        ):
            found[cohort][period].update({decision: items, DEFERRED_FIRST: waited})
        return found


def in_sample(one_in: int) -> str:
    """The condition that an `item` is in the random sample that has one in so many."""
    return f"hash(item) % {one_in:d} = 0"


def _periods(runs: list[tuple[int, datetime]]) -> list[Vintage]:
    """One for each run or, where they are many, for each hour, day, week or more, in UTC."""
    periods = [Vintage(f"run {run}, {time:%Y-%m-%d %H:%M}", run, run) for run, time in runs]
    for name_of in _CALENDAR.values():
        if len(periods) <= MOST_PERIODS:
            break
        # The clock can go back, by a revert, so a name may come twice.
        stretches = groupby(((name_of(time), run) for run, time in runs), lambda pair: pair[0])
        numbers = [(name, [run for _, run in pairs]) for name, pairs in stretches]
        periods = [Vintage(name, inside[0], inside[-1]) for name, inside in numbers]
    return periods
