"""Reads reviewers' answers, and matches each to the item that it is for."""

import os
from dataclasses import dataclass
from pathlib import Path

from threeway.ledger import schema
from threeway.ledger.facts import item_keys
from threeway.ledger.file import Ledger
from threeway.outputs.exports import unguarded
from threeway.sources.deduplicate import without_repeats
from threeway.sources.resolver import SourceResolver
from threeway.sources.rows import Field, Rows
from threeway_core.errors import DataError
from threeway_core.model.sources import File
from threeway_core.values import KEY, NUMBER, TEXT

_ANSWER_FIELDS = (
    Field("decision", TEXT, "answer", "decision"),
    Field("reason", TEXT, "answer_reason", "reason", optional=True),
    Field("event", NUMBER, "seen_event", "event", optional=True),
)
_SPELLINGS = "('accept', 'accepted', 'reject', 'rejected')"


@dataclass(frozen=True)
class Answers:
    """`table` has the answers that are not blank, each beside its item's standing event."""

    ledger: Ledger
    table: str
    key: list[Field]
    rows: Rows

    def count(self, condition: str = "true") -> int:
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
    ledger: Ledger, key_names: list[str], given: object, encoding: str | None = None
) -> Answers:
    """`given` is a path, a DataFrame or an Arrow table."""
    database = ledger.database
    try:
        source = File(
            path="answers", encoding=encoding, nulls=(), footer_rows=0
        )  # the ledger knows the keys
    except ValueError:
        raise DataError(f"there is no encoding called `{encoding}`") from None
    origins = SourceResolver(database, Path(), {"answers": given}).origins(
        "answers", source, required=True
    )
    key = [
        Field(name, KEY, column, name, required=True)
        for name, column in schema.public_keys(key_names).items()
    ]
    rows = Rows(database, origins, source, [*key, *_ANSWER_FIELDS])
    if not rows.has_header:
        raise DataError(f"{origins[0].label} is empty")
    table = rows.to_table()
    database.run(f"DELETE FROM {table} WHERE answer IS NULL")
    if isinstance(given, str | os.PathLike) and Path(given).suffix.lower() in (".csv", ".tsv"):
        texts = [*(field.sql for field in key), "answer_reason"]
        database.run(f"UPDATE {table} SET {', '.join(f'{t} = {unguarded(t)}' for t in texts)}")
    database.run(
        f"UPDATE {table} SET answer = lower(answer)[:6] WHERE lower(answer) IN {_SPELLINGS}"
    )
    unique = without_repeats(database, table, rows, key, None, hint="keep one answer for each item")
    matched, keys = database.new_name(), ", ".join(field.sql for field in key)
    database.run(
        f"""CREATE TEMP TABLE {matched} AS SELECT * FROM {unique}
        LEFT JOIN {item_keys(ledger, len(key))} USING ({keys})
        LEFT JOIN {schema.current_decisions()} USING (item)
        LEFT JOIN (SELECT event::DOUBLE AS seen_event, item AS seen_item FROM {schema.EVENTS})
            USING (seen_event)"""
    )
    return Answers(ledger, matched, key, rows)
