"""`relink` mends the views of a ledger that was moved or copied."""

from dataclasses import dataclass

from threeway.ledger import relink_views
from threeway.options import DEFAULT_RESOURCES, Resources
from threeway.specs import AnyPath, find_ledger


@dataclass(frozen=True)
class Relinked:
    """The catalog that `relink` mended, and how many segments its views read."""

    ledger: str
    segments: int


def relink(
    spec: AnyPath,
    *,
    profile: str | None = None,
    ledger: AnyPath | None = None,
    resources: Resources = DEFAULT_RESOURCES,
) -> Relinked:
    """Point the ledger's views at the segments beside it. This adds no run and changes no seal."""
    path, decision = find_ledger(spec, ledger, profile)
    return Relinked(str(path), relink_views(path, decision, resources))
