"""SQL that turns a source's cell into a value of the spec's type, or into null if it is not one."""

import re
from collections.abc import Callable, Sequence
from math import isqrt

from threeway.sources.casts import numbers, times
from threeway.sources.parts import Part
from threeway_core import sql
from threeway_core.expression_sql import lists
from threeway_core.learning.levels import level_key
from threeway_core.values import LIST, TIMESTAMP, ValueType

ROUNDED = r"[+-]?\d[.,]\d+[eE][+-]\d+"  # as a spreadsheet writes a long number

_SPACES = " \t\r\n\xa0\u202f\u3000"
_TYPESET, _TYPED = "\xa0\u202f’‘–‑", "  ''--"  # what a word processor puts for what was typed
_MOST_TRIED_IN_TURN = 50  # of the texts that a cell is looked for among
_TRUE = ("true", "t", "yes", "y", "1", "1.0")
_FALSE = ("false", "f", "no", "n", "0", "0.0")


def _is_numeric(kind: str) -> bool:
    return (
        kind in ("DOUBLE", "FLOAT")
        or kind.startswith("DECIMAL")
        or kind.endswith(("INT", "INTEGER"))
    )


def raw_cell(cell: str, kind: str, nulls: Sequence[str] | None) -> str:
    """SQL for the cell, or null where it holds one of the source's marks for "no value"."""
    if not nulls:
        return cell
    is_mark = f"{as_text(cell, kind)} IN ({', '.join(map(sql.literal, nulls))})"
    return sql.case([(is_mark, "NULL")], cell)


def as_text(cell: str, kind: str) -> str:
    """SQL for a cell as text, or null if it is empty.

    The number 42 is `42` however it is held, so that keys match.
    """
    if kind == "VARCHAR":
        # Most cells need no trimming, and the test is several times cheaper than the trim.
        is_tight = f"{cell} > '!' AND {cell} < '~' AND {cell}[-1] BETWEEN '!' AND '~'"
        return sql.case([(is_tight, cell)], f"nullif(trim({cell}, {sql.literal(_SPACES)}), '')")
    if kind in ("DOUBLE", "FLOAT"):
        return sql.case([(f"isfinite({cell})", rf"regexp_replace({cell}::VARCHAR, '\.0$', '')")])
    if kind.endswith(("INT", "INTEGER")):
        return f"{cell}::VARCHAR"
    if kind.startswith("DECIMAL"):
        return rf"regexp_replace({cell}::VARCHAR, '\.0*$|(\.\d*[1-9])0+$', '\1')"
    return f"nullif(trim({cell}::VARCHAR), '')"


def converted(cell: str, kind: str, wanted: ValueType, part: Part) -> str:
    """SQL for a cell of the DuckDB type `kind` as the wanted type, or null.

    A number may still be NaN or an infinity: those are empty, not wrong. See `finished`.
    """
    text = as_text(cell, kind)
    match wanted.name:
        case "number":
            return _number(cell, kind, part)
        case "boolean" if kind == "BOOLEAN":
            return cell
        case "boolean":
            words = ((_TRUE, "true"), (_FALSE, "false"))
            return sql.case((f"lower({text}) IN {spellings}", truth) for spellings, truth in words)
        case "date" | "timestamp":
            return _time(cell, kind, wanted, part)
        case "sequence":
            time = _time(cell, kind, TIMESTAMP, part)
            return f"coalesce({_number(cell, kind, part)}, epoch({time}))"
        case "ordered":
            levels = sql.literal(wanted.levels)
            return f"{levels}[list_position([lower(level) FOR level IN {levels}], lower({text}))]"
        case "key" if kind in ("DOUBLE", "FLOAT"):
            # Past this, the float has already lost the last digits of the key.
            return sql.case([(f"abs({cell}) < {2**53 if kind == 'DOUBLE' else 2**24}", text)])
        case "text" | "key" if kind == "VARCHAR":
            return f"nfc_normalize({text})"  # macOS may write ü as u and two dots
        case "list":
            array = text if kind == "VARCHAR" else f"to_json({cell})"
            return sql.case([(f"TRY(json_type({array})) = 'ARRAY'", f"json({array})::VARCHAR")])
        case "months":  # only a term that a person sets
            is_whole = f"regexp_full_match({text}, '(?i)(-?[0-9]+ *(month|year)s? *)+')"
            return sql.case([(is_whole, f"TRY_CAST({text} AS INTERVAL)")])
        case "duration":
            has_unit = f"regexp_matches({text}, '[:A-Za-z]')"  # DuckDB would take seconds
            return sql.case([(has_unit, f"TRY_CAST({text} AS INTERVAL)")])
    return text


