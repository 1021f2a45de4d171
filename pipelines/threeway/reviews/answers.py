"""Reads reviewers' answers, matches each to its item, and sets aside those that are wrong."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from threeway.engine.review_terms import answer_fields
from threeway.ledger import Ledger, item_keys, schema
from threeway.outputs.exports import unguarded
from threeway.sources.resolver import SourceResolver
from threeway.sources.rows import Field, Rows
from threeway_core import sql
from threeway_core.errors import DataError
from threeway_core.model.sources import File
from threeway_core.policy import Policy
from threeway_core.sql.database import Database
from threeway_core.values import KEY, NUMBER, TEXT

_ANSWER_FIELDS = (
    Field("decision", TEXT, "answer", "decision", is_strict=True),
    Field("reason", TEXT, "answer_reason", "reason", optional=True),
    Field("event", NUMBER, "seen_event", "event", optional=True, is_strict=True),
)
_SPELLINGS = "('accept', 'accepted', 'reject', 'rejected')"
_MOST_EXPLAINED = 20  # of the unreadable cells, as each takes a query


@dataclass(frozen=True)
class WrongAnswer:
    """An answer that cannot be recorded: where it stands, why, and what would settle that."""

    row: int  # among the answers, from 1
    place: str
    problem: str
    hint: str | None

    def __str__(self) -> str:
        return f"{self.place}: {self.problem}"


class WrongAnswersError(DataError):
    """Every wrong row of some answers, of which none was recorded."""

    def __init__(self, wrong: Sequence[WrongAnswer]) -> None:
        hints = [*dict.fromkeys(one.hint for one in wrong if one.hint)]
        hints.append("--skip-wrong records the other rows")
        heading = [f"{len(wrong):,} rows are wrong, so nothing was recorded:"] * (len(wrong) > 1)
        super().__init__("\n  ".join([*heading, *map(str, wrong)]), "\n  hint: ".join(hints))
        self.wrong = list(wrong)

    def details(self) -> dict[str, object]:
        return {"wrong": self.wrong}


class Answers:
    """Some answers. `table` has those not blank or `wrong`, each beside its item's last event."""

    def __init__(self, ledger: Ledger, table: str, key: list[Field], rows: Rows) -> None:
        self.ledger, self.table, self.key, self.rows = ledger, table, key, rows
        self._wrong: list[WrongAnswer] = []

    @property
    def wrong(self) -> list[WrongAnswer]:
        """Those that have been set aside, in their order."""
        return sorted(self._wrong, key=lambda one: one.row)

    def count(self, condition: str = "true") -> int:
        """The number of answers that meet the SQL `condition`."""
        return int(
            self.ledger.database.value(f"SELECT count(*) FROM {self.table} WHERE {condition}")
        )

    def become(self, query: str) -> None:
        """Make the table that of a query, which adds columns to it."""
        self.table = self.ledger.database.temp_table(query)

    def drop(self, condition: str) -> int:
        """Leave out the answers that meet `condition`, and count them."""
        return int(self.ledger.database.value(f"DELETE FROM {self.table} WHERE {condition}"))

    def set_aside(self, condition: str, problem: str, hint: str | None = None) -> None:
        """Take the answers that meet `condition` for wrong. `problem` may name columns in {}."""
        wrong = self.ledger.database.records(f"FROM {self.table} WHERE {condition}")
        for row in wrong:
            key = ", ".join(row[field.alias] or "" for field in self.key)
            entry, text = row["entry"], problem.format(key=key, **row)
            self._wrong.append(WrongAnswer(entry, self.rows.place(entry), text, hint))
        if wrong:
            self.drop(condition)

    def set_aside_unreadable(self) -> None:
        """Set aside the rows with a cell that is not of its column's type, or with no key."""
        query = f"SELECT entry FROM {self.table} WHERE invalid IS NOT NULL ORDER BY entry"
        for (entry,) in self.ledger.database.rows(f"{query} LIMIT {_MOST_EXPLAINED}"):
            error, place = self.rows.error_at(entry, self.rows.fields), self.rows.place(entry)
            problem = error.message.removeprefix(f"{place}, ")
            self._wrong.append(WrongAnswer(entry, place, problem, error.hint))
            self.drop(f"entry = {entry}")
        self.set_aside("invalid IS NOT NULL", "`{invalid}` cannot be read")
        self.set_aside(sql.any_of(f"{part.sql} IS NULL" for part in self.key), "the key is empty")


def as_texts(columns: Mapping[str, Sequence[str | None]]) -> object:
    """An Arrow table of texts, which are then read as the cells of a file would be."""
    import pyarrow as pa

    return pa.table({name: pa.array(cells, pa.string()) for name, cells in columns.items()})


def answer_rows(
    database: Database,
    policy: Policy,
    given: object,
    fields: Sequence[Field],
    encoding: str | None = None,
) -> Rows:
    """The typed rows of some answers. A cell that cannot be read makes its row `invalid`."""
    try:  # the ledger knows the keys, so none is taken for a marker or a total
        source = File(path="answers", encoding=encoding, nulls=(), footer_rows=0, on_error="hold")
    except ValueError:
        raise DataError(f"there is no encoding called `{encoding}`") from None
    origins = SourceResolver(database, Path(), {"answers": given}, policy.dialect.timezone).origins(
        "answers", source, required=True
    )
    rows = Rows(database, origins, source, fields)
    if not rows.has_header:
        raise DataError(f"{origins[0].label} is empty")
    return rows


def read_answers(
    ledger: Ledger, policy: Policy, given: object, encoding: str | None = None
) -> Answers:
    """Read answers from a path, a DataFrame or an Arrow table, and match them to items."""
    database = ledger.database
    key = [
        Field(name, KEY, column, name)
        for name, column in schema.public_keys(policy.items.key).items()
    ]
    terms = answer_fields(policy).values()
    rows = answer_rows(database, policy, given, [*key, *_ANSWER_FIELDS, *terms], encoding)
    table = rows.to_table()
    is_unreadable = "list_contains(string_split(invalid, ', '), 'decision') IS TRUE"
    database.run(f"DELETE FROM {table} WHERE answer IS NULL AND NOT ({is_unreadable})")
    if isinstance(given, str | os.PathLike) and Path(given).suffix.lower() in (".csv", ".tsv"):
        texts = [*(field.sql for field in key), "answer_reason"]
        texts += [field.sql for field in terms if field.type == TEXT]
        database.run(f"UPDATE {table} SET {', '.join(f'{t} = {unguarded(t)}' for t in texts)}")
    database.run(
        f"UPDATE {table} SET answer = lower(answer)[:6] WHERE lower(answer) IN {_SPELLINGS}"
    )
    answers = Answers(ledger, _with_standing_events(ledger, table, len(key)), key, rows)
    answers.set_aside_unreadable()
    return answers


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
