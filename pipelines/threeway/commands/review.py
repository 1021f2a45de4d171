"""`review` records a person's answers in the ledger."""

from dataclasses import dataclass
from datetime import datetime

from threeway.options import DEFAULT_RESOURCES, Resources
from threeway.reviews.answers import read_answers, record_answers
from threeway.reviews.manual_runs import Committed, commit, manual_run
from threeway.specs import AnyPath, Settings
from threeway_core.errors import ThreewayError


@dataclass(frozen=True)
class Reviewed(Committed):
    """The run that `review` committed, with its counts of answers and of overrides."""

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
    with manual_run("review", spec, ledger, settings, as_of, by, resources, force) as transaction:
        found = read_answers(transaction.ledger, transaction.spec.policy, answers, encoding)
        recorded, overridden = record_answers(transaction, found, override)
        return Reviewed(**vars(commit(transaction)), recorded=recorded, overridden=overridden)