def is_rounded(text: str) -> str:
    """SQL for whether a cell is such as 1.23457E+15, an identity that has lost digits."""
    has_mark = f"(contains({text}, '.') OR contains({text}, ','))"
    return f"({has_mark} AND regexp_full_match({text}, '{ROUNDED}'))"


def loose_key(text_sql: str) -> str:
    """SQL for a key without letter case, leading zeros, a last `.0` and invisible characters."""
    spaced = rf"regexp_replace({text_sql}, '\pZ', ' ', 'g')"
    visible = rf"trim(regexp_replace({spaced}, '[\p{{Cc}}\p{{Cf}}\x{{FE00}}-\x{{FE0F}}]', '', 'g'))"
    is_unusual = rf"regexp_matches({text_sql}, '[^ -~]|\.0+$')"
    plain = sql.case([(is_unusual, rf"regexp_replace({visible}, '\.0+$', '')")], text_sql)
    return f"ltrim(lower({plain}), '0')"


def unless_miscased(text: str, spellings: Sequence[str], as_levels: bool = False) -> str:
    """SQL for a text, or null where it is one of `spellings` in another letter case.

    With `as_levels`, it is also null where it only looks like one.
    """
    if not spellings:
        return text
    has_numbers = as_levels and any(re.fullmatch(r"-?\d+(\.0+)?", one) for one in spellings)
    has_marks = as_levels and not set("".join(spellings)).isdisjoint(_TYPESET + _TYPED)

    def loose(one: str) -> str:
        if has_marks:
            one = f"translate({one}, {sql.literal(_TYPESET)}, {sql.literal(_TYPED)})"
        return level_key(one) if has_numbers else f"lower({one})"

    def is_listed(form: Callable[[str], str]) -> str:
        if len(spellings) <= _MOST_TRIED_IN_TURN:
            return f"{form(text)} IN ({', '.join(form(sql.literal(one)) for one in spellings)})"
        # A constant hash table. A join would do as well, but may change the order of the rows.
        size, keys = isqrt(len(spellings)), f"[{form('one')} FOR one IN {sql.array(spellings)}]"
        table = f"[[k FOR k IN {keys} IF hash(k) % {size} = n] FOR n IN range({size})]"
        return f"list_contains({table}[(hash({form(text)}) % {size})::BIGINT + 1], {form(text)})"

    return sql.case([(f"{is_listed(str)} OR NOT {is_listed(loose)}", text)])


def spelt_clearly(value: str, wanted: ValueType, spellings: Sequence[str]) -> str:
    """SQL for a value, or null where it or an element of it only looks like one of `spellings`."""
    if wanted != LIST or not spellings:
        return unless_miscased(value, spellings, as_levels=True)
    is_unclear = f"element IS NOT NULL AND {unless_miscased('element', spellings, True)} IS NULL"
    unclear = f"[element FOR element IN {lists.elements(value)} IF {is_unclear}]"
    return sql.case([(f"len({unclear}) = 0", value)])


def may_fail(kind: str, wanted: ValueType) -> bool:
    """Whether a filled cell of this DuckDB type can be something other than what is wanted."""
    if wanted.name in ("text", "key"):
        return wanted.name == "key" and kind in ("DOUBLE", "FLOAT")
    return not (wanted.name == "number" and _is_numeric(kind))


def finished(value: str, wanted: ValueType) -> str:
    """SQL for a converted value as it is stored: NaN and the infinities become null."""
    # Adding zero turns -0 into 0, which storage might otherwise do after the seal.
    is_number = wanted.sql == "DOUBLE"
    return sql.case([(f"isfinite({value})", f"{value} + 0e0")]) if is_number else value


def _number(cell: str, kind: str, part: Part) -> str:
    if _is_numeric(kind) or kind == "BOOLEAN":
        return numbers.from_typed(cell, kind)
    text = as_text(cell, kind)
    return numbers.from_text(cell if kind == "VARCHAR" else text, text, part)


def _time(cell: str, kind: str, wanted: ValueType, part: Part) -> str:
    if times.is_time(kind):
        return times.from_typed(cell, kind, wanted, part)
    return times.from_text(as_text(cell, kind), wanted, part)
