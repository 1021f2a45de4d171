"""`threeway monitor`: its options, and its result as text."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

import threeway
from threeway.cli import options
from threeway.printing import cell_text, show, table

if TYPE_CHECKING:
    from threeway.monitoring.figures import Cohort, Monitoring
    from threeway.reporting.page import PageTable


@click.command("monitor")
@options.spec
@click.option(
    "--since", metavar="RUN", default=1, help="Only the items of this run and later ones."
)
@options.sources
@options.settings
@options.ledger
@options.as_json
def command(as_json: bool, **arguments: Any) -> None:
    """Show shares, drift and performance, over time and by group."""
    show(threeway.monitor(**arguments), as_json, _lines)


def _lines(found: "Monitoring") -> Iterator[str]:
    from threeway.reporting import contest, gauges

    yield f"{found.decision}: after run {found.run}, as of {cell_text(found.as_of)} UTC"
    yield from contest.lapse_warnings(found)
    if not found.overall:
        yield "There is no item to monitor."
        return
    yield "Brackets hold 95% intervals. Bounds hold however the unknown outcomes turn out."
    yield from ("", "OVER TIME", gauges.drift_lead(found))
    yield from _cohort_lines("Came in", found.over_time, found.periods)
    for grouping in found.groupings:
        yield from ("", f"BY {grouping.by}", gauges.grouping_lead(grouping))
        if grouping.best_treated is not None:
            yield from _table("Ratios", gauges.ratios_table(grouping))
            yield from _cohort_lines("Group", grouping.groups, grouping.groups)
    for one in found.challengers:
        yield from ("", contest.contest_title(one), contest.contest_lead(one))
        yield from contest.contest_warnings(one)
        pairs = contest.disagreements_table(one)
        examples = ["; ".join(pair.examples[:3]) for pair in one.disagreements]
        rows = [[*row, keys] for row, keys in zip(pairs.rows, examples, strict=True)]
        yield from table([*map(str.lower, pairs.header), "such as"], rows)
        for gauge in contest.contest_gauges(one):
            yield from _table(f"{gauge.title}. {gauge.meaning}", gauge.table(""))


def _cohort_lines(
    heading: str, cohorts: "Sequence[Cohort]", drifting: "Sequence[Cohort]"
) -> Iterator[str]:
    from threeway.reporting import gauges

    yield from _table("Shares", gauges.shares_table(heading, cohorts))
    yield from _table("Drift", gauges.drift_table(heading, drifting, only_worst=True))
    for source in cohorts[0].outcomes:
        for gauge in gauges.gauges(cohorts, source):
            yield from _table(f"{gauge.title}, by `{source}`", gauge.table(heading))


def _table(title: str, numbers: "PageTable") -> Iterator[str]:
    if numbers.rows:
        yield from ("", title, *table([*map(str.lower, numbers.header)], numbers.rows))
