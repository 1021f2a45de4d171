"""The typed rows of a source, with the way back from any of them to its file and line."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import accumulate, groupby
from pathlib import Path

import duckdb

from threeway.sources import notation
from threeway.sources.casts import markers
from threeway.sources.casts.cells import unless_miscased
from threeway.sources.casts.errors import complaint, in_doubt, may_be_missing, miscased
from threeway.sources.connectors.file_readiness import UnfinishedFileError
from threeway.sources.formats.files import unreadable
from threeway.sources.headings import called
from threeway.sources.parts import Conventions, Part, SourceFile, completed
from threeway.sources.totals import refuse_totals
from threeway.sources.typed_part import Field as Field
from threeway.sources.typed_part import TypedPart
from threeway_core import sql
from threeway_core.errors import DataError
from threeway_core.model.sources import Source
from threeway_core.sql.database import Database
from threeway_core.values import KEY, TEXT, fold

_MOST_STREAMED_PARTS = 64
_ROWS_WORTH_A_PLAN = 50_000  # each streamed part has its casts planned on their own
_SMALL_FILE_BYTES = 1_000_000
_INTEGERS = {"TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER"}
_OURS = (duckdb.OutOfMemoryException, duckdb.InterruptException, duckdb.TransactionException)


def _form(part: Part, fields: Sequence[Field]) -> object:
    """What decides how its cells are cast."""
    folders = [called(part.partitions, field.name) for field in fields if part.partitions]
    return part.headings, folders, part.decimal, part.may_have_decimal_commas, part.mended is None


class Rows:
    """The typed rows of a source's files.

    `query` selects `entry` (1, 2, … through all the parts), `invalid`, and then each field.

    Parquet is not read until that query runs, so that it can go straight to its final table.
    Whoever stores the rows calls `check` on the table; `to_table` does both.
    """

    def __init__(
        self,
        database: Database,
        origins: Sequence[SourceFile],
        source: Source,
        fields: Sequence[Field],
        keeps_integer_key: bool = False,
    ) -> None:
        """With `keeps_integer_key`, the first field is a BIGINT if the source has it as one."""
        self.fields, self.has_integer_key = fields, False
        self._database, self._source, self._origins = database, source, origins
        wanted = list(
            {fold(field.name): field.name for field in fields if not field.optional}.values()
        )
        opened = [origin.open(wanted) for origin in origins]
        self._conventions = origins[0].conventions if origins else Conventions()
        zone = self._conventions.timezone
        parts = [replace(part, timezone=zone) for part in opened if part]
        self._parts = completed(parts, (field.name for field in fields))
        self._staged: str | None = None
        counted = [part.counted[1] for part in self._parts if part.counted]
        is_worth_a_plan = len(counted) <= _MOST_STREAMED_PARTS + sum(counted) // _ROWS_WORTH_A_PLAN
        if 0 < len(counted) == len(self._parts) and is_worth_a_plan:
            self._ends = list(accumulate(counted))
            self.has_integer_key = keeps_integer_key and all(
                fields[0].heading(part).type in _INTEGERS for part in self._parts
            )
            self._settle_notation(fields)
            self._queries = [
                self._typed(part).rows(f"{start} + {part.counted[0]} AS entry,")
                for part, start in zip(self._parts, [0, *self._ends], strict=False)
                if part.counted
            ]
        else:
            counted = self._stage()
            self._ends = list(accumulate(counted))
            first = database.value(f"SELECT coalesce(min(rowid), 0) FROM {self._staged}")
            self._queries = [f"SELECT rowid - {first} + 1 AS entry, * FROM {self._staged}"]
        self.query = " UNION ALL ".join(self._queries)
        self.entries = range(1, sum(counted) + 1)
        sizes = iter(counted)
        self.counts = [next(sizes) if part else 0 for part in opened]  # by origin

    @property
    def has_header(self) -> bool:
        """Whether any of the files has columns."""
        return bool(self._parts)

    @property
    def headings(self) -> list[str]:
        """The names of the files' columns."""
        return [heading.name for part in self._parts for heading in part.headings]

    @property
    def files(self) -> list[Path]:
        """The files that `query` reads, if it reads nothing else."""
        files = [part.file for part in self._parts if part.file]
        return files if len(files) == len(self._parts) and not self._staged else []

    def query_of(self, entries: range) -> str:
        """As `query`, for some of the `entries`."""
        if entries == self.entries:
            return self.query
        first, last = entries[0], entries[-1]
        queries = self._queries
        if not self._staged:
            queries = queries[bisect_left(self._ends, first) : bisect_left(self._ends, last) + 1]
        return f"FROM ({' UNION ALL '.join(queries)}) WHERE entry BETWEEN {first} AND {last}"

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Blame the source for a failure of the statements that read `query`."""
        try:
            yield
        except (duckdb.Error, UnicodeError) as error:
            # A damaged Parquet file can raise nearly anything, but not these.
            is_full_disk = isinstance(error, duckdb.IOException) and "writ" in str(error).lower()
            if self._staged or is_full_disk or isinstance(error, _OURS):
                raise
            raise unreadable(", ".join(part.label for part in self._parts[:3]), error) from None

    def release(self) -> None:
        """Free what `query` reads."""
        if self._staged:
            self._database.run(f"DROP TABLE IF EXISTS {self._staged}")

    def to_table(self) -> str:
        """A checked temporary table of the rows."""
        with self.reading():
            table = self._database.temp_table(self.query)
        self.release()
        self.check(table)
        return table

    def require_unchanged(self) -> None:
        """Stop at a file that has changed since it was listed."""
        for origin in self._origins:
            if not origin.is_unchanged():
                raise UnfinishedFileError(origin.label, "changed while it was being read")

    @property
    def _wrongs(self) -> list[str]:
        wrongs = [f"{field.sql} IS NULL" for field in self.fields if field.required]
        return wrongs + ([] if self._source.on_error == "hold" else ["invalid IS NOT NULL"])

    @property
    def is_wrong(self) -> str:
        """The condition that a row has a cell at which `check` stops."""
        return sql.any_of(self._wrongs)

    def check(self, table: str, may_be_wrong: bool = True) -> None:
        """Stop at a file that changed meanwhile, a row of totals, or the first wrong cell.

        It looks for no such cell unless some row `may_be_wrong`.
        """
        self.require_unchanged()
        spans = list(zip(self._parts, [0, *self._ends], self._ends, strict=False))
        fields = [field for field in self.fields if not field.is_watched]
        refuse_totals(self._database, table, fields, spans, self.place)
        holds = self._source.on_error == "hold"
        wrongs = self._wrongs if may_be_wrong else []
        firsts = [f"(SELECT min(entry) FROM {table} WHERE {wrong})" for wrong in wrongs]
        entry = self._database.value(f"SELECT least({', '.join(firsts)})") if firsts else None
        if entry is not None:
            raise self.error_at(
                entry, [f for f in self.fields if f.required or not (holds or f.lenient)]
            )

    def place(self, entry: int) -> str:
        """Where people find an entry: its file, and the line or record in it."""
        part, row = self._row(entry)
        return part.place(row)

    def _row(self, entry: int) -> tuple[Part, int]:
        index = bisect_left(self._ends, entry)
        return self._parts[index], entry - (self._ends[index - 1] if index else 0)

    def _typed(self, part: Part) -> TypedPart:
        orders = self._conventions.date_orders
        return TypedPart(part, self.fields, self._source.nulls, orders, self.has_integer_key)

    def _settle_notation(self, fields: Sequence[Field]) -> None:
        parts = list(map(self._typed, self._parts))
        notation.settle(self._database, parts, fields, self._conventions.date_orders)

    def _stage(self) -> list[int]:
        """Most files are read in one pass. A cell that it cannot read calls for a closer look."""
        counts = self._fill(is_plain=True)
        query = f"SELECT DISTINCT invalid FROM {self._staged} WHERE invalid IS NOT NULL"
        labels = "\n".join(invalid for (invalid,) in self._database.rows(query))
        suspects = [f for f in self.fields if f.label in labels and notation.may_matter(f)]
        if not suspects:
            return counts
        self._database.run(f"DROP TABLE {self._staged}")
        self._settle_notation(suspects)
        return self._fill(is_plain=False)

    def _fill(self, is_plain: bool) -> list[int]:
        self._staged = self._database.new_name()
        columns = ", ".join(f"{field.sql} {field.sql_type}" for field in self.fields)
        self._database.run(f"CREATE TEMP TABLE {self._staged} (invalid VARCHAR, {columns})")
        size = sum(origin.size for origin in self._origins)
        are_small = size < _SMALL_FILE_BYTES * len(self._origins)
        counts = []
        forms = [_form(part, self.fields) for part in self._parts]
        for _, alike in groupby(range(len(forms)), forms.__getitem__):
            indices = list(alike)
            if are_small and len(indices) > 1 and self._parts[indices[0]].mended:
                counts += self._append_together(indices, is_plain)
            else:
                rows = partial(self._typed_rows, is_plain=is_plain)
                counts += [self._append(index, self._staged, rows) for index in indices]
        return counts

    def _typed_rows(self, part: Part, is_plain: bool) -> str:
        return self._typed(replace(part, is_plain=is_plain)).rows()

    def _append_together(self, indices: Sequence[int], is_plain: bool) -> list[int]:
        """Text files of one form. Planning the casts for each would take longer than reading it."""
        first, table = self._parts[indices[0]], self._database.new_name()
        cells = f"SELECT {', '.join(f'#{n}' for n in range(1, len(first.headings) + 1))} FROM"
        self._database.run(f"CREATE TEMP TABLE {table} AS {cells} {first.relation} LIMIT 0")
        counts = [self._append(i, table, lambda part: f"{cells} {part.relation}") for i in indices]
        rows = self._typed_rows(replace(first, relation=table), is_plain)
        self._database.run(f"INSERT INTO {self._staged} {rows}; DROP TABLE {table}")
        return counts

    def _append(self, index: int, table: str, rows: Callable[[Part], str]) -> int:
        part = self._parts[index]
        try:
            return int(self._database.value(f"INSERT INTO {table} {rows(part)}"))
        except (duckdb.Error, UnicodeError) as error:
            if part.mended is None:
                raise unreadable(part.label, error) from None
        self._parts[index] = replace(part.mended(), timezone=part.timezone)
        return self._append(index, table, rows)

    def error_at(self, entry: int, suspects: Sequence[Field]) -> DataError:
        part, row = self._row(entry)
        typed = self._typed(part)
        for field in suspects:
            [(cell, is_wrong)] = self._database.rows(typed.verdict(field, row))
            if is_wrong:
                cause, hint = self._complaint(typed, field, cell)
                return DataError(f"{part.place(row)}, column `{field.name}`: {cause}", hint)
        return DataError(f"{part.place(row)} changed while it was being read")

    def _complaint(
        self, typed: TypedPart, field: Field, cell: str | None
    ) -> tuple[str, str | None]:
        if field.is_strict and cell in markers.IN_TEXT:
            return f"{cell!r} is no value", "correct it, or leave the cell empty"
        if cell is None or field.type not in (KEY, TEXT):
            formats = notation.fitting_formats(self._database, typed, field, cell)
            return complaint(cell, field.type, field.spelling, field.in_query, formats)
        is_misspelt = field.spellings and not self._database.value(
            f"SELECT {unless_miscased(sql.literal(cell), field.spellings, True)} IS NOT NULL"
        )
        if is_misspelt:
            return miscased(cell, field.spellings, field.spelling)
        if cell in markers.IN_TEXT:
            return may_be_missing(cell, self._markers() or [cell], field.required)
        return in_doubt(cell)

    def _markers(self) -> list[str]:
        """Those in doubt that the source has."""
        fields, found = [field for field in self.fields if field.markers], set()
        for part in self._parts if fields else ():
            cells = (
                sql.case([(markers.is_one_of(f"text{n}", field.markers), f"text{n}")])
                for n, field in enumerate(fields)
            )
            texts = self._typed(part).texts(fields)
            found |= set(
                self._database.rows(f"SELECT DISTINCT unnest([{', '.join(cells)}]) FROM {texts}")
            )
        return [marker for marker in markers.IN_TEXT if (marker,) in found]
