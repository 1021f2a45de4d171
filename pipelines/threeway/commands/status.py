"""`status` sums up a ledger's current decisions."""

from dataclasses import dataclass
from datetime import datetime

from threeway.audit.ages import deferred_by_age
from threeway.guards.attempts import (
    FirstRunStoppedError,
    StoppedAttempt,
    last_deciding_seal,
    stopped_since,
)
from threeway.ledger import Ledger, reading
from threeway.metrics.backlog import Waiting, waiting
from threeway.options import DEFAULT_RESOURCES, Resources, clock
from threeway.specs import AnyPath, find_ledger, load_spec
from threeway_core.errors import ThreewayError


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
    stopped: StoppedAttempt | None = None  # the last attempt, if no run has decided since
    overdue: list[str] | None = None  # the runs that were missed; only with `check`
    profile: str | None = None  # of the last run

    @property
    def ok(self) -> bool:
        """Whether nothing was found stopped or overdue."""
        return not (self.stopped or self.overdue)


def status(
    spec: AnyPath,
    *,
    check: bool = False,
    as_of: str | datetime | None = None,
    profile: str | None = None,
    ledger: AnyPath | None = None,
    resources: Resources = DEFAULT_RESOURCES,
) -> Status:
    """The totals after the last run, what the deferred wait for, and any stopped attempt since.

    With `check`, also the scheduled runs that are overdue, now or at `as_of`.
    """
    if as_of and not check:
        raise ThreewayError("--as-of is the time for --check", "add --check, or leave it out")
    path, decision = find_ledger(spec, ledger, profile)
    if not path.exists() and (attempt := stopped_since(path, None)):
        raise FirstRunStoppedError(path, attempt)
    with reading(path, decision, resources) as opened:
        last = opened.latest()
        ages = deferred_by_age(opened, last.clock)
        groups = waiting(opened.database, most=100)
        return Status(
            opened.decision,
            last.run,
            last.clock,
            last.seal,
            last.totals,
            last.withdrawn,
            groups,
            ages,
            stopped_since(path, last_deciding_seal(opened)),
            _overdue(opened, spec if decision else None, as_of) if check else None,
            last.profile,
        )


def _overdue(ledger: Ledger, spec: AnyPath | None, as_of: str | datetime | None) -> list[str]:
    """By the schedules of today's spec or, given only a ledger, of its last run's."""
    from threeway.ledger import PastRuns
    from threeway.service.health import overdue
    from threeway.service.watch import calendar_of

    policy = load_spec(spec).policy if spec else PastRuns(ledger).policy(ledger.latest("run"))
    return overdue(calendar_of(ledger), policy.schedules, clock(as_of, policy.dialect.timezone))
