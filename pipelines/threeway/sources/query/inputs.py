"""Reads the sources of a query, each column as the type that its uses ask for."""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import accumulate, groupby
from pathlib import Path

from threeway.sources.casts import markers
from threeway.sources.parts import Conventions, Heading, Part, SourceFile
from threeway.sources.query.type_rules import family
from threeway.sources.query.uses import ColumnLineage, Use
from threeway.sources.rows import Field, Rows
from threeway.sources.typed_part import query_spelling
from threeway_core import sql
from threeway_core.errors import DataError
from threeway_core.model.sources import Source
from threeway_core.sql.database import Database
from threeway_core.values import KEY, NUMBER, SEQUENCE, TEXT, TIMESTAMP, ValueType, fold

_AS_READ = {"DOUBLE": NUMBER, "FLOAT": NUMBER, "DATE": ValueType(name="date")}


class QueryInput:
    """One source of a query. After `read`, `table` has the columns that the query uses."""

    def __init__(
        self, database: Database, name: str, origins: Sequence[SourceFile], mentioned: Sequence[str]
    ) -> None:
        self.database, self.name = database, name
        parts = [origin.open(mentioned) for origin in origins]
        self._origins = [origin.opened(part) for origin, part in zip(origins, parts, strict=True)]
        self.parts = {place: part for place, part in enumerate(parts) if part}
        self.conventions = origins[0].conventions if origins else Conventions()
        self.columns: dict[str, QueryColumn] = {}
        self._add([h for part in self.parts.values() for h in part.headings if h.name.strip()])

    def add_folders(self, names: Collection[str]) -> None:
        """Make columns of its Hive folders that have these folded names."""
        folders = (heading for part in self.parts.values() for heading in part.partitions)
        self._add(
            [h for h in folders if fold(h.name) in names and fold(h.name) not in self.columns]
        )

    def _add(self, headings: Sequence[Heading]) -> None:
        names = {fold(heading.name): " ".join(heading.name.split()) for heading in headings}
        for place, (folded, spelt) in enumerate(names.items(), len(self.columns)):
            types = {heading.type for heading in headings if fold(heading.name) == folded}
            stored_as = types.pop() if len(types) == 1 else "VARCHAR"
            self.columns[folded] = QueryColumn(self, spelt, f"c{place}", stored_as)

    def read(self, label: str, source: Source) -> list["QueryColumn"]:
        """Check the cells like those of any source. Gives the columns that were read."""
        columns = [c for c in self.columns.values() if "read" in c.use.root.marks]
        columns = columns or list(self.columns.values())[:1]
        fields = [field for column in columns for field in column.fields(label)]
        self.rows = Rows(self.database, self._origins, source, fields)
        self.table = self.rows.to_table()
        is_by_hand = any(part.is_by_hand for part in self.parts.values())
        self.may_have_markers = is_by_hand and source.nulls is None
        return columns

    def save(self, values: Mapping["QueryColumn", str]) -> Path:
        """Copy the table to a Parquet file, with that SQL for the columns that were read."""
        # The others are there by name only, for DuckDB to suggest in place of a misspelt one.
        select = {c.name: values.get(c, "NULL::VARCHAR") for c in self.columns.values()}
        copy = self.database.scratch_file(".parquet")
        query = f"SELECT {sql.select_list(select)} FROM {self.table}"
        self.database.run(f"COPY ({query}) TO {sql.literal(str(copy))}")
        return copy


