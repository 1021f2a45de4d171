"""`monitor` says how a live decision is doing: over time, by group and against a challenger."""

from threeway.ledger import reading
from threeway.monitoring.figures import Monitoring, measure_monitoring
from threeway.monitoring.known_outcomes import read_outcomes
from threeway.options import DEFAULT_RESOURCES, Resources
from threeway.sources.resolver import Overrides
from threeway.specs import AnyPath, Settings, ledger_path, load_spec
from threeway_core.errors import ThreewayError


def monitor(
    spec: AnyPath,
    *,
    since: int = 1,
    profile: str | None = None,
    ledger: AnyPath | None = None,
    sources: Overrides | None = None,
    settings: Settings | None = None,
    resources: Resources = DEFAULT_RESOURCES,
) -> Monitoring:
    """The shares, drift and performance of the items that came in the run `since`, or later.

    Only `outcomes` and `monitor by` are read as today's spec says. All else comes from the ledger.
    """
    loaded = load_spec(spec, settings, profile)
    policy = loaded.policy
    with reading(ledger_path(loaded, ledger), None, resources) as opened:
        opened.check_belongs_to(policy.name, policy.items.key)
        if not 1 <= since <= (last := opened.latest().run):
            raise ThreewayError(f"--since {since}: there is no such run", f"the last is {last}")
        return measure_monitoring(opened, policy, read_outcomes(opened, loaded, sources), since)
