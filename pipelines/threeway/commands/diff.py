"""`diff` shows which decisions an edited spec would change."""

from threeway.audit.diff import Diff as Diff
from threeway.audit.diff import compare_decisions
from threeway.ledger import reading
from threeway.options import DEFAULT_RESOURCES, Resources
from threeway.sources.resolver import Overrides
from threeway.specs import AnyPath, Settings, ledger_path, load_spec


def diff(
    spec: AnyPath,
    *,
    ledger: AnyPath | None = None,
    sources: Overrides | None = None,
    settings: Settings | None = None,
    resources: Resources = DEFAULT_RESOURCES,
) -> Diff:
    """What this spec would decide for the ledger's items, against what stands. Writes nothing.

    A committed item is taken as it was when it was committed, unless `reconsider` would open it.
    """
    loaded = load_spec(spec, settings)
    policy = loaded.policy
    with reading(ledger_path(loaded, ledger), None, resources) as opened:
        opened.check_belongs_to(policy.name, policy.items.key)
        return compare_decisions(opened, loaded, sources)