class QueryColumn:
    """A column of a query's source. `stored_as` is DuckDB's type, if every file has the same."""

    def __init__(self, source: QueryInput, name: str, alias: str, stored_as: str) -> None:
        self.source, self.name, self.alias, self.stored_as = source, name, alias, stored_as
        self.is_untyped = family(stored_as) == TEXT
        self.use = Use(marks={"column", "untyped"})
        if not self.is_untyped:
            self.use = Use(prefers=family(stored_as), marks={"column"})
        self.use.lineage = frozenset([ColumnLineage(self.use)])
        self.type: ValueType | None = None  # once it is read; None where it keeps DuckDB's

    @property
    def spelling(self) -> str:
        """Its name as it must be typed in the query."""
        return query_spelling(self.name)

    @property
    def is_text(self) -> bool:
        """Whether it is read as text or as a key."""
        return self.type in (TEXT, KEY)

    def fields(self, label: str) -> list[Field]:
        """Settle its type, and say how to read it."""
        name, alias = self.name, self.alias
        self.type = self._type_by_use(label) if self.is_untyped else self._stored_type()
        is_tested = self.is_text and "tested" in self.use.fates
        in_doubt = markers.refused(self.use.tested_for) if is_tested else ()
        fields = [Field(name, self.type or TEXT, alias, name, in_query=True, markers=in_doubt)]
        if self.type == SEQUENCE:
            fields.append(Field(name, NUMBER, f"{alias}_number", name, lenient=True))
        return fields

    def value(self, columns: Sequence["QueryColumn"]) -> str:
        """SQL for its values, given all the columns that the query reads."""
        time = self.alias
        if self.type == SEQUENCE:
            twins = [c for c in columns if c.type == SEQUENCE and c.use.root is self.use.root]
            # A column with no cell, as under a bare header, goes with what it is compared with.
            if not any(twin.holds_times() for twin in twins):
                return self.alias
            time = f"make_timestamp(({self.alias} * 1e6)::BIGINT)"
        elif self.type is None or self.type.name != "timestamp":
            return self.alias if self.type else f"{self.alias}::{self.stored_as}"
        return f"make_timestamptz(epoch_us({time}))"

    def first(self, condition: str, more_columns: str = "") -> tuple[str, str] | None:
        """The place and the text of the first cell for which this holds."""
        [(entry, cell)] = self.source.database.rows(
            f"""SELECT min(entry), arg_min({self.alias}::VARCHAR, entry)
            FROM (SELECT *{more_columns} FROM {self.source.table})
            WHERE {self.alias} IS NOT NULL AND ({condition})"""
        )
        return (f"{self.source.rows.place(entry)}, column `{self.name}`", cell) if entry else None

    def by_file(self, reading: Callable[[Part], str]) -> str:
        """SQL that reads each row in the notation of the file that it is from."""
        parts = self.source.parts
        readings = map(reading, parts.values())
        ends = accumulate(self.source.rows.counts[origin] for origin in parts)
        runs = groupby(zip(readings, ends, strict=True), key=lambda pair: pair[0])
        return sql.case((f"entry <= {list(run)[-1][1]}", value) for value, run in runs)

    def holds_times(self) -> bool:
        """A column that is only sorted may hold numbers or times, but not both."""
        number, time = (self.first(f"{self.alias}_number IS {x}") for x in ("NOT NULL", "NULL"))
        if number and time:
            at = [place.removesuffix(f", column `{self.name}`") for place, _ in (number, time)]
            raise DataError(f"`{self.name}` is a number at {at[0]}, but a date at {at[1]}")
        return bool(time)

    def _stored_type(self) -> ValueType | None:
        use = self.use.root
        meets_text = "untyped" in use.marks and use.is_identity and not use.is_computed
        if family(self.stored_as) == NUMBER and meets_text:
            return KEY  # the integer 42 meets the text 42, and not 0042
        is_timestamp = family(self.stored_as) == TIMESTAMP and "TIMESTAMP" in self.stored_as
        return TIMESTAMP if is_timestamp else _AS_READ.get(self.stored_as)

    def _type_by_use(self, label: str) -> ValueType:
        use = self.use.root
        if not use.is_computed:
            if use.is_identity or use.marks & {"text", "cast from text"}:
                return KEY if use.is_identity else TEXT
            is_time = use.equals_a_time and not use.is_seen_as_text
            return use.prefers or (TIMESTAMP if is_time else TEXT)
        if "key" in use.marks or (use.is_identity and not use.needs):
            message = f"{label}: `{self.name}` is a key, so it is text, but is sorted or computed"
            hint = f"say there what you mean: `{self.spelling}::text`, `::bigint` or `::date`"
            raise DataError(message, hint)
        if use.prefers and use.needs in (None, family(use.prefers.sql)):
            return use.prefers  # which may have a date format
        return use.needs or (TIMESTAMP if "like a date" in use.marks else SEQUENCE)
