"""Reads a `test` block."""

import json
from typing import Any

from threeway_core.errors import suggestion
from threeway_core.expression_sql.operations import CONSTANT_TYPES
from threeway_core.model.acceptance_terms import TermValue
from threeway_core.model.expressions import Arrived, Column, Node, Value
from threeway_core.policy import SpecTest
from threeway_core.values import (
    BOOLEAN,
    DECISIONS,
    DURATION,
    LIST,
    NUMBER,
    TEXT,
    TIMESTAMP,
    ValueType,
    fold,
)
from threeway_dsl.diagnostics import Findings, SourceError, Syntax, UndefinedNameError, span_of
from threeway_dsl.formatting.unparse import unparse_value
from threeway_dsl.lowering.expressions import Lowering
from threeway_dsl.lowering.numbers import LongNumberError
from threeway_dsl.lowering.type_inference import check_text, describe
from threeway_dsl.parsing.parser import bare_name, parts, unquoted

TEST_WORDS = {"as_of": TIMESTAMP, "waited": DURATION, "expect": TEXT, "expect_reason": TEXT}


def read_test(lowering: Lowering, node: Syntax, findings: Findings) -> SpecTest:
    """The header and rows of a `test` block.

    The columns' types must be settled: a test follows them, and has no say in them.
    """
    title, *rows = parts(node)
    name, places = unquoted(title), lowering.names.places
    if first := places.get(("test", name, 1)):
        line = first.seen_from(span_of(title))
        raise SourceError(title, f"the test on {line} has this name too", "rename one")
    if len(rows) < 2:
        raise UndefinedNameError(title, "a test needs a header and at least one row")
    words = [word for word in map(_word, parts(rows[0])) if word]
    if "expect" not in words:
        hint = "under it, each row has accept, reject or defer"
        raise UndefinedNameError(rows[0], "a test's header needs a column `expect`", hint)
    header = [_heading(lowering, cell) for cell in parts(rows[0])]
    for number, (heading, cell) in enumerate(zip(header, parts(rows[0]), strict=True)):
        if header.index(heading) < number:
            raise SourceError(cell, "this column is in the header twice")
        places["heading", name, heading] = span_of(cell)
    values = []
    for number, row in enumerate(rows[1:], 1):
        places["test", name, number] = span_of(row)
        with findings.collecting():
            if len(row.children) != len(header):
                message = (
                    f"this row has {len(row.children)} cells, but the header has {len(header)}"
                )
                raise SourceError(row, message)
            values.append(tuple(map(_cell, [lowering] * len(header), header, parts(row))))
    return SpecTest(name=name, header=tuple(header), rows=tuple(values))


def _word(cell: Syntax) -> str | None:
    return word.casefold() if (word := bare_name(cell)) else None


def _heading(lowering: Lowering, cell: Syntax) -> Any:
    if _word(cell) in TEST_WORDS:
        return _word(cell)
    if _word(cell):
        before, _, name = fold(unquoted(parts(cell)[0])).partition("expect_")
        if not before and name in lowering.names.terms:
            return lowering.names.terms[name].leaf
    heading = lowering.expr(cell)
    if not isinstance(heading, Column | Arrived):
        hint = "it is a column of the items or the evidence, `arrived(…)`, `waited` or `as_of`"
        raise SourceError(cell, "a test can set only an input, not what is computed", hint)
    return heading


def _cell(lowering: Lowering, heading: Node | str, cell: Syntax) -> Value:
    if heading == "expect":
        expected = _word(cell) or lowering.constant(cell)
        if expected not in DECISIONS:
            hint = suggestion(str(expected), DECISIONS)
            raise SourceError(cell, "`expect` is accept, reject, defer or withdrawn", hint)
        return expected
    wanted = BOOLEAN
    if isinstance(heading, str):
        wanted = TEST_WORDS[heading]
    elif isinstance(heading, Column):
        wanted = lowering.names.type_of(heading)
    elif isinstance(heading, TermValue):
        wanted = lowering.names.terms[fold(heading.name)].type
    if wanted == LIST or (cell.data == "list" and wanted == TEXT):  # `length` takes either
        return _list(lowering, cell)
    if wanted.sql == "VARCHAR" and cell.data in ("number", "keyword", "negative"):
        return _as_written(lowering, cell, wanted)
    try:
        return _checked(lowering.constant(cell), wanted, cell)
    except LongNumberError as error:
        if wanted != NUMBER:
            raise
        hint = f"the spec reads this column as a number, so write {error.nearest}"
        raise SourceError(error.diagnostic.place, error.diagnostic.message, hint) from None


def _list(lowering: Lowering, cell: Syntax) -> Value:
    """A list as a run holds it, which is as the text of a JSON array."""
    if cell.data != "list":
        if lowering.constant(cell) is not None:
            raise SourceError(cell, "this column holds a list", 'write it like `["a", "b"]`')
        return None
    elements = [lowering.constant(element) for element in parts(cell)]
    if not all(isinstance(element, str | float | None) for element in elements):
        raise SourceError(cell, "a list holds texts and numbers")
    whole = [int(one) if isinstance(one, float) and one.is_integer() else one for one in elements]
    return json.dumps(whole, ensure_ascii=False, separators=(",", ":"))


def _as_written(lowering: Lowering, cell: Syntax, wanted: ValueType) -> Value:
    """A bare cell of a text column, as written: a code such as 007 stays as in a CSV file."""
    keeps_sign = cell.data == "negative" and lowering.names.dialect.language >= 2
    if keeps_sign and parts(cell)[1].data == "number":
        return _checked(f"-{parts(parts(cell)[1])[0]}", wanted, cell)
    if cell.data == "number":
        return _checked(str(parts(cell)[0]), wanted, cell)
    value = lowering.constant(cell)
    if value is not None:
        value = str(parts(cell)[0]) if cell.data == "keyword" else unparse_value(value)
    return _checked(value, wanted, cell)


def _checked(value: Value, wanted: ValueType, cell: Syntax) -> Value:
    is_text = isinstance(value, str) and (wanted.is_time or wanted.sql == "VARCHAR")
    if is_text:
        # As in a file, the spaces around a cell mean nothing, and an empty one is unknown.
        value = str(value).strip() or None
        if value:
            check_text(value, wanted, span_of(cell))
    elif value is not None and CONSTANT_TYPES.get(type(value)) != wanted:
        hints = {"duration": "write it like `7 days`", "number": "write it without quotes"}
        hint = 'write it like "2026-03-31"' if wanted.is_time else hints.get(wanted.name)
        raise SourceError(cell, f"this column holds {describe(wanted)}", hint)
    return value
