"""`withdraw` takes items out of the process without accepting or rejecting them."""

from dataclasses import dataclass
from datetime import datetime

from threeway.ledger import KeyPart, keys_from
from threeway.options import DEFAULT_RESOURCES, Resources, require_reason
from threeway.reviews.manual_runs import Committed, commit, manual_run
from threeway.reviews.status_changes import withdraw_items
from threeway.specs import AnyPath, Settings


@dataclass(frozen=True)
class Withdrawal(Committed):
    """The run that `withdraw` committed, and how many items it withdrew."""

    recorded: int


def withdraw(
    spec: AnyPath,
    *keys: KeyPart,
    reason: str,
    by: str | None = None,
    override: bool = False,
    as_of: str | datetime | None = None,
    force: bool = False,
    profile: str | None = None,
    ledger: AnyPath | None = None,
    settings: Settings | None = None,
    resources: Resources = DEFAULT_RESOURCES,
) -> Withdrawal:
    """Withdraw items until they are reopened. Committed ones need `override`."""
    require_reason(reason)
    with manual_run(
        "withdraw", spec, ledger, settings, as_of, by, resources, force, profile=profile
    ) as transaction:
        wanted = keys_from(keys, transaction.record.key_names)
        withdraw_items(transaction, wanted, reason, override)
        return Withdrawal(**vars(commit(transaction)), recorded=len(wanted))
