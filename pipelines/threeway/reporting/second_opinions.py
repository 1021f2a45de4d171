"""The section on `audit`: how often a blind second opinion agrees with the spec."""

from threeway.printing import counted
from threeway.reporting.page import Figure, PageTable, Section
from threeway.reporting.style import percent
from threeway.reviews.audits import Agreement


def section(agreement: Agreement) -> Section:
    """The rate of agreement with its interval, and the ways in which people differ."""
    drawn = f"The audit has drawn {counted(agreement.drawn, 'automatic decision')}"
    if agreement.rate is None or agreement.low is None or agreement.high is None:
        return Section("Audit", f"{drawn}, and has no second opinion yet.")
    lead = (
        f"{drawn}. A blind second opinion agrees with {agreement.agreed:,} of"
        f" {agreement.opinions:,}: {percent(agreement.rate)}"
        f" (95% interval {percent(agreement.low)} to {percent(agreement.high)})."
    )
    waiting = agreement.drawn - agreement.opinions
    counts = {
        "Agrees with the spec": agreement.agreed,
        "Would reject what the spec accepted": agreement.would_reject,
        "Would accept what the spec rejected": agreement.would_accept,
        "Not given yet": waiting,
    }
    table = PageTable(("The opinion", "Decisions"), [(n, f"{c:,}") for n, c in counts.items()])
    caption = "An opinion changes no decision."
    caption += " The rate is fair only if people do not pick which to answer." * bool(waiting)
    return Section("Audit", lead, [Figure("Second opinions", caption, table=table)])
