"""Checks answers against their items, and adds them to a run: from a file and the desk alike."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from threeway.engine.review_terms import PROPOSED, ReviewTerms, answer_fields
from threeway.ledger import PastRuns, RunTransaction, schema, terms_of
from threeway.reviews.answers import Answers
from threeway.reviews.approvals import Ballot, Reviewer
from threeway.reviews.given_answers import answers_by_event, given_answer, open_approvals
from threeway.reviews.hand_terms import terms_by_hand
from threeway.reviews.manual_runs import add_answers
from threeway.reviews.review_lines import LastPlan
from threeway_core import sql
from threeway_core.policy import Policy
from threeway_core.sql import zones
from threeway_core.strategies.review import Review
from threeway_core.values import fold

ACCEPTS = "answer = 'accept' AND NOT is_audit"
IS_COMMITTED = "decision != 'defer'"
HAS_CHANGED = "coalesce(seen_event != event, false)"
OVERRIDES = f"({IS_COMMITTED} OR {HAS_CHANGED})"

# The columns of `schema.ANSWERS`, after `run`.
_SEALED = """entry AS place, item, event, reviewer, is_supervisor, answer AS decision,
    answer_reason AS reason, note, terms_by_hand AS terms, answered_at, effect, agreed_by,
    receipt"""


@dataclass(frozen=True)
class AnswerCounts:
    """How many answers a run recorded, and how many of those settle nothing yet."""

    recorded: int
    overridden: int
    awaiting_approval: int
    disputed: int


class _Counted(NamedTuple):
    entry: int
    refusal: str | None = None
    outcome: str | None = None
    others_reason: str | None = None
    people: str | None = None


def asks_for_approvals(policy: Policy) -> bool:
    """Whether any of its `review` lines needs more than one person."""
    reviews = (line.strategy for line in policy.resolve if isinstance(line.strategy, Review))
    return any(review.approvals > 1 for review in reviews)


class Recorder:
    """Takes answers through their checks into a run.

    Their table also says who gave each: `reviewer`, `has_account`, `is_supervisor`, `note`,
    `answered_at`, `receipt` and `is_audit`.
    """

    def __init__(self, transaction: RunTransaction, answers: Answers) -> None:
        self._transaction, self._answers = transaction, answers
        self._database, self._past = answers.ledger.database, PastRuns(answers.ledger)
        self._today = transaction.spec.policy
        self.last_policy = self._past.policy(answers.ledger.latest("run"))
        self._with_terms = False
        by_hand = sql.case([(ACCEPTS, terms_by_hand(self._today))])
        answers.become(f"SELECT *, {by_hand} AS terms_by_hand FROM {answers.table}")
        answers.set_aside(
            "answer NOT IN ('accept', 'reject')",
            "the decision is {answer!r}",
            "write accept or reject, or leave it blank",
        )
        spreadsheet = (
            "a spreadsheet may have changed the key, as from 0042 to 42; use an .xlsx queue"
        )
        answers.set_aside("item IS NULL", "the ledger has no item `{key}`", spreadsheet)
        answers.set_aside(
            "seen_item != item",
            "event {seen_event:.0f} is another item's, not that of `{key}`",
            spreadsheet,
        )

    def check_terms(self) -> None:
        """Give each acceptance its terms, and set aside those that would lack one."""
        answers, record = self._answers, self._transaction.record
        if not (terms_of(record) and answers.count(ACCEPTS)):
            return
        today, last = self._today, self.last_policy
        if (today.terms or last.terms) and not today.decides_like(last):
            problem = "the terms of `{key}` are in doubt, as the spec or a setting has been changed"
            answers.set_aside(ACCEPTS, problem, "`threeway run` first")
            return
        self._check_queue_has_terms()
        if not last.terms:
            return
        for field in answer_fields(last).values():
            if field.type.name == "timestamp":
                shown = zones.on_calendar(field.sql, last.dialect.timezone)
                self._database.run(f"UPDATE {answers.table} SET {field.sql} = {shown}")
        terms = ReviewTerms(self._past, record)
        answers.become(f"FROM {terms.beside(answers.table, ACCEPTS, 'entry')}")
        self._with_terms = True
        answers.set_aside(
            "unknown_terms IS NOT NULL",
            "`{key}` cannot be accepted without {unknown_terms} ({unknown_because})",
            "set it in the answers, in a column with the term's name",
        )

    def _check_queue_has_terms(self) -> None:
        """An older queue may `show` an input that has the name of a term."""
        headings = set(map(fold, self._answers.rows.headings))
        for name, field in answer_fields(self._today).items():
            if "deferred_since" in headings and fold(PROPOSED + name) not in headings:
                column = name.replace("{", "{{").replace("}", "}}")
                self._answers.set_aside(
                    f"{ACCEPTS} AND {field.sql} IS NOT NULL",
                    f"this is no queue of today's terms, so `{column}` may not be meant to set one",
                    "remove that column, or make a new queue",
                )

    def count_approvals(self, hint: str | None = None) -> None:
        """Give each answer its `effect`, and set aside those whose giver has no say."""
        answers = self._answers
        needed = "(SELECT NULL::BIGINT AS item, 1 AS approvals WHERE false)"
        if asks_for_approvals(self.last_policy):
            last = LastPlan(self._past)
            needed = f"({last.select({'approvals': last.lines.approvals}, answers.table)})"
        answers.become(
            f"""SELECT * REPLACE (if(is_audit, 1, coalesce(approvals, 1)) AS approvals)
            FROM {answers.table} LEFT JOIN {needed} USING (item)"""
        )
        rows = sql.json_rows(json.dumps(list(self._ballots())), ["BIGINT", *["VARCHAR"] * 4])
        counted = f"(FROM {rows} counted({', '.join(_Counted._fields)}))"
        answers.become(
            f"""SELECT *, if(is_audit, 'audit', coalesce(outcome, 'decided')) AS effect,
                if(effect = 'decided', coalesce(people, reviewer), NULL) AS agreed_by,
                coalesce(answer_reason, others_reason) AS agreed_reason
            FROM {answers.table} LEFT JOIN {counted} USING (entry)"""
        )
        answers.set_aside("refusal IS NOT NULL", "`{key}` {refusal}", hint)

    def _ballots(self) -> Iterator[_Counted]:
        """Count each answer that is not enough by itself, or not the only one to its event."""
        ledger, table = self._answers.ledger, self._answers.table
        rows = self._database.records(
            f"""SELECT entry, event, approvals, has_account, reviewer, is_supervisor, note, receipt,
                answer AS decision, answer_reason AS reason, terms_by_hand AS terms, answered_at
            FROM {table} QUALIFY approvals > 1 OR count(*) OVER (PARTITION BY event) > 1
            ORDER BY entry"""
        )
        if not rows:
            return
        standing = f"{open_approvals(ledger)} SEMI JOIN {table} USING (event) WHERE NOT has_lapsed"
        earlier, ballots = answers_by_event(ledger, f"(FROM {standing})"), dict[int, Ballot]()
        for row in rows:
            answer, event = given_answer(row), row["event"]
            ballot = ballots.get(event) or Ballot(row["approvals"], earlier.get(event, ()))
            who = Reviewer(answer.reviewer, row["has_account"], answer.is_supervisor)
            if event in ballots and ballot.effect == "decided":
                yield _Counted(row["entry"], refusal="has been answered already")
            elif refusal := ballot.refusal(who):
                yield _Counted(row["entry"], refusal=refusal)
            else:
                ballots[event] = ballot
                ballot.add(answer)
                reason = next((one.reason for one in ballot.standing if one.reason), None)
                names = " and ".join(one.reviewer for one in ballot.standing)
                yield _Counted(row["entry"], None, ballot.effect, reason, names)

    def record(self) -> AnswerCounts:
        """Add the answers that are left to the run, and an event for each that settles its item."""
        transaction, answers = self._transaction, self._answers
        decided = "effect = 'decided'"
        transaction.begin()
        transaction.add_item_rows(
            schema.ANSWERS, f"SELECT {_SEALED} FROM {answers.table} ORDER BY entry"
        )
        add_answers(
            transaction,
            f"""SELECT * REPLACE (agreed_reason AS answer_reason)
            FROM {answers.table} WHERE {decided}""",
            with_terms=self._with_terms,
        )
        return AnswerCounts(
            answers.count(),
            answers.count(f"{decided} AND {OVERRIDES}"),
            answers.count("effect = 'approved'"),
            answers.count("effect = 'disputed'"),
        )
