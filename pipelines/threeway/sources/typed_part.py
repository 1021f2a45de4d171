"""The SQL that reads some fields from one part, and says which of its cells are wrong."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from threeway.sources.casts import cells, markers, numbers
from threeway.sources.casts.moments import MOMENT_SQL, moment
from threeway.sources.parts import Heading, Part
from threeway_core import sql
from threeway_core.errors import DataError
from threeway_core.values import KEY, LIST, ValueType, fold
from threeway_dsl.formatting.unparse import unparse_name

_WATCHED = ":watched"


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
    is_strict: bool = False  # only an empty cell means no value: NaN, NA or #REF! is wrong
    in_query: bool = False  # it is typed by a query's SQL, not by the spec
    spellings: tuple[str, ...] = ()  # a cell that is one of these in another letter case is wrong
    is_moment: bool = False  # it only orders rows, so numbers and times go on one scale
    markers: tuple[str, ...] = ()  # for a text that decides: those of NA, NULL, … that are in doubt

    @property
    def sql(self) -> str:
        """Its alias, quoted for SQL."""
        return sql.identifier(self.alias)

    @property
    def sql_type(self) -> str:
        """The DuckDB type of its values."""
        return MOMENT_SQL if self.is_moment else self.type.sql

    @property
    def spelling(self) -> str:
        """Its name as it must be typed in a spec, or in a query."""
        if self.in_query:
            return query_spelling(self.name)
        return self.label.removesuffix(self.name) + unparse_name(self.name)

    @property
    def is_watched(self) -> bool:
        """Whether only the monitor or a challenger reads it, so that it must not affect a run."""
        return self.alias.endswith(_WATCHED)

    def as_watched(self) -> "Field":
        """A copy that nothing can be wrong with.

        It has a name of its own, so that no decision takes its unreadable cells for empty ones.
        """
        alias = self.alias.removesuffix(_WATCHED) + _WATCHED
        return replace(self, alias=alias, optional=True, lenient=True, markers=())

    def stored_as(self, aliases: Collection[str]) -> str | None:
        """Which of a table's columns holds it, if any. A watched one may have decided then."""
        names = self.alias, self.alias.removesuffix(_WATCHED)
        return next((name for name in names if name in aliases), None)

    def finished(self, value: str, kind: str = "VARCHAR") -> str:
        """SQL for a value, converted from the DuckDB type `kind`, as it is stored."""
        is_finished = self.is_moment or kind.endswith(("INT", "INTEGER"))
        return value if is_finished else cells.finished(value, self.type)

    def heading(self, part: Part) -> Heading:
        """Its column in a part. An optional one that is not there is empty."""
        empty = Heading.empty(self.name)
        if self.is_watched:
            with suppress(DataError):
                return part.heading(self.name)
            return empty
        if self.optional and not part.has(self.name):
            return empty
        return part.heading(self.name)


