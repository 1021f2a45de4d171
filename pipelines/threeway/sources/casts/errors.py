"""Says why a cell is not a value of its column's type, and what would settle it."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress

from threeway_core.values import ValueType
from threeway_dsl.formatting.unparse import unparse_value

_LONGEST_QUOTE = 60
_FORMS = {
    "boolean": "true/false, yes/no or 1/0",
    "duration": "a duration, such as 3 days or 01:30:00",
    "months": "whole months, such as 6 months or 2 years",
}
_UNCLEAR_MARK = r"^(\W*|[A-Z]{3} ?)\d[\d ]*[.,][\d., ]*(\W*|[A-Z]{3})$"


def complaint(
    cell: str | None,
    wanted: ValueType,
    column: str,
    in_query: bool = False,
    formats: Sequence[str] = (),
) -> tuple[str, str | None]:
    """The cause and a hint for a cell that is not of the wanted type.

    `cell` is None where it is empty, and `formats` would read it.
    """
    if cell is None:
        cause = "the key is empty" if wanted.name == "key" else "`latest by` needs a value here"
        return cause, None
    shown = _quoted(cell)
    nulls = f"`nulls: [{unparse_value(cell)}]`" if len(cell) <= _LONGEST_QUOTE else "`nulls`"
    marks = f"correct it, or use another column; only if it means no value, give the source {nulls}"
    if formats:
        return _needs_format(shown, column, in_query, formats)
    match wanted.name:
        case "number" | "sequence" if re.fullmatch(r"\D*\d{16}.*", re.sub("[., ']", "", cell)):
            hint = f"if it is a code, compare it as text, in quotes, with `column {column}: text`"
            if in_query:
                hint = f"if it is a code, write `{column}::hugeint`, or compare it with a text"
            return f"{shown} has too many digits to be exact as a number", hint
        case "number" if re.search(_UNCLEAR_MARK, cell):
            hint = 'give the source its decimal mark: `decimal: ","` or `decimal: "."`'
            return f"{shown} is not clearly a number: its separator is ambiguous", hint
        case "number" if re.search(r"\d", cell):
            hint = "write it plainly, as in -1250.5; a column of codes cannot be used as a number"
            return f"{shown} is not a number", hint
        case "number":
            return f"{shown} is not a number", marks
        case "boolean" | "duration" | "months":
            return f"{shown} is not {_FORMS[wanted.name]}", marks
        case "list":
            return _not_a_clear_list(cell, column, marks)
        case "ordered":
            return f"{shown} is not one of {', '.join(map(unparse_value, wanted.levels))}", marks
    return _not_a_time(cell, wanted, column, in_query, marks)


def _not_a_clear_list(cell: str, column: str, marks: str) -> tuple[str, str]:
    with suppress(ValueError, RecursionError):
        if isinstance(json.loads(cell), list):
            return (
                f"{_quoted(cell)} has an element that the spec spells in another case or way",
                f"spell the two alike; if they are not the same, add `column {column}: list`",
            )
    return f'{_quoted(cell)} is not a list, such as ["a", "b"]', marks


def may_be_missing(cell: str, markers: Sequence[str], is_key: bool) -> tuple[str, str]:
    """The cause and a hint for a text, such as NA, that may mean "no value".

    `markers` are all that the source has, since any `nulls` makes text of those it omits.
    """
    nulls = f"give the source `nulls: [{', '.join(map(unparse_value, markers))}]`"
    hint = f"if so, {'give the row its key' if is_key else nulls}; if it is text, `nulls: []`"
    return f"{_quoted(cell)} may mean that there is no value", hint


def in_doubt(cell: str) -> tuple[str, str]:
    """The cause and a hint for a key or a text that has lost digits or bytes."""
    shown = _quoted(cell)
    if "\\x" in cell:
        return f"{shown} has bytes that are not UTF-8", "save the column as text"
    return (
        f"{shown} is too large to be exact: a spreadsheet or a float has rounded it",
        "export the column again, as text",
    )


def _needs_format(
    shown: str, column: str, in_query: bool, formats: Sequence[str]
) -> tuple[str, str]:
    if in_query:
        ways = [f"`strptime({column}, '{one}')`" for one in formats]
    else:
        kind = "timestamp" if ":" in formats[0] else "date"
        dates = (re.sub(" %[HI].*", "", one) for one in formats)  # each may have a time after it
        ways = [f'`column {column}: {kind}("{date}")`' for date in dates]
    doubt = "the day or the month may come first" if formats[1:] else "its format is not declared"
    return f"{shown} is ambiguous: {doubt}", f"give its format: {' or '.join(ways)}"


def _not_a_time(
    cell: str, wanted: ValueType, column: str, in_query: bool, marks: str
) -> tuple[str, str]:
    shown = _quoted(cell)
    if wanted.format:
        return f"{shown} is not a date like {unparse_value(wanted.format)}", marks
    if re.search(r":\d\d[\d.]* ?(?![AP]M$)[A-Z][\w/+:-]+$", cell):
        return f"{shown} names a time zone", "write Z, UTC or an offset such as +02:00"
    what = "a number or a date" if wanted.name == "sequence" else "a date"
    if in_query and wanted.name == "sequence":
        return f"{shown} is not {what}", f"to sort it as text, write `{column}::text`"
    if re.fullmatch(r"\d{5}(\.\d+)?", cell):
        hint = "if it is a spreadsheet's count of days, format the column as dates and save it"
        return f"{shown} is not {what}", hint
    if re.search(r"\d", cell):
        way = f"strptime({column}, 'FORMAT')" if in_query else f'column {column}: date("FORMAT")'
        return f"{shown} is not {what}", f"correct it; if it is a date, give its format: `{way}`"
    return f"{shown} is not {what}", marks


def _quoted(cell: str) -> str:
    shown = cell if len(cell) <= _LONGEST_QUOTE else cell[:_LONGEST_QUOTE] + "…"
    return f"'{shown}'" if "\\" in shown and shown.isprintable() else repr(shown)


def miscased(cell: str, spellings: Sequence[str], column: str) -> tuple[str, str]:
    """The cause and a hint for a cell that is nearly one of the spec's `spellings`."""
    meant = next((one for one in spellings if one.lower() == cell.lower()), None)
    if meant is None and re.fullmatch(r"-?\d+(\.0+)?", cell):
        return (
            f"{cell!r} is a number that the spec spells another way and compares as text",
            f"compare `{column}` with a number, without quotes; or add `column {column}: text`",
        )
    if meant is None:
        return (
            f"{cell!r} differs from a text in the spec only in its kind of space, quote or dash",
            f"spell the two alike; if they are not the same, add `column {column}: text`",
        )
    return (
        f"{cell!r} differs from the spec's {unparse_value(meant)} only in letter case",
        f"if they mean the same, compare `lower({column})`; if not, add `column {column}: text`",
    )
