"""The one place where values and names become SQL text.

Values are written as literals, not bound as parameters: the plan stays one readable text, and
DuckDB imports pandas (0.3 s) the first time that it binds a parameter.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, timedelta

from threeway_core.values import Months

Scalar = None | bool | int | float | str | date | datetime | timedelta | Months

_LONGEST_PLAIN_LIST = 200
_JSON_TYPES = {bool: "BOOLEAN", int: "INTEGER", float: "DOUBLE", str: "VARCHAR"}


def identifier(name: str) -> str:
    """A name, quoted for SQL."""
    return '"' + name.replace('"', '""') + '"'


def literal(value: Scalar | Sequence[Scalar]) -> str:
    """SQL for a value or a list of values, which is safe as the operand of any operator."""
    match value:
        case None:
            return "NULL"
        case bool():
            return "true" if value else "false"
        case int():
            return f"({value})" if value < 0 else str(value)
        case float():
            return _double(value)
        case str():
            return _text(value)
        case datetime():
            return f"TIMESTAMP '{value.isoformat(sep=' ')}'"
        case date():
            return f"DATE '{value.isoformat()}'"
        case timedelta():
            return f"to_microseconds({value // timedelta(microseconds=1)})"
        case Months():
            return f"to_months({value.count})"
        case _:
            return f"[{', '.join(map(literal, value))}]"


def array(values: Sequence[Scalar]) -> str:
    """SQL for a list of values of one type. A long one is JSON, which DuckDB parses much faster."""
    kind = next((type(value) for value in values if value is not None), str)
    if len(values) <= _LONGEST_PLAIN_LIST or kind not in _JSON_TYPES:
        return literal(values)
    return f"({_text(json.dumps(values, ensure_ascii=False))}::JSON::{_JSON_TYPES[kind]}[])"


def lookup(values: Sequence[Scalar], place: str) -> str:
    """SQL for the one of `values` at a place, counted from 1; null past their end."""
    return f"{array(values)}[{place}]"


def is_flagged(flags: Sequence[bool], place: str) -> str:
    """As `lookup`, at a place that `flags` has or null. A shift takes a third of the time."""
    if len(flags) > 62:
        return lookup(flags, place)
    bits = sum(flag << bit for bit, flag in enumerate(flags, 1))
    return f"({bits}::BIGINT >> ({place}) & 1 = 1)"


def _double(value: float) -> str:
    # Without an exponent, DuckDB reads 0.1 as a DECIMAL.
    digits = repr(float(value))
    digits = digits if "e" in digits else f"{digits}e0"
    return f"({digits})" if digits.startswith("-") else digits


def _text(value: str) -> str:
    quoted = "'" + value.replace("'", "''") + "'"
    return "(" + quoted.replace("\0", "' || chr(0) || '") + ")" if "\0" in value else quoted


def fixed_text(value: str) -> str | None:
    """The text that some SQL stands for, if it is one plain literal."""
    is_literal = value[0] == value[-1] == "'" and "'" not in value[1:-1].replace("''", "")
    return value[1:-1].replace("''", "'") if is_literal else None


def is_null(value: str) -> bool:
    """Whether some SQL is a literal null, either bare or of text."""
    return value in ("NULL", "NULL::VARCHAR")


def is_months(value: str) -> bool:
    """Whether some SQL is a literal of calendar months."""
    return value.startswith("to_months(")


def case(branches: Iterable[tuple[str, str]], otherwise: str = "NULL") -> str:
    """One flat CASE: the value of the first true condition."""
    whens = [f"WHEN {condition} THEN {value}" for condition, value in branches]
    if not whens:
        return otherwise
    ending = [] if otherwise == "NULL" else [f"ELSE {otherwise}"]
    separator = " " if sum(map(len, whens)) < 80 else "\n      "
    return "CASE " + separator.join(whens + ending) + " END"


def any_of(conditions: Iterable[str]) -> str:
    """The conditions joined by OR, without repeats; `false` if there are none."""
    return _joined(" OR ", conditions, "false")


def all_of(conditions: Iterable[str]) -> str:
    """The conditions joined by AND, without repeats; `true` if there are none."""
    return _joined(" AND ", conditions, "true")


def _joined(operator: str, conditions: Iterable[str], neutral: str) -> str:
    parts = [part for part in dict.fromkeys(conditions) if part != neutral]
    return f"({operator.join(parts)})" if parts else neutral


def listed(texts: Iterable[str]) -> str:
    """SQL for the texts that are not null, joined by commas; null where there is none."""
    parts = list(texts)
    if len(parts) <= 1:
        return parts[0] if parts else "NULL::VARCHAR"
    return f"nullif(concat_ws(', ', {', '.join(parts)}), '')"


def select_list(columns: Mapping[str, str], separator: str = ", ") -> str:
    """The `value AS "name"` list of a SELECT, from SQL by column name."""
    return separator.join(f"{value} AS {identifier(name)}" for name, value in columns.items())


def json_rows(rows_json: str, types: Sequence[str]) -> str:
    """A relation with columns c0, c1, …, from a JSON array of rows.

    However many rows there are, DuckDB parses one literal, which keeps large models cheap.
    """
    columns = {f"c{index}": f"(cells ->> {index})::{kind}" for index, kind in enumerate(types)}
    return f"(SELECT {select_list(columns)} FROM unnest({literal(rows_json)}::JSON[]) t(cells))"