@dataclass(frozen=True)
class TypedPart:
    """Queries over a part. Within them, a field's cell is `rawN` and its value is `valueN`."""

    part: Part
    fields: Sequence[Field]
    nulls: Sequence[str] | None
    date_orders: Mapping[str, str]
    has_integer_key: bool = False  # the first field, which then stays a BIGINT

    def rows(self, entry: str = "") -> str:
        """A query for `entry` if there is SQL for it, `invalid`, and each field."""
        values = {
            field.alias: field.finished(f"value{place}", field.heading(self.part).type)
            for place, field in enumerate(self.fields)
        }
        invalid = {
            place: sql.case(
                [(self._is_read(place), "NULL"), (self._is_meant(place), sql.literal(f.label))]
            )
            for place, f in enumerate(self.fields)
            if self._may_fail(place) and not f.lenient
        }
        labels = sql.listed(invalid.values())
        if len(invalid) > 1:  # joining no labels would still make a text for each row
            labels = sql.case([(sql.all_of(map(self._is_read, invalid)), "NULL")], labels)
        return (
            f"SELECT {'entry,' if entry else ''} {labels} AS invalid,"
            f" {sql.select_list(values)} FROM ({self._values(entry)})"
        )

    def verdict(self, field: Field, row: int) -> str:
        """A query for one cell's text, null if it means no value, and whether it is wrong."""
        place = self.fields.index(field)
        is_meant = self._is_meant(place)
        is_wrong = f"NOT {self._is_read(place)} AND ({is_meant} OR {sql.literal(field.required)})"
        cell = sql.case([(is_meant, self._text(place))])
        return f"SELECT {cell}, {is_wrong} FROM ({self._values()}) LIMIT 1 OFFSET {row - 1}"

    def texts(self, fields: Sequence[Field]) -> str:
        """A relation of the cells of some fields as text: `text0`, `text1`, …"""
        texts = {f"text{n}": self._text(self.fields.index(f)) for n, f in enumerate(fields)}
        return f"(SELECT {sql.select_list(texts)} FROM ({self._raws()}))"

    def _raws(self, first: str = "") -> str:
        raws = {}
        for place, field in enumerate(self.fields):
            heading = field.heading(self.part)
            cell = heading.readings.get(field.type.name, heading.sql)
            if field.is_strict and heading.errors:
                cell = f"coalesce({heading.errors}, {cell})"
            raws[f"raw{place}"] = cells.raw_cell(cell, heading.type, self.nulls)
        return f"SELECT {first} {sql.select_list(raws)} FROM {self.part.relation}"

    def _values(self, first: str = "") -> str:
        values, checked = {}, {}
        for place, field in enumerate(self.fields):
            read = f"read{place}"
            values[read] = self._converted(place)
            null_causes = [(doubt, "NULL") for doubt in self._doubts(place)]
            clear = cells.spelt_clearly(read, field.type, field.spellings)
            checked[f"value{place}"] = sql.case(null_causes, clear)
        converted = f"SELECT *, {sql.select_list(values)} FROM ({self._raws(first)})"
        return f"SELECT *, {sql.select_list(checked)} FROM ({converted})"

    def _converted(self, place: int) -> str:
        if self.has_integer_key and place == 0:
            return "raw0::BIGINT"
        field = self.fields[place]
        part = replace(
            self.part,
            date_order=self.date_orders.get(fold(field.name)),
            is_plain=self.part.is_plain and not field.lenient,
        )
        convert = moment if field.is_moment else cells.converted
        value = convert(f"raw{place}", field.heading(part).type, field.type, part)
        is_text = field.heading(part).type == "VARCHAR"
        if not (field.is_moment and is_text) or field.type.is_time:
            return value
        raw = f"raw{place}"  # a moment has room for a whole number that a float has not
        is_long = rf"strlen({raw}) > 15 AND {raw}[5] != '-' AND regexp_full_match({raw}, ' *\d+ *')"
        return sql.case([(is_long, f"TRY_CAST({raw} AS {MOMENT_SQL})")], value)

    def _doubts(self, place: int) -> list[str]:
        """The conditions under which a value that could be read is not what it seems."""
        field, text = self.fields[place], f"read{place}"
        heading, null_causes = field.heading(self.part), []
        if field.sql_type == "DOUBLE":
            may_be_long = heading.type == "VARCHAR" or numbers.may_lose_digits(heading.type)
            return [numbers.is_inexact(f"read{place}", self._text(place))] if may_be_long else []
        if heading.type != "VARCHAR":
            return []
        if field.is_strict and field.sql_type == "VARCHAR":
            null_causes.append(markers.is_one_of(text, markers.FAILURES))
        in_doubt = field.markers or (
            markers.IN_TEXT if field.required and field.type == KEY else ()
        )
        if in_doubt and self.part.is_by_hand and self.nulls is None:
            null_causes.append(markers.is_one_of(text, in_doubt))
        if field.type == KEY or (field.markers and self.part.is_by_hand):
            null_causes.append(cells.is_rounded(text))
        if field.markers and field.type != KEY and heading.is_binary:
            null_causes.append(rf"regexp_matches({text}, '\\x[89A-F][0-9A-F]')")
        return null_causes

    def _may_fail(self, place: int) -> bool:
        field = self.fields[place]
        kind = field.heading(self.part).type
        has_checks = field.is_strict or field.spellings or self._doubts(place)
        return bool(has_checks) or cells.may_fail(kind, field.type)

    def _is_read(self, place: int) -> str:
        if self.fields[place].sql_type == "DOUBLE":
            return f"(isfinite(value{place}) IS TRUE)"
        return f"(value{place} IS NOT NULL)"

    def _is_meant(self, place: int) -> str:
        """Whether the cell holds something, other than a marker for no value."""
        field, text = self.fields[place], self._text(place)
        if field.is_strict:
            return f"({text} IS NOT NULL)"
        return f"({text} IS NOT NULL AND NOT {markers.is_missing(text, field.type)})"

    def _text(self, place: int) -> str:
        field = self.fields[place]
        cell, kind = f"raw{place}", field.heading(self.part).type
        if field.type == LIST and kind.endswith("]"):
            return f"to_json({cell})::VARCHAR"
        if field.is_strict and kind in ("DOUBLE", "FLOAT"):  # so that NaN is not taken for empty
            return f"coalesce({cells.as_text(cell, kind)}, {cell}::VARCHAR)"
        return cells.as_text(cell, kind)


def query_spelling(name: str) -> str:
    """A column's name as it must be typed in a query: quoted only if it needs to be."""
    return name if name.isidentifier() else sql.identifier(name)
