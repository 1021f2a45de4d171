"""The challenger against the spec, in words, for the terminal and for the page."""

from threeway.monitoring.challengers import Contest
from threeway.monitoring.figures import Monitoring
from threeway.printing import counted
from threeway.reporting.gauges import Gauge, estimate_text, loss_reading, share_reading
from threeway.reporting.page import PageTable
from threeway.reporting.style import amount, percent


def contest_title(contest: Contest) -> str:
    """Names one text of the challenger."""
    runs = _runs(contest.first_run, contest.last_run)
    return f"Challenger {contest.path}, as it was in {runs}"


def contest_lead(contest: Contest) -> str:
    """Says how often the two differ."""
    if not contest.differs:
        return "It has not been compared on any item yet."
    differ = sum(pair.items for pair in contest.disagreements)
    share = estimate_text(contest.differs, percent)
    return f"It differs on {differ:,} of {counted(contest.compared, 'item')}: {share}."


def contest_warnings(contest: Contest) -> list[str]:
    """Sentences on the items that were left out, and on the values that it lacked."""
    causes = {
        "it reads a value that was not stored for them, or that it refuses": contest.undetermined,
        "it fails for them, as with a chance above 1, or could not be fitted": contest.failed,
    }
    return [f"Left out: {counted(n, 'item')}, as {cause}." for cause, n in causes.items() if n] + [
        f"It alone defers {counted(n, 'item')} for “{why}”." for why, n in contest.missing.items()
    ]


def lapse_warnings(monitoring: Monitoring) -> list[str]:
    """Sentences on the runs that had no challenger."""
    return [
        f"In {_runs(one.first_run, one.last_run)}, the challenger {one.path} {one.problem}."
        for one in monitoring.challenger_lapses
    ]


def disagreements_table(contest: Contest) -> PageTable:
    """Each way in which the two differ, with how those items turned out."""
    rows = [
        [
            p.spec,
            p.challenger,
            *(f"{n:,}" for n in (p.items, p.good, p.bad, p.items - p.good - p.bad)),
        ]
        for p in contest.disagreements
    ]
    return PageTable(("The spec", "The challenger", "Items", "Good", "Bad", "Unknown"), rows, 2)


def contest_gauges(contest: Contest) -> list[Gauge]:
    """Which of the two was right, and at what cost."""
    found = []
    if right := contest.challenger_right:
        meaning = (
            "Where one accepted and the other rejected, how often the challenger was right."
            f" So far it was for {right.count:,}, and the spec for {right.known - right.count:,}."
        )
        if right.known < right.items and right.bounds.least <= 0.5 <= right.bounds.most:
            meaning += f" The {right.items - right.known:,} unknown could settle it either way."
        reading = share_reading("the challenger", right)
        found.append(Gauge("Which was right", meaning, percent, [reading]))
    if contest.extra_loss:
        meaning = "For each item on which they differ. Below 0, the challenger is the cheaper."
        reading = loss_reading("the challenger", contest.extra_loss)
        found.append(Gauge("The challenger's extra loss", meaning, amount, [reading]))
    return found


def _runs(first: int, last: int) -> str:
    return f"run {first}" if first == last else f"runs {first} to {last}"
