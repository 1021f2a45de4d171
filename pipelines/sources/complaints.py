"""Says why a cell is not a value of its column's type, and what would settle it."""

import re
from collections.abc import Sequence

from dsl.spelling import spell_value
from threeway_core.values import ValueType

_LONGEST_QUOTE = 60


def complaint(
    cell: str | None, wanted: ValueType, column: str, in_query: bool = False
) -> tuple[str, str | None]:
    """The cause and a hint. `cell` is None where it is empty."""
    if cell is None:
        cause = "the key is empty" if wanted.name == "key" else "`latest by` needs a value here"
        return cause, None
    shown = repr(cell if len(cell) <= _LONGEST_QUOTE else cell[:_LONGEST_QUOTE] + "…")
    nulls = f"`nulls: [{spell_value(cell[:20])}]`"
    marks = f"correct it, or use another column; only if it means no value, give the source {nulls}"
    match wanted.name:
        case "key":
            return f"{shown} is too large to be exact as a float", "keep keys as text or integers"
        case "number" if re.fullmatch(r"[+-]?\d[\d., ]*", cell) and re.search("[.,]", cell):
            hint = 'give the source its decimal mark: `decimal: ","` or `decimal: "."`'
            return f"{shown} is not clearly a number: its separator is ambiguous", hint
        case "number" if re.search(r"\d", cell):
            hint = "write it plainly, as in -1250.5; a column of codes cannot be used as a number"
            return f"{shown} is not a number", hint
        case "number":
            return f"{shown} is not a number", marks
        case "boolean":
            return f"{shown} is not true/false, yes/no or 1/0", marks
        case "ordered":
            return f"{shown} is not one of {', '.join(map(spell_value, wanted.levels))}", marks
    return _not_a_time(cell, shown, wanted, column, in_query, marks)


def _not_a_time(
    cell: str, shown: str, wanted: ValueType, column: str, in_query: bool, marks: str
) -> tuple[str, str]:
    if wanted.format:
        return f"{shown} is not a date like {spell_value(wanted.format)}", marks
    kind = "timestamp" if ":" in cell else "date"
    declare = f'declare its format, as in `column {column}: {kind}("%d/%m/%Y")` or "%m/%d/%Y"'
    if in_query:
        declare = f"give its format in the query, as in `strptime({column}, '%d/%m/%Y')`"
    if re.match(r"\d\d?[-/.]\d\d?[-/.]\d\d", cell):
        return f"{shown} is ambiguous: the day or the month may come first", declare
    if re.search(r":\d\d[\d.]* ?(?![AP]M$)[A-Z][\w/+:-]+$", cell):
        return f"{shown} names a time zone", "write Z, UTC or an offset such as +02:00"
    what = "a number or a date" if wanted.name == "sequence" else "a date"
    if in_query and wanted.name == "sequence":
        return f"{shown} is not {what}", f"to sort it as text, write `{column}::text`"
    if re.search(r"\d", cell):
        return f"{shown} is not {what}", f"if it is a date, {declare}; if not, use another column"
    return f"{shown} is not {what}", marks


def miscased(cell: str, spellings: Sequence[str], column: str) -> tuple[str, str]:
    meant = next((one for one in spellings if one.lower() == cell.lower()), spellings[0])
    return (
        f"{cell!r} differs from the spec's {spell_value(meant)} only in letter case",
        f"if they mean the same, compare `lower({column})`; if not, add `column {column}: text`",
    )
