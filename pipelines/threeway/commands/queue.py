"""`queue` lists the deferred items that wait for a person's review."""

from pathlib import Path

from threeway.ledger import reading
from threeway.options import DEFAULT_RESOURCES, Resources
from threeway.reviews.queue import Queue as Queue
from threeway.reviews.queue import review_queue
from threeway.specs import AnyPath, find_ledger, key_in
from threeway_core.errors import ThreewayError


def queue(
    spec: AnyPath,
    *,
    limit: int | None = None,
    share: str = "1/1",
    out: AnyPath | None = None,
    profile: str | None = None,
    ledger: AnyPath | None = None,
    resources: Resources = DEFAULT_RESOURCES,
) -> Queue:
    """The deferred items that the last run's spec sends to `review`, ranked.

    With `share="1/4"`, the first of four parts; an item is always in the same part.
    """
    if limit is not None and limit < 0:
        raise ThreewayError("the limit cannot be negative")
    with reading(*find_ledger(spec, ledger, profile), resources) as opened:
        opened.check_belongs_to(None, key_in(spec))
        return review_queue(opened, share, limit, out, Path(spec).parent)
