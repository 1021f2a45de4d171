"""The ledger's views of decisions, as Arrow tables."""

from typing import TYPE_CHECKING

from threeway.ledger import public_view, reading
from threeway.options import DEFAULT_RESOURCES, Resources
from threeway.specs import AnyPath, find_ledger

if TYPE_CHECKING:
    import pyarrow as pa


def decisions(
    spec: AnyPath,
    *,
    profile: str | None = None,
    ledger: AnyPath | None = None,
    resources: Resources = DEFAULT_RESOURCES,
) -> "pa.Table":
    """Each item's current decision, in the order of their events."""
    with reading(*find_ledger(spec, ledger, profile), resources) as opened:
        return public_view(opened, "decisions")


def decision_log(
    spec: AnyPath,
    *,
    profile: str | None = None,
    ledger: AnyPath | None = None,
    resources: Resources = DEFAULT_RESOURCES,
) -> "pa.Table":
    """Every event of every item, in order."""
    with reading(*find_ledger(spec, ledger, profile), resources) as opened:
        return public_view(opened, "decision_log")
