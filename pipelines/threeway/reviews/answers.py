"""Reads reviewers' answers, matches each to its item, and checks and records them."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from threeway.engine.review_terms import PROPOSED, ReviewTerms, answer_fields
from threeway.ledger import Ledger, PastRuns, RunTransaction, item_keys, schema, terms_of
from threeway.outputs.exports import unguarded
from threeway.reviews.manual_runs import add_answers
from threeway.sources.deduplicate import Deduplication
from threeway.sources.resolver import SourceResolver
from threeway.sources.rows import Field, Rows
from threeway_core.errors import DataError
from threeway_core.model.sources import File
from threeway_core.policy import Policy
from threeway_core.sql import zones
from threeway_core.values import KEY, NUMBER, TEXT, fold

_ANSWER_FIELDS = (
    Field("decision", TEXT, "answer", "decision"),
    Field("reason", TEXT, "answer_reason", "reason", optional=True),
    Field("event", NUMBER, "seen_event", "event", optional=True),
)
_SPELLINGS = "('accept', 'accepted', 'reject', 'rejected')"
_ACCEPTS = "answer = 'accept'"
_IS_COMMITTED = "decision != 'defer'"
_HAS_CHANGED = "coalesce(seen_event != event, false)"
_OVERRIDES = f"({_IS_COMMITTED} OR {_HAS_CHANGED})"


@dataclass(frozen=True)
class Answers:
    """A reviewer's answers. `table` has those not blank, each beside its item's current event."""

    ledger: Ledger
    table: str
    key: list[Field]
    rows: Rows

    def count(self, condition: str = "true") -> int:
        """The number of answers that meet the SQL `condition`."""
        return int(
            self.ledger.database.value(f"SELECT count(*) FROM {self.table} WHERE {condition}")
        )

    def refuse(self, condition: str, problem: str, hint: str | None = None) -> None:
        """Fail on the first answer that meets `condition`. `problem` may name its columns in {}."""
        query = f"FROM {self.table} WHERE {condition} ORDER BY entry LIMIT 1"
        for row in self.ledger.database.records(query):
            key = ", ".join(row[field.alias] for field in self.key)
            others = self.count(condition) - 1
            message = f"{self.rows.place(row['entry'])}: {problem.format(key=key, **row)}"
            raise DataError(message + (f" (and {others:,} more like it)" if others else ""), hint)


def read_answers(
    ledger: Ledger, policy: Policy, given: object, encoding: str | None = None
) -> Answers:
    """Read answers from a path, a DataFrame or an Arrow table, and match them to items."""
    database = ledger.database
    try:
        source = File(
            path="answers", encoding=encoding, nulls=(), footer_rows=0
        )  # the ledger knows the keys
    except ValueError:
        raise DataError(f"there is no encoding called `{encoding}`") from None
    origins = SourceResolver(database, Path(), {"answers": given}, policy.dialect.timezone).origins(
        "answers", source, required=True
    )
    key = [
        Field(name, KEY, column, name, required=True)
        for name, column in schema.public_keys(policy.items.key).items()
    ]
    terms = answer_fields(policy).values()
    rows = Rows(database, origins, source, [*key, *_ANSWER_FIELDS, *terms])
    if not rows.has_header:
        raise DataError(f"{origins[0].label} is empty")
    table = rows.to_table()
    database.run(f"DELETE FROM {table} WHERE answer IS NULL")
    if isinstance(given, str | os.PathLike) and Path(given).suffix.lower() in (".csv", ".tsv"):
        texts = [*(field.sql for field in key), "answer_reason"]
        texts += [field.sql for field in terms if field.type == TEXT]
        database.run(f"UPDATE {table} SET {', '.join(f'{t} = {unguarded(t)}' for t in texts)}")
    database.run(
        f"UPDATE {table} SET answer = lower(answer)[:6] WHERE lower(answer) IN {_SPELLINGS}"
    )
    Deduplication(database, rows, key, None, hint="keep one answer for each item").apply(table)
    matched = _with_standing_events(ledger, table, len(key))
    return Answers(ledger, matched, key, rows)


def _with_standing_events(ledger: Ledger, answers: str, key_count: int) -> str:
    """Each of the ledger's relations is first cut down to the answers, as they may be huge."""
    database, keys = ledger.database, ", ".join(schema.key_columns(key_count))
    with database.joins_as_written():
        items = database.temp_table(
            f"FROM {item_keys(ledger, key_count)} SEMI JOIN {answers} USING ({keys})"
        )
        is_answered = f"item IN (SELECT item FROM {items})"
        return database.temp_table(
            f"""SELECT * FROM {answers} LEFT JOIN {items} USING ({keys})
            LEFT JOIN (FROM {schema.current_decisions(None, is_answered)} WHERE {is_answered})
                USING (item)
            LEFT JOIN (SELECT event::DOUBLE AS seen_event, item AS seen_item
                FROM {schema.all_events()} WHERE event IN (SELECT seen_event FROM {answers})
            ) USING (seen_event)"""
        )


def record_answers(
    transaction: RunTransaction, answers: Answers, override: bool
) -> tuple[int, int]:
    """Check the answers and add them to the run. Returns their count, and how many override."""
    _check(answers, override)
    recorded, overridden = answers.count(), answers.count(_OVERRIDES)
    with_terms = False
    if terms_of(transaction.record) and answers.count(_ACCEPTS):
        terms = ReviewTerms(PastRuns(answers.ledger), transaction.record)
        _check_terms(answers, transaction.spec.policy, terms.policy)
        if with_terms := bool(terms.policy.terms):
            answers = _with_terms(answers, terms)
    transaction.begin()
    add_answers(transaction, f"FROM {answers.table}", with_terms=with_terms)
    return recorded, overridden


def _check_terms(answers: Answers, today: Policy, last: Policy) -> None:
    if (today.terms or last.terms) and not today.decides_like(last):
        problem = "the terms of `{key}` are in doubt, as the spec or a setting has been changed"
        answers.refuse(_ACCEPTS, problem, "`threeway run` first")
    # An older queue may `show` an input that has the name of a term.
    headings = set(map(fold, answers.rows.headings))
    for name, field in answer_fields(today).items():
        if "deferred_since" in headings and fold(PROPOSED + name) not in headings:
            column = name.replace("{", "{{").replace("}", "}}")
            answers.refuse(
                f"{_ACCEPTS} AND {field.sql} IS NOT NULL",
                f"this is no queue of today's terms, so `{column}` may not be meant to set one",
                "remove that column, or make a new queue",
            )


def _with_terms(answers: Answers, terms: ReviewTerms) -> Answers:
    """The answers, with the `terms` of the acceptances among them. None of those may lack one."""
    database = answers.ledger.database
    for field in answer_fields(terms.policy).values():
        if field.type.name == "timestamp":
            shown = zones.on_calendar(field.sql, terms.policy.dialect.timezone)
            database.run(f"UPDATE {answers.table} SET {field.sql} = {shown}")
    answers = replace(answers, table=database.temp_table(f"FROM {terms.beside(answers.table)}"))
    answers.refuse(
        "unknown_terms IS NOT NULL",
        "`{key}` cannot be accepted without {unknown_terms} ({unknown_because})",
        "set it in the answers, in a column with the term's name",
    )
    return answers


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
    answers.refuse("decision = 'withdrawn'", "`{key}` has been withdrawn", hint)
    answers.refuse(_IS_COMMITTED, "`{key}` is already committed: {decision}, by {decided_by}", hint)
    return answers.refuse(_HAS_CHANGED, "`{key}` has changed since the queue was made", hint)
