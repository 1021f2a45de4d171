"""The headings of typed columns and of JSON, each with the way to the fields inside it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from threeway.sources.casts.cells import as_text
from threeway.sources.headings import Contents, Heading
from threeway.sources.parts import Part
from threeway_core import sql
from threeway_core.errors import DataError
from threeway_core.sql.database import Database
from threeway_core.values import TypeName, fold

_NO_OBJECT = {"ARRAY": "a list", "VARCHAR": "text", "BOOLEAN": "true or false"}
_TEXTS: tuple[TypeName, ...] = ("text", "key")


def relation_part(database: Database, label: str, relation: str) -> Part:
    """A part whose columns already have names and types."""
    cells, types = Cells(database, label, relation), database.column_types(relation)
    headings = [cells.typed(name, sql.identifier(name), kind) for name, kind in types.items()]
    return Part(label, relation, headings)


@dataclass(frozen=True)
class Cells:
    """The cells of one relation, whose headings this makes."""

    database: Database
    label: str
    relation: str
    decimal: str | None = None

    def typed(self, name: str, cell: str, kind: str) -> Heading:
        """The heading of a cell of the DuckDB type `kind`."""
        if kind != "BLOB":
            contents = cache(lambda: self._contents(cell, kind))
            # As text, a JSON string would keep its quotes, and JSON's null would be a word.
            is_bare = f"json_type({cell}) IN ('VARCHAR', 'NULL')"
            text = sql.case([(is_bare, f"({cell} ->> '$')")], f"{cell}::VARCHAR")
            readings = dict.fromkeys(_TEXTS, text) if kind == "JSON" else {}
            return Heading(name, cell, kind, readings, contents=contents)
        # Some writers of Parquet do not mark their text as text.
        is_text = rf"NOT regexp_matches(TRY(decode({cell})), '[\x00-\x08\x0E-\x1F]')"
        text = sql.case([(is_text, f"TRY(decode({cell}))")], f"{cell}::VARCHAR")
        return replace(self.typed(name, text, "VARCHAR"), is_binary=True)

    def _contents(self, cell: str, kind: str) -> Contents:
        if kind.startswith("STRUCT") and kind.endswith(")"):
            types = self.database.column_types(f"(SELECT unnest({cell}) FROM {self.relation})")
            return Contents(
                [self.typed(name, f"{cell}[{sql.literal(name)}]", types[name]) for name in types]
            )
        if kind not in ("VARCHAR", "JSON", "VARIANT", '"NULL"') and not kind.startswith("MAP"):
            return Contents(other="a list" if kind.endswith("]") else "single values")
        document = f"to_json({cell})"
        if kind == "VARCHAR":  # which is how a database's JSON may come
            document = f"coalesce(TRY_CAST({cell} AS JSON), {document})"
        return self.json(document, [""])

    def json(self, document: str, pointers: Sequence[str]) -> Contents:
        """What a JSON document holds at these pointers, which are the spellings of one path."""
        values = ", ".join(f"({document} -> {sql.literal(pointer)})" for pointer in pointers)
        shapes = self.database.rows(
            f"""SELECT DISTINCT json_type(value), json_keys(value)
            FROM (SELECT unnest([{values}]) AS value FROM {self.relation})
            WHERE value::VARCHAR NOT IN ('null', '""') ORDER BY ALL"""
        )
        others = (_NO_OBJECT.get(kind, "a number") for kind, _ in shapes if kind != "OBJECT")
        fields = self.json_fields(document, pointers, [keys for _, keys in shapes])
        return Contents(fields, next(others, None), is_empty=not any(keys for _, keys in shapes))

    def json_fields(
        self, document: str, pointers: Sequence[str], shapes: Sequence[Sequence[str]]
    ) -> list[Heading]:
        """The fields of the objects at `pointers`, each of which has the keys of one shape."""
        spellings: dict[str, dict[str, None]] = {}
        refusals: dict[str, DataError] = {}
        for keys in shapes:
            folded = list(map(fold, keys))
            for key, name in zip(keys, folded, strict=True):
                spellings.setdefault(name, {})[key] = None
            if len(set(folded)) < len(keys):
                message = f"{self.label}: a record has the same field twice: {', '.join(keys)}"
                refusals |= {name: DataError(message) for name in folded if folded.count(name) > 1}
        return [
            replace(self._json_field(document, pointers, list(keys)), refusal=refusals.get(name))
            for name, keys in spellings.items()
        ]

    def _json_field(self, document: str, outer: Sequence[str], spellings: Sequence[str]) -> Heading:
        steps = [key.replace("~", "~0").replace("/", "~1") for key in spellings]
        pointers = [f"{pointer}/{step}" for pointer in outer for step in steps]
        texts, keys = zip(*(self._json_cell(document, one) for one in pointers), strict=True)
        cell, as_key = (f"coalesce({', '.join(each)})" for each in (texts, keys))
        contents = cache(lambda: self.json(document, pointers))
        return Heading(spellings[0], cell, readings={"key": as_key}, contents=contents)

    def _json_cell(self, document: str, pointer: str) -> tuple[str, str]:
        """SQL for a value as text, and as a key."""
        at = sql.literal(pointer)
        text = f"({document} ->> {at})"
        # A very long integer is also called a DOUBLE, but keeps its digits.
        is_float = f"json_type({document}, {at}) = 'DOUBLE' AND regexp_matches({text}, '[.eE]')"
        number = f"{text}::DOUBLE"
        is_whole = f"abs({number}) < {2**53}"
        of_float = sql.case([(is_whole, as_text(number, "DOUBLE"))], f"printf('%.16E', {number})")
        key = sql.case([(is_float, of_float)], text)
        if self.decimal == ",":  # JSON's own numbers have a point
            text = sql.case([(is_float, f"replace({text}, '.', ',')")], text)
        return text, key
