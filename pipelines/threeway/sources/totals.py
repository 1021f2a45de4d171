"""Finds the rows of totals in a spreadsheet, which must not be taken for items."""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from threeway.sources.parts import Part
from threeway.sources.typed_part import Field
from threeway_core import sql
from threeway_core.errors import DataError
from threeway_core.sql.database import Database
from threeway_core.values import KEY, NUMBER

_WORD = (
    r"(grand |sub[ -]?|sous-)?total[se]?|(zwischen|gesamt)?summe|gesamt(ergebnis)?|[合总總小][计計]"
)
_ALONE = re.compile(rf"\W*({_WORD}|sum)\W*", re.I)
_SPELT_OUT = re.compile(r"(grand |sub[ -]?)totals?\b.*|totals?( for | ?[:(] ?| [–-] ).+", re.I)
_AFTER_A_NAME = re.compile(
    rf".+\s({_WORD}):?|.+[合总總小][计計]", re.I
)  # South Total, Colgate Total
_BEFORE_A_NAME = re.compile(rf"({_WORD})\s.+", re.I)  # Total South, Total Energies
# Each of those has one of these, and looking for them is far cheaper than a pattern.
_STEMS = ("otal", "OTAL", "um", "UM", "esamt", "ESAMT", "计", "計")
_FEWEST_SUMMED = 3  # one or two rows may add up to the next by chance

PartRange = tuple[Part, int, int]  # a part, the entry before its first, and its last


@dataclass(frozen=True)
class _Suspect:
    entry: int
    label: str
    summed: int  # how many rows above it add up to its numbers; 0 if they do not


def refuse_totals(
    database: Database,
    table: str,
    fields: Sequence[Field],
    spans: Sequence[PartRange],
    place: Callable[[int], str],
) -> None:
    """Stop at a row that looks like a total of others.

    `table` has the typed rows, and `place` says where an entry came from.
    """
    keys = [field.sql for field in fields if field.type == KEY]
    if not (keys and any(_may_have_totals(part) for part, _, _ in spans)):
        return
    amounts = [field.sql for field in fields if field.type == NUMBER and not field.is_moment]
    ends, by_span = [end for _, _, end in spans], dict[int, list[_Suspect]]()
    for key in keys:
        for suspect in _suspects(database, table, key, amounts, ends):
            by_span.setdefault(bisect_left(ends, suspect.entry), []).append(suspect)
    for index, suspects in sorted(by_span.items()):
        part, _, end = spans[index]
        summing = sum(suspect.summed > 0 for suspect in suspects)
        for suspect in suspects if _may_have_totals(part) else ():
            if _is_total(suspect, part, suspect.entry == end, summing, bool(amounts)):
                message = f"{place(suspect.entry)}: this looks like a row of totals"
                raise DataError(message, _hint(part, suspect.entry == end))


def _may_have_totals(part: Part) -> bool:
    return part.is_by_hand and part.footer_rows != 0


def _is_total(row: _Suspect, part: Part, is_last: bool, summing: int, has_amounts: bool) -> bool:
    """A label that could be a real name needs the evidence of its place or of its numbers."""
    if _SPELT_OUT.fullmatch(row.label):
        return True
    if _ALONE.fullmatch(row.label):
        is_a_name = row.label.lower() == "sum" or (part.footer_rows and row.label.isalpha())
        return is_last or row.summed > 0 or not is_a_name
    if _AFTER_A_NAME.fullmatch(row.label):
        return is_last or row.summed > 0 or not (has_amounts or part.footer_rows)
    is_clear = row.summed >= _FEWEST_SUMMED or (row.summed > 0 and summing > 1)
    return is_clear and bool(_BEFORE_A_NAME.fullmatch(row.label))


def _suspects(
    database: Database, table: str, key: str, amounts: Sequence[str], ends: Sequence[int]
) -> list[_Suspect]:
    has_stem = sql.any_of(f"contains({key}, '{stem}')" for stem in _STEMS)
    has_word = sql.literal(rf"(?i)(^|[^\pL\pN_])({_WORD}|sum)($|[^\pL\pN_])|[计計]$")
    is_suspect = sql.case([(has_stem, f"regexp_matches({key}, {has_word})")], "false")
    if not database.rows(f"FROM {table} WHERE {is_suspect} LIMIT 1"):
        return []
    # A group starts with each file and after each suspect, so a suspect is the last of its group.
    starts = f"""SELECT unnest({sql.literal([0, *ends])})::BIGINT AS start
        UNION SELECT entry FROM {table} WHERE {is_suspect}"""
    adds_up = sql.any_of(
        f"({a} != 0 AND abs(sum({a}) OVER grouped - 2 * {a}) < 0.005)" for a in amounts
    )
    found = database.rows(
        f"""SELECT entry, {key}, CASE WHEN {adds_up} THEN count(*) OVER grouped - 1 ELSE 0 END
        FROM {table} ASOF JOIN ({starts}) ON entry > start
        WINDOW grouped AS (PARTITION BY start)
        QUALIFY {is_suspect} ORDER BY entry"""
    )
    return [_Suspect(*row) for row in found]


def _hint(part: Part, is_last: bool) -> str:
    way_out = f"leave it out with `footer_rows: {(part.footer_rows or 0) + 1}`"
    way_out = way_out if is_last else "remove such rows from the file"
    return way_out if part.footer_rows else f"{way_out}, or keep it with `footer_rows: 0`"
