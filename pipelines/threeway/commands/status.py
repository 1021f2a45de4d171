"""`status` sums up a ledger's current decisions."""

from dataclasses import dataclass
from datetime import datetime

from threeway.audit.ages import deferred_by_age
from threeway.ledger import reading
from threeway.metrics.backlog import Waiting, waiting
from threeway.options import DEFAULT_RESOURCES, Resources
from threeway.specs import AnyPath, find_ledger


@dataclass(frozen=True)
class Status:
    """The last run's totals and seal, and the deferred items by cause and by age."""

    decision: str
    run: int
    as_of: datetime
    seal: str
    totals: dict[str, int]
    withdrawn: int
    waiting: list[Waiting]
    ages: dict[str, int]  # how long the deferred had waited at the last run


def status(
    spec: AnyPath, *, ledger: AnyPath | None = None, resources: Resources = DEFAULT_RESOURCES
) -> Status:
    """The totals after the last run, and what the deferred wait for."""
    with reading(*find_ledger(spec, ledger), resources) as opened:
        last = opened.latest()
        ages = deferred_by_age(opened, last.as_of)
        groups = waiting(opened.database, most=100)
        return Status(
            opened.decision,
            last.run,
            last.as_of,
            last.seal,
            last.totals,
            last.withdrawn,
            groups,
            ages,
        )
