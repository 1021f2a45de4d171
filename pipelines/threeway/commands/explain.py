"""`explain` shows why one item was decided as it was."""

from pathlib import Path

from threeway.audit.explanation import Event as Event
from threeway.audit.explanation import Explanation as Explanation
from threeway.audit.explanation import Outlook as Outlook
from threeway.audit.explanation import UpstreamLink as UpstreamLink
from threeway.audit.explanation import explain_item
from threeway.audit.upstream import with_upstream
from threeway.ledger import KeyPart, reading
from threeway.options import DEFAULT_RESOURCES, Resources
from threeway.specs import AnyPath, find_ledger


def explain(
    spec: AnyPath,
    *key: KeyPart,
    profile: str | None = None,
    ledger: AnyPath | None = None,
    resources: Resources = DEFAULT_RESOURCES,
) -> Explanation:
    """One item's events, each worked through by the spec and the values of its own run."""
    with reading(*find_ledger(spec, ledger, profile), resources) as opened:
        return with_upstream(opened, explain_item(opened, key), Path(spec).parent, resources)
