"""`withdraw`."""

from dataclasses import dataclass
from datetime import datetime

from threeway.ledger.keys import KeyPart, keys_from, standing_events
from threeway.options import DEFAULT_RESOURCES, Resources
from threeway.reviews.manual_runs import Committed, add_answers, commit, manual_run
from threeway.specs import AnyPath, Settings
from threeway_core import sql
from threeway_core.errors import ThreewayError
from threeway_core.values import WITHDRAWN


@dataclass(frozen=True)
class Withdrawal(Committed):
    """What `withdraw` did."""

    recorded: int


def withdraw(
    spec: AnyPath,
    *keys: KeyPart,
    reason: str,
    by: str | None = None,
    override: bool = False,
    as_of: str | datetime | None = None,
    force: bool = False,
    ledger: AnyPath | None = None,
    settings: Settings | None = None,
    resources: Resources = DEFAULT_RESOURCES,
) -> Withdrawal:
    """Withdraw items until they are reopened. Committed ones need `override`."""
    if not reason.strip():
        raise ThreewayError("say why, with --reason")
    with manual_run("withdraw", spec, ledger, settings, as_of, by, resources, force) as draft:
        events, decisions = standing_events(draft.ledger, keys_from(keys, draft.record.key_names))
        for key, (decision, decided_by) in decisions.items():
            if (decision, decided_by) == (WITHDRAWN, "review"):
                raise ThreewayError(f"`{', '.join(key)}` is withdrawn already")
            if decision in ("accept", "reject") and not override:
                message = f"`{', '.join(key)}` is already committed: {decision}, by {decided_by}"
                raise ThreewayError(message, "pass --override to withdraw it all the same")
        draft.begin()
        answer = f"'{WITHDRAWN}' AS answer, {sql.literal(reason)} AS answer_reason"
        add_answers(draft, f"SELECT *, {answer} FROM {events}")
        return Withdrawal(**vars(commit(draft)), recorded=len(decisions))
