"""The deferred items, by reason and age."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise

from threeway.ledger import has_stored_cause, schema
from threeway.printing import counted
from threeway.reporting.current_decisions import CurrentDecisions
from threeway.reporting.page import Figure, PageTable, Section
from threeway.reporting.style import INK, WHITE, Segment, shortened, stacked_lanes
from threeway_core import sql
from threeway_core.model.causes import Cause

_MONTH = timedelta(days=30)  # as the edge of an age group, which is named by its days
_MOST_REASONS = 10
_SHADES = (("#f9e0a4", INK), ("#e8a317", INK), ("#a86500", WHITE), ("#5c3500", WHITE))
_UNITS = {"day": 86_400, "hour": 3_600, "minute": 60, "second": 1}
_ROUND_AGES = [
    timedelta(minutes=minutes) for minutes in (1, 5, 15, 60, 360, 1440, 7 * 1440, 28 * 1440)
]


@dataclass(frozen=True)
class BacklogGroup:
    """The deferred items with one reason, that wait for the same evidence, counted by age."""

    decided_by: str | None  # None for all the rarer reasons together
    reason: str | None
    waiting_for: str | None
    oldest: datetime | None
    ages: dict[str, int]
    is_boundary: bool = False  # its reason is the built-in one


def measure(standing: CurrentDecisions) -> list[BacklogGroup]:
    """The largest groups first. A reason may be an expression, so there can be any number."""
    database, as_of = standing.database, standing.last.clock
    # Why a person reopened an item is free text, which a page that gets forwarded should not hold.
    reason = "CASE WHEN decided_by = 'review' THEN 'reopened' ELSE reason END"
    deferred = f"""(SELECT decided_by, {reason} AS reason, waiting_for, deferred_since,
        {has_stored_cause("event", "reason", Cause.BOUNDARY)} AS is_boundary
        FROM {schema.current_decisions()} WHERE decision = 'defer')"""
    waits = (line.after for line in standing.policy.resolve if line.after)
    deadlines = {wait if isinstance(wait, timedelta) else wait.count * _MONTH for wait in waits}
    oldest = None if deadlines else database.value(f"SELECT min(deferred_since) FROM {deferred}")
    edges = _age_edges(deadlines, as_of - (oldest or as_of))
    age = " + ".join(
        f"(deferred_since <= {sql.literal(as_of)} - {sql.literal(e)})::INT" for e in edges
    )
    counts = ", ".join(f"count(*) FILTER ({age} = {place})" for place in range(len(edges) + 1))
    groups = database.rows(
        f"""SELECT decided_by, reason, waiting_for, is_boundary, min(deferred_since), {counts}
        FROM {deferred} GROUP BY ALL ORDER BY count(*) DESC, 1, 2, 3, 4 LIMIT {_MOST_REASONS}"""
    )
    if sum(sum(group[5:]) for group in groups) < standing.last.defer:
        [totals] = database.rows(f"SELECT {counts} FROM {deferred}")
        rest = [total - sum(g[place] for g in groups) for place, total in enumerate(totals, 5)]
        groups.append((None, None, None, False, None, *rest))
    names = _age_names(edges)
    return [
        BacklogGroup(
            by, why, awaited, since, dict(zip(names, ages, strict=True)), bool(is_boundary)
        )
        for by, why, awaited, is_boundary, since, *ages in groups
    ]


def _age_edges(deadlines: set[timedelta], longest_wait: timedelta) -> list[timedelta]:
    """The spec's deadlines, after round ages below them; or else round ages that suit the waits."""
    most = len(_SHADES) - 1
    if not deadlines:
        is_brief = timedelta(0) < longest_wait < timedelta(days=1)
        return (
            _ROUND_AGES[-most:]
            if not is_brief
            else ([age for age in _ROUND_AGES if age <= longest_wait][-most:] or _ROUND_AGES[:1])
        )
    finer = [age for age in _ROUND_AGES if 3 <= min(deadlines) / age <= 20]
    return [*finer, *sorted(deadlines)[:most]][-most:]


def _age_names(edges: list[timedelta]) -> list[str]:
    def name(age: timedelta) -> str:
        for unit, seconds in _UNITS.items():
            if age.total_seconds() % seconds == 0:
                return counted(int(age.total_seconds()) // seconds, unit)
        return f"{age.total_seconds():g} seconds"

    names = list(map(name, edges))
    between = (f"{start} to under {end}" for start, end in pairwise(names))
    return [f"under {names[0]}", *between, f"{names[-1]} or more"]


def section(backlog: list[BacklogGroup]) -> Section:
    """The page's section on the backlog."""
    if not backlog:
        return Section("Backlog", "No item is deferred.")
    looks = dict(zip(backlog[0].ages, _SHADES, strict=False))
    labels, bars, rows = [], [], []
    for group in backlog:
        reason = shortened(group.reason or "") if group.decided_by else "other reasons"
        total = f"{sum(group.ages.values()):,}"
        awaited = group.waiting_for and f"waiting for {group.waiting_for}"
        labels.append(" · ".join(filter(None, [group.decided_by, reason, awaited, total])))
        bars.append(
            [Segment(n, looks[age][0], age, looks[age][1]) for age, n in group.ages.items()]
        )
        since = f"{group.oldest:%Y-%m-%d %H:%M}" if group.oldest else ""
        counts = (f"{count:,}" for count in group.ages.values())
        rows.append(
            [group.decided_by or "", reason, group.waiting_for or "", since, *counts, total]
        )
    boundary = (
        "The reason “boundary” means that the item passed every stage, as none could decide it."
    )
    header = ("Deferred by", "Reason", "Waiting for", "Oldest since (UTC)")
    figure = Figure(
        "By reason and age",
        boundary if any(group.is_boundary for group in backlog) else "",
        stacked_lanes(labels, bars),
        {age: colour for age, (colour, _) in looks.items()},
        PageTable((*header, *map(str.capitalize, looks), "All"), rows, labels=3),
    )
    lead = "What the deferred items wait for, and how long they had waited at the last run."
    return Section("Backlog", lead, [figure])
