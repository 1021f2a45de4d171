"""The deferred items, by reason and age."""

from dataclasses import dataclass

from threeway.ledger import has_stored_cause, schema
from threeway.metrics.backlog import AGES, age_at
from threeway.reporting.current_decisions import CurrentDecisions
from threeway.reporting.page import Figure, PageTable, Section
from threeway.reporting.style import INK, WHITE, Segment, shortened, stacked_lanes
from threeway_core.model.causes import Cause

_MOST_REASONS = 10
_SHADES = ("#f9e0a4", "#e8a317", "#a86500", "#5c3500")


@dataclass(frozen=True)
class BacklogGroup:
    """The deferred items with one reason, counted by age."""

    decided_by: str | None  # None for all the rarer reasons together
    reason: str | None
    ages: dict[str, int]
    is_boundary: bool = False  # its reason is the built-in one


def measure(standing: CurrentDecisions) -> list[BacklogGroup]:
    """The largest groups first. A reason may be an expression, so there can be any number."""
    age = age_at(standing.last.as_of)
    counts = ", ".join(f"count(*) FILTER (age = {days})" for days in AGES.values())
    # Why a person reopened an item is free text, which a page that gets forwarded should not hold.
    reason = "CASE WHEN decided_by = 'review' THEN 'reopened' ELSE reason END"
    deferred = f"""(SELECT decided_by, {reason} AS reason, {age} AS age,
        {has_stored_cause("event", "reason", Cause.BOUNDARY)} AS is_boundary
        FROM {schema.current_decisions()} WHERE decision = 'defer')"""
    groups = standing.database.rows(
        f"""SELECT decided_by, reason, is_boundary, {counts} FROM {deferred}
        GROUP BY ALL ORDER BY count(*) DESC, 1, 2, 3 LIMIT {_MOST_REASONS}"""
    )
    if sum(sum(group[3:]) for group in groups) < standing.last.defer:
        [totals] = standing.database.rows(f"SELECT {counts} FROM {deferred}")
        rest = [total - sum(g[place] for g in groups) for place, total in enumerate(totals, 3)]
        groups.append((None, None, False, *rest))
    return [
        BacklogGroup(by, why, dict(zip(AGES, ages, strict=True)), bool(is_boundary))
        for by, why, is_boundary, *ages in groups
    ]


def section(backlog: list[BacklogGroup]) -> Section:
    """The page's section on the backlog."""
    if not backlog:
        return Section("Backlog", "No item is deferred.")
    shades = dict(zip(AGES, _SHADES, strict=True))
    inks = dict(zip(AGES, (INK, INK, WHITE, WHITE), strict=True))
    labels, bars, rows = [], [], []
    for group in backlog:
        reason = shortened(group.reason or "") if group.decided_by else "other reasons"
        total = sum(group.ages.values())
        labels.append(f"{group.decided_by} · {reason}" if group.decided_by else reason)
        bars.append([Segment(n, shades[age], age, inks[age]) for age, n in group.ages.items()])
        counts = (f"{count:,}" for count in (*group.ages.values(), total))
        rows.append([group.decided_by or "", reason, *counts])
    boundary = "The reason “boundary” means that no stage held the item, and none could decide it."
    figure = Figure(
        "By reason and age",
        boundary if any(group.is_boundary for group in backlog) else "",
        stacked_lanes(labels, bars),
        shades,
        PageTable(("Deferred by", "Reason", *map(str.capitalize, AGES), "All"), rows, labels=2),
    )
    lead = "What the deferred items wait for, and how long they had waited at the last run."
    return Section("Backlog", lead, [figure])
