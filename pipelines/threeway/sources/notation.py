"""What only a whole column shows: its currency, and whether its days come before its months."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import duckdb

from threeway.sources.casts import numbers, times
from threeway.sources.formats.files import unreadable
from threeway.sources.typed_part import Field, TypedPart
from threeway_core import sql
from threeway_core.errors import DataError
from threeway_core.sql.database import Database
from threeway_core.values import NUMBER, fold

_FORMATS = (
    *("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%y/%m/%d", "%Y/%m/%d"),
    *("%d/%b/%Y", "%d/%b/%y", "%d/%B/%Y", "%b/%d/%Y", "%B/%d/%Y"),
)


@dataclass(frozen=True)
class _Sighting:
    """A currency or an order of day and month, and the first part whose column shows it."""

    sign: str
    part: TypedPart
    field: Field

    def cell(self, database: Database) -> str:
        texts = self.part.texts([self.field])
        [(row, text)] = database.rows(
            f"""FROM (SELECT row_number() OVER (), text0 FROM {texts})
            WHERE {_sign("text0", self.field, self.part)} = {sql.literal(self.sign)}
            ORDER BY 1 LIMIT 1"""
        )
        return f"{self.part.part.place(row)}, column `{self.field.name}`: {text!r}"


def may_matter(field: Field) -> bool:
    """Whether the field is a number, or a time whose format is not declared."""
    is_open_time = field.type.name == "sequence" or (field.type.is_time and not field.type.format)
    return not field.lenient and (field.type == NUMBER or is_open_time)


def settle(
    database: Database, parts: Sequence[TypedPart], fields: Sequence[Field], orders: dict[str, str]
) -> None:
    """Stop at a column that has two currencies or two orders. Add a new order to `orders`."""
    seen: dict[Field, dict[str, _Sighting]] = {field: {} for field in fields if may_matter(field)}
    for part in parts:
        written = [field for field in seen if field.heading(part.part).type == "VARCHAR"]
        for field, signs in zip(written, _signs(database, part, written), strict=True):
            for sign in sorted(filter(None, signs or ())):
                seen[field].setdefault(sign, _Sighting(sign, part, field))
    for field, sightings in seen.items():
        first, second, *_ = *sightings.values(), None, None
        if first and second:
            raise _clash(database, first, second)
        if first and field.type != NUMBER:
            known = orders.setdefault(fold(field.name), first.sign)
            if known != first.sign:
                cause = f"has the {first.sign}, but earlier files had the {known}"
                raise DataError(f"{first.cell(database)} {cause}", _how_to_declare(first))


def fitting_formats(
    database: Database, part: TypedPart, field: Field, cell: str | None
) -> list[str]:
    """Of the usual formats that read this cell, those that read most of its column."""
    if cell is None or field.type == NUMBER or not may_matter(field):
        return []
    shape = re.match(r"[^-/. ]*([-/. ])|\w{8,9}$", cell)
    dates = [one.replace("/", shape[1] or "") for one in _FORMATS] if shape else []
    fits = {d: d + clock for d in dates for clock in times.CLOCKS if _reads(d + clock, cell)}
    if not fits:
        return []
    counts = ", ".join(f"count({times.by_format('text0', [date])})" for date in fits)
    query = f"SELECT bool_or(contains(text0, ':')), {counts} FROM {part.texts([field])}"
    [(has_clocks, *read)] = database.rows(query)
    best = [full for full, count in zip(fits.values(), read, strict=True) if count == max(read) > 0]
    needs_clock = has_clocks and ":" not in cell and not field.in_query
    return [one + " %H:%M" if needs_clock else one for one in best]


def _reads(pattern: str, cell: str) -> bool:
    with suppress(ValueError):
        return bool(datetime.strptime(cell, pattern))
    return False


def _signs(database: Database, part: TypedPart, fields: Sequence[Field]) -> Sequence[list[str]]:
    if not fields:
        return []
    signs = (_sign(f"text{n}", field, part) for n, field in enumerate(fields))
    lists = ", ".join(f"list(DISTINCT {sign})" for sign in signs)
    try:
        return database.rows(f"SELECT {lists} FROM {part.texts(fields)}")[0]
    except duckdb.Error as error:
        raise unreadable(part.part.label, error) from None


def _sign(text: str, field: Field, part: TypedPart) -> str:
    if field.type != NUMBER:
        return times.order_of(text)
    is_money = f"regexp_matches({text}, {sql.literal(numbers.CURRENCY)})"
    is_number = f"{numbers.from_text(text, text, part.part)} IS NOT NULL"
    return sql.case([(is_money, sql.case([(is_number, numbers.currency_of(text))]))])


def _clash(database: Database, first: _Sighting, second: _Sighting) -> DataError:
    one, other = first.cell(database), second.cell(database)
    if first.field.type == NUMBER:
        message = f"one column has two currencies: {one}, and {other}"
        return DataError(message, "convert the amounts, or give the currency a column of its own")
    message = f"{one} has the {first.sign}, but {other} has the {second.sign}"
    return DataError(message, "write all its dates in one order, or as 2026-04-03")


def _how_to_declare(sighting: _Sighting) -> str:
    field = sighting.field
    pattern = "%d/%m/%Y" if sighting.sign == times.DAY_FIRST else "%m/%d/%Y"
    way = f'column {field.spelling}: timestamp("{pattern}")'
    if field.in_query:
        way = f"strptime({field.spelling}, '{pattern}')"
    return f"correct the file; if the source has changed for good, give its format: `{way}`"
