"""The report's numbers, and the page that shows them."""

from dataclasses import dataclass, replace
from datetime import datetime

from threeway.guards.attempts import StoppedAttempt
from threeway.monitoring.figures import Monitoring
from threeway.reporting import (
    backlog,
    flow,
    losses,
    monitor_sections,
    results,
    scores,
    second_opinions,
    trend,
)
from threeway.reporting.outcomes import Realised
from threeway.reporting.page import Page, Section, Tile
from threeway.reporting.style import COLOURS, DONE, GREY, percent
from threeway.reviews.audits import Agreement


@dataclass(frozen=True)
class Report:
    """Every number that the report shows."""

    out: str
    decision: str
    run: int
    as_of: datetime
    seal: str
    spec_sha256: str
    settings: dict[str, str]
    totals: dict[str, int]
    withdrawn: int  # they are in no other number
    flow: list[flow.FlowNode]
    sampled: int  # the items that `scores` and `losses` are over
    scores: list[scores.Scores]
    losses: list[losses.LossLines]
    backlog: list[backlog.BacklogGroup]
    runs: list[trend.Period]
    outcomes: list[Realised]
    monitoring: Monitoring
    stopped: StoppedAttempt | None  # the last attempt, if no run has decided since
    audit: Agreement | None = None


def page_of(report: Report) -> Page:
    """The page that shows a report."""
    items = sum(report.totals.values())
    tiles = [
        Tile(DONE[a].capitalize(), f"{report.totals[a]:,}", percent(report.totals[a], items), c)
        for a, c in COLOURS.items()
    ]
    sections = [Section("Flow", "The ledger has no item yet.")]
    if report.withdrawn:
        tiles.append(Tile("Withdrawn", f"{report.withdrawn:,}", "in no share or chart", GREY))
        sections = [Section("Flow", "Every item is withdrawn.")]
    if items:
        tiles += results.tiles(report.outcomes[0]) if report.outcomes else []
        sections = [
            flow.section(report.flow, report.totals),
            *_scores(report, items),
            *map(results.section, report.outcomes),
            *([second_opinions.section(report.audit)] if report.audit else []),
            backlog.section(report.backlog),
            trend.section(report.runs),
            *monitor_sections.sections(report.monitoring),
        ]
    if report.stopped:
        sections[0] = replace(sections[0], warnings=[" ".join(report.stopped.lines())])
    when = f"as of {report.as_of:%Y-%m-%d %H:%M} UTC"
    subtitle = f"{items:,} {'item' if items == 1 else 'items'}"
    subtitle += f" and {report.withdrawn:,} withdrawn" if report.withdrawn else ""
    subtitle += f" after run {report.run}, {when}"
    provenance = [("Seal", report.seal), ("Spec SHA-256", report.spec_sha256)]
    provenance += [("Set", f"{name} = {value}") for name, value in report.settings.items()]
    provenance += [
        ("Outcomes", ", ".join(_files(realised.files)))
        for realised in report.outcomes
        if realised.files
    ]
    return Page("Decision report", report.decision, subtitle, tiles, sections, provenance)


def _files(files: dict[str, str]) -> list[str]:
    named = [f"{name} (SHA-256 {sha256})" for name, sha256 in files.items()]
    return named if len(named) <= 3 else [*named[:3], f"and {len(named) - 3:,} more"]


def _scores(report: Report, items: int) -> list[Section]:
    figures = [*map(scores.figure, report.scores), *map(losses.figure, report.losses)]
    lead = "By the last run's spec and models, on the values that each item was decided on."
    if report.sampled < items:
        lead += (
            f" This section is drawn from a random sample of {report.sampled:,} of the {items:,}"
            " items."
        )
    return [Section("Scores and thresholds", lead, figures)] if figures else []
