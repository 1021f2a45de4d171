"""`readmit`."""

from dataclasses import dataclass
from datetime import datetime

from threeway.ledger.erased_keys import readmit_keys
from threeway.ledger.keys import KeyPart, keys_from
from threeway.options import DEFAULT_RESOURCES, Resources
from threeway.reviews.manual_runs import Committed, commit, manual_run
from threeway.specs import AnyPath, Settings


@dataclass(frozen=True)
class Readmitted(Committed):
    """What `readmit` did."""

    readmitted: int


def readmit(
    spec: AnyPath,
    *keys: KeyPart,
    by: str | None = None,
    as_of: str | datetime | None = None,
    force: bool = False,
    ledger: AnyPath | None = None,
    settings: Settings | None = None,
    resources: Resources = DEFAULT_RESOURCES,
) -> Readmitted:
    """Let the next run take erased items for new, if their source has them."""
    with manual_run("readmit", spec, ledger, settings, as_of, by, resources, force) as draft:
        wanted = keys_from(keys, draft.record.key_names)
        draft.begin()
        readmit_keys(draft.ledger, draft.number, wanted)
        return Readmitted(**vars(commit(draft)), readmitted=len(wanted))
