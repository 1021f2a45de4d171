"""`review` records a person's answers in the ledger."""

from dataclasses import dataclass
from datetime import datetime

from threeway.options import DEFAULT_RESOURCES, Resources
from threeway.reviews.accounts import find_accounts
from threeway.reviews.answers import WrongAnswer, WrongAnswersError, read_answers
from threeway.reviews.file_answers import check_file, reviewer_named
from threeway.reviews.manual_runs import Committed, commit, manual_run
from threeway.reviews.recording import AnswerCounts
from threeway.specs import AnyPath, Settings
from threeway_core.errors import ThreewayError


@dataclass(frozen=True)
class Reviewed(AnswerCounts, Committed):
    """The run that `review` committed, with its counts; the last run, if nothing was new."""

    repeated: int  # rows that had been recorded before
    wrong: list[WrongAnswer]  # rows that were skipped


def review(
    spec: AnyPath,
    answers: object,
    *,
    by: str,
    password: str | None = None,
    users: AnyPath | None = None,
    override: bool = False,
    skip_wrong: bool = False,
    encoding: str | None = None,
    as_of: str | datetime | None = None,
    force: bool = False,
    profile: str | None = None,
    ledger: AnyPath | None = None,
    settings: Settings | None = None,
    resources: Resources = DEFAULT_RESOURCES,
) -> Reviewed:
    """Record a person's answers from a file, a DataFrame or an Arrow table.

    A wrong row stops them all, unless `skip_wrong`. An item that needs several approvals takes
    the `password` of the account that `by` names, among those in the file `users`.
    """
    if not by.strip():
        raise ThreewayError("say who is answering, with --by NAME")
    who = reviewer_named(find_accounts(spec, users), by, password)
    with manual_run(
        "review", spec, ledger, settings, as_of, who.name, resources, force, profile=profile
    ) as run:
        found = read_answers(run.ledger, run.spec.policy, answers, encoding)
        recorder, repeated = check_file(run, found, who, override)
        if found.wrong and not skip_wrong:
            raise WrongAnswersError(found.wrong)
        if found.count() or not (repeated or found.wrong):
            counts, committed = recorder.record(), commit(run)
        else:
            last, counts = run.ledger.latest(), AnswerCounts(0, 0, 0, 0)
            committed = Committed(last.run, last.seal, last.totals, last.withdrawn, [])
        return Reviewed(**vars(committed), **vars(counts), repeated=repeated, wrong=found.wrong)
