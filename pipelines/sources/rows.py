"""The typed rows of a source, with the way back from any of them to its file and line."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import duckdb

from pipelines.sources import cells
from pipelines.sources.complaints import complaint, miscased
from pipelines.sources.formats import unreadable
from pipelines.sources.moments import MOMENT_SQL, moment
from pipelines.sources.parts import Heading, Origin, Part, completed, header_rank
from pipelines.sources.writers import UnfinishedFileError
from threeway_core import sql
from threeway_core.database import Database
from threeway_core.errors import DataError
from threeway_core.sources import Source
from threeway_core.values import KEY, ValueType, fold

_MOST_STREAMED_PARTS = 64
_TOTAL = r"(?i)((grand|sub) ?)?totals?:?|(sum|summe|gesamt|totale|合计|总计|合計|總計)[:：]?"


@dataclass(frozen=True)
class Field:
    """A column of a source, read as one type."""

    name: str
    type: ValueType
    alias: str  # its name in the rows
    label: str  # its name in the spec
    required: bool = False  # an empty cell is an error
    optional: bool = False  # the source need not have the column
    lenient: bool = False  # a cell of another type is just empty
    in_query: bool = False  # it is typed by a query's SQL, not by the spec
    spellings: tuple[str, ...] = ()  # a cell that is one of these in another letter case is wrong
    is_moment: bool = False  # it only orders rows, so numbers and times go on one scale

    @property
    def sql(self) -> str:
        return sql.identifier(self.alias)

    @property
    def sql_type(self) -> str:
        return MOMENT_SQL if self.is_moment else self.type.sql

    def finished(self, value: str) -> str:
        return value if self.is_moment else cells.finished(value, self.type)

    def may_fail(self, heading: Heading) -> bool:
        is_rounded = heading.as_float and self.type == KEY
        return bool(self.spellings or is_rounded) or cells.may_fail(heading.type, self.type)

    def heading(self, part: Part) -> Heading:
        if self.optional and not header_rank([h.name for h in part.headings], [self.name]):
            return Heading(self.name, "NULL::VARCHAR")
        return part.heading(self.name)


class Rows:
    """`query` selects `entry` (1, 2, … through all the parts), `invalid`, and then each field.

    Parquet is not read until that query runs, so that it can go straight to its final table.
    Whoever stores the rows calls `check` on the table; `to_table` does both.
    """

    def __init__(
        self, database: Database, origins: Sequence[Origin], source: Source, fields: Sequence[Field]
    ) -> None:
        self.fields = fields
        self._database, self._source, self._origins = database, source, origins
        wanted = list(
            {fold(field.name): field.name for field in fields if not field.optional}.values()
        )
        opened = [origin.open(wanted) for origin in origins]
        self._parts = completed([part for part in opened if part])
        self._staged: str | None = None
        counted = [part.counted[1] for part in self._parts if part.counted]
        if 0 < len(counted) == len(self._parts) <= _MOST_STREAMED_PARTS:
            self._ends = list(accumulate(counted))
            self.query = " UNION ALL ".join(
                self._typed(part, f"{start} + {part.counted[0]} AS entry,")
                for part, start in zip(self._parts, [0, *self._ends], strict=False)
                if part.counted
            )
        else:
            counted = self._stage()
            self._ends = list(accumulate(counted))
            self.query = f"SELECT row_number() OVER () AS entry, * FROM {self._staged}"
        sizes = iter(counted)
        self.counts = [next(sizes) if part else 0 for part in opened]  # by origin

    @property
    def has_header(self) -> bool:
        return bool(self._parts)

    def store(self, statement: str) -> None:
        """Run the one statement that reads `query`."""
        try:
            self._database.run(statement)
        except (duckdb.InvalidInputException, duckdb.ConversionException) as error:
            raise unreadable(", ".join(part.label for part in self._parts[:3]), error) from None
        if self._staged:
            self._database.run(f"DROP TABLE {self._staged}")

    def to_table(self) -> str:
        """A checked temporary table of the rows."""
        table = self._database.new_name()
        self.store(f"CREATE TEMP TABLE {table} AS {self.query}")
        self.check(table)
        return table

    def check(self, table: str) -> None:
        for origin in self._origins:
            if not origin.is_unchanged():
                raise UnfinishedFileError(origin.label, "changed while it was being read")
        self._refuse_totals(table)
        holds = self._source.on_error == "hold"
        wrongs = [f"{field.sql} IS NULL" for field in self.fields if field.required]
        wrongs += [] if holds else ["invalid IS NOT NULL"]
        firsts = [f"(SELECT min(entry) FROM {table} WHERE {wrong})" for wrong in wrongs]
        entry = self._database.value(f"SELECT least({', '.join(firsts)})") if firsts else None
        if entry is not None:
            raise self._error_at(
                entry, [f for f in self.fields if f.required or not (holds or f.lenient)]
            )

    def _refuse_totals(self, table: str) -> None:
        """A spreadsheet's last row may add up the others, and must not be taken for an item."""
        ends = [
            end for end, part in zip(self._ends, self._parts, strict=True) if part.may_end_in_total
        ]
        keys = [field.sql for field in self.fields if field.type == KEY]
        if not (ends and keys):
            return
        is_total = sql.any_of(f"regexp_full_match({key}, {sql.literal(_TOTAL)})" for key in keys)
        last_rows = f"FROM {table} WHERE entry IN ({', '.join(map(str, ends))})"
        if entry := self._database.value(f"SELECT min(entry) {last_rows} AND {is_total}"):
            hint = "leave it out with `footer_rows: 1`, or keep it with `footer_rows: 0`"
            raise DataError(f"{self.place(entry)}: this looks like a row of totals", hint)

    def place(self, entry: int) -> str:
        part, row = self._row(entry)
        return part.place(row)

    def _row(self, entry: int) -> tuple[Part, int]:
        index = bisect_left(self._ends, entry)
        return self._parts[index], entry - (self._ends[index - 1] if index else 0)

    def _stage(self) -> list[int]:
        table = self._staged = self._database.new_name()
        columns = ", ".join(f"{field.sql} {field.sql_type}" for field in self.fields)
        self._database.run(f"CREATE TEMP TABLE {table} (invalid VARCHAR, {columns})")
        return [self._append(table, index) for index in range(len(self._parts))]

    def _append(self, table: str, index: int) -> int:
        part = self._parts[index]
        try:
            return int(self._database.value(f"INSERT INTO {table} {self._typed(part)}"))
        except duckdb.Error as error:
            if part.mended is None:
                raise unreadable(part.label, error) from None
        self._parts[index] = part.mended()
        return self._append(table, index)

    def _cells(self, part: Part, first: str = "") -> str:
        """Each field's cell as `raw0`, `raw1`, … and its value as `value0`, `value1`, …"""
        raws, values = {}, {}
        for place, field in enumerate(self.fields):
            heading = field.heading(part)
            raws[f"raw{place}"] = cells.raw_cell(heading, self._source.nulls)
            convert = moment if field.is_moment else cells.converted
            value = convert(f"raw{place}", heading.type, field.type, part)
            if heading.as_float and field.type == KEY:
                raws[f"float{place}"] = heading.as_float
                value = cells.key_of_either(value, f"float{place}", part)
            values[f"value{place}"] = cells.unless_miscased(value, field.spellings)
        raw = f"SELECT {first} {sql.select_list(raws)} FROM {part.relation}"
        return f"SELECT *, {sql.select_list(values)} FROM ({raw})"

    def _typed(self, part: Part, entry: str = "") -> str:
        invalid, values = [], {}
        for place, field in enumerate(self.fields):
            values[field.alias] = field.finished(f"value{place}")
            heading = field.heading(part)
            if field.may_fail(heading) and not field.lenient:
                is_filled = f"{cells.as_text(f'raw{place}', heading.type)} IS NOT NULL"
                branches = [
                    (f"value{place} IS NOT NULL", "NULL"),
                    (is_filled, sql.literal(field.label)),
                ]
                invalid.append(sql.case(branches))
        return (
            f"SELECT {'entry,' if entry else ''} {sql.listed(invalid)} AS invalid,"
            f" {sql.select_list(values)} FROM ({self._cells(part, entry)})"
        )

    def _error_at(self, entry: int, suspects: Sequence[Field]) -> DataError:
        part, row = self._row(entry)
        for field in suspects:
            place = self.fields.index(field)
            text = cells.as_text(f"raw{place}", field.heading(part).type)
            [(cell, is_read)] = self._database.rows(
                f"SELECT {text}, {field.finished(f'value{place}')} IS NOT NULL"
                f" OR (value{place} IS NOT NULL AND {sql.literal(not field.required)})"
                f" FROM ({self._cells(part)}) LIMIT 1 OFFSET {row - 1}"
            )
            if not is_read and (cell is not None or field.required):
                cause, hint = complaint(cell, field.type, field.label, field.in_query)
                if field.spellings:
                    cause, hint = miscased(cell, field.spellings, field.label)
                return DataError(f"{part.place(row)}, column `{field.name}`: {cause}", hint)
        return DataError(f"{part.place(row)} changed while it was being read")
