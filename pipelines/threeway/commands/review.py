"""`review`."""

from dataclasses import dataclass
from datetime import datetime

from threeway.options import DEFAULT_RESOURCES, Resources
from threeway.reviews.answers import Answers, read_answers
from threeway.reviews.manual_runs import Committed, add_answers, commit, manual_run
from threeway.specs import AnyPath, Settings
from threeway_core.errors import ThreewayError

_IS_COMMITTED = "decision != 'defer'"
_HAS_CHANGED = "coalesce(seen_event != event, false)"
_OVERRIDES = f"({_IS_COMMITTED} OR {_HAS_CHANGED})"


@dataclass(frozen=True)
class Reviewed(Committed):
    recorded: int
    overridden: int


def review(
    spec: AnyPath,
    answers: object,
    *,
    by: str,
    override: bool = False,
    encoding: str | None = None,
    as_of: str | datetime | None = None,
    force: bool = False,
    ledger: AnyPath | None = None,
    settings: Settings | None = None,
    resources: Resources = DEFAULT_RESOURCES,
) -> Reviewed:
    """Record a person's answers, all or none, from a file, a DataFrame or an Arrow table."""
    if not by.strip():
        raise ThreewayError("say who is answering, with --by NAME")
    with manual_run("review", spec, ledger, settings, as_of, by, resources, force) as draft:
        found = read_answers(draft.ledger, draft.record.key_names, answers, encoding)
        _check(found, override)
        recorded, overridden = found.count(), found.count(_OVERRIDES)
        draft.begin()
        add_answers(draft, f"FROM {found.table}")
        return Reviewed(**vars(commit(draft)), recorded=recorded, overridden=overridden)


def _check(answers: Answers, override: bool) -> None:
    answers.refuse(
        "answer NOT IN ('accept', 'reject')",
        "the decision is {answer!r}",
        "write accept or reject, or leave it blank",
    )
    spreadsheet = "a spreadsheet may have changed the key, as from 0042 to 42; use an .xlsx queue"
    answers.refuse("item IS NULL", "the ledger has no item `{key}`", spreadsheet)
    answers.refuse(
        "seen_item != item",
        "event {seen_event:.0f} is another item's, not that of `{key}`",
        spreadsheet,
    )
    if override:
        problem = "overriding `{key}` needs a `reason`"
        return answers.refuse(f"{_OVERRIDES} AND answer_reason IS NULL", problem)
    hint = "clear that answer, or pass --override and give a reason"
    answers.refuse(_IS_COMMITTED, "`{key}` is already committed: {decision}, by {decided_by}", hint)
    return answers.refuse(_HAS_CHANGED, "`{key}` has changed since the queue was made", hint)
