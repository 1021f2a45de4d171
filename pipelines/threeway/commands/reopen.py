"""`reopen`."""

from dataclasses import dataclass
from datetime import datetime

from threeway.ledger.keys import KeyPart, keys_from, standing_events
from threeway.options import DEFAULT_RESOURCES, Resources
from threeway.reviews.manual_runs import Committed, add_answers, commit, manual_run
from threeway.specs import AnyPath, Settings
from threeway_core import sql
from threeway_core.errors import ThreewayError


@dataclass(frozen=True)
class Reopened(Committed):
    reopened: int


def reopen(
    spec: AnyPath,
    *keys: KeyPart,
    reason: str,
    by: str | None = None,
    as_of: str | datetime | None = None,
    force: bool = False,
    ledger: AnyPath | None = None,
    settings: Settings | None = None,
    resources: Resources = DEFAULT_RESOURCES,
) -> Reopened:
    """Defer committed or withdrawn items, so that the next run, or a person, decides them again."""
    if not reason.strip():
        raise ThreewayError("say why, with --reason")
    with manual_run("reopen", spec, ledger, settings, as_of, by, resources, force) as draft:
        events, decisions = standing_events(draft.ledger, keys_from(keys, draft.record.key_names))
        for key, (decision, _) in decisions.items():
            if decision == "defer":
                raise ThreewayError(f"`{', '.join(key)}` is deferred, so it is open already")
        draft.begin()
        answer = f"'defer' AS answer, {sql.literal(reason)} AS answer_reason"
        add_answers(draft, f"SELECT *, {answer} FROM {events}")
        return Reopened(**vars(commit(draft)), reopened=len(decisions))
