"""One person's answers from a file: its repeats, its overrides, and what it has said before."""

from threeway.ledger import RunTransaction
from threeway.reviews.accounts import Accounts, identity
from threeway.reviews.answers import Answers
from threeway.reviews.approvals import Reviewer
from threeway.reviews.given_answers import answer_log
from threeway.reviews.recording import (
    HAS_CHANGED,
    IS_COMMITTED,
    OVERRIDES,
    Recorder,
    asks_for_approvals,
)
from threeway_core import sql
from threeway_core.errors import ThreewayError

_SIGN_IN = (
    "sign in with --by NAME --password, or answer at the desk; `threeway users` gives accounts"
)


def reviewer_named(accounts: Accounts, name: str, password: str | None) -> Reviewer:
    """Whoever `--by` names. Only a password makes that more than a typed name."""
    if password is None:
        return Reviewer(name)
    if not (account := accounts.sign_in(name, password)):
        hint = f"the accounts are those in {accounts.path}"
        raise ThreewayError(f"`{name}` has no account, or that is not its password", hint)
    if not account.may("reviewer"):
        raise ThreewayError(f"`{account.name}` is a {account.role}, and may not answer")
    return Reviewer(account.name, True, account.may("supervisor"))


def check_file(
    transaction: RunTransaction, answers: Answers, who: Reviewer, override: bool
) -> tuple[Recorder, int]:
    """Set aside every wrong row. Gives what records the rest, and a count of the old news."""
    about = {
        "reviewer": sql.literal(who.name),
        "has_account": sql.literal(who.has_account),
        "is_supervisor": sql.literal(who.is_supervisor),
        "note": "NULL::VARCHAR",
        "answered_at": sql.literal(transaction.record.as_of),
        "receipt": "NULL::VARCHAR",
        "is_audit": "false",
    }
    answers.become(f"SELECT *, {sql.select_list(about)} FROM {answers.table}")
    recorder = Recorder(transaction, answers)
    _keep_one_for_each_item(answers)
    repeated = _drop_recorded(answers, who, override)
    _check_overrides(answers, override)
    today, last = transaction.spec.policy, recorder.last_policy
    if asks_for_approvals(today) and (today.resolve, today.lets) != (last.resolve, last.lets):
        raise ThreewayError(
            "the approvals are in doubt, as the spec or a setting has been changed",
            "`threeway run` first",
        )
    recorder.check_terms()
    recorder.count_approvals(None if who.has_account else _SIGN_IN)
    return recorder, repeated


def _keep_one_for_each_item(answers: Answers) -> None:
    said = "row(answer, answer_reason, seen_event, terms_by_hand)"
    answers.become(
        f"""SELECT *, count(DISTINCT {said}) OVER (PARTITION BY item) AS versions,
            min(entry) OVER (PARTITION BY item) AS first_entry FROM {answers.table}"""
    )
    answers.set_aside(
        "versions > 1",
        "the key `{key}` has different values in another row",
        "keep one answer for each item",
    )
    answers.drop("entry > first_entry")


def _drop_recorded(answers: Answers, who: Reviewer, override: bool) -> int:
    """Leave out, and count, the rows that are this person's last recorded word on their item."""
    log = answer_log(answers.ledger)
    names = answers.ledger.database.rows(f"SELECT DISTINCT reviewer FROM {log}")
    spellings = [name for (name,) in names if identity(name) == identity(who.name)]
    answers.become(
        f"""SELECT answers.*, said.run AS said_in, said.event AS said_of,
            said.effect = 'decided' AS did_decide
        FROM {answers.table} answers LEFT JOIN (
            FROM {log} WHERE list_contains({sql.literal(spellings)}::VARCHAR[], reviewer)
                AND effect != 'audit' AND item IN (SELECT item FROM {answers.table})
            QUALIFY row_number() OVER (PARTITION BY item ORDER BY run DESC, place DESC) = 1
        ) said ON said.item = answers.item AND said.decision = answer
            AND said.reason IS NOT DISTINCT FROM answer_reason
            AND said.terms IS NOT DISTINCT FROM terms_by_hand"""
    )
    stands = "(said_of = event OR (decided_by = 'review' AND decision = answer))"
    was_applied = f"(did_decide AND seen_event <= said_of AND NOT {sql.literal(override)})"
    repeated = answers.drop(f"said_in IS NOT NULL AND ({stands} OR {was_applied})")
    if not override:
        answers.set_aside(
            "said_in IS NOT NULL AND seen_event IS NULL AND decision = 'defer'",
            "run {said_in} recorded this very answer, and `{key}` has changed since",
            "to give it again, add the item's `event` from a new queue",
        )
    return repeated


def _check_overrides(answers: Answers, override: bool) -> None:
    if override:
        problem = "overriding `{key}` needs a `reason`"
        return answers.set_aside(f"{OVERRIDES} AND answer_reason IS NULL", problem)
    hint = "clear that answer, or pass --override and give a reason"
    answers.set_aside("decision = 'withdrawn'", "`{key}` has been withdrawn", hint)
    problem = "`{key}` is already committed: {decision}, by {decided_by}"
    answers.set_aside(IS_COMMITTED, problem, hint)
    return answers.set_aside(HAS_CHANGED, "`{key}` has changed since the queue was made", hint)
