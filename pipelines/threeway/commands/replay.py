"""`replay` checks that past runs give the same events when they are recomputed."""

from threeway.audit.replay import Replay as Replay
from threeway.audit.replay import replay_runs
from threeway.ledger import reading
from threeway.options import DEFAULT_RESOURCES, Resources
from threeway.specs import AnyPath, find_ledger


def replay(
    spec: AnyPath,
    *,
    run: int | None = None,
    profile: str | None = None,
    ledger: AnyPath | None = None,
    resources: Resources = DEFAULT_RESOURCES,
) -> Replay:
    """Recompute one run, or all, from the ledger alone, and compare event by event."""
    with reading(*find_ledger(spec, ledger, profile), resources) as opened:
        return replay_runs(opened, run)
