"""Reads the two kinds of table: losses and tests."""

from typing import Any

from dsl.diagnostics import MistakeError, Syntax, place_of
from dsl.expressions import Lowering
from dsl.syntax import parts, unquoted
from threeway_core.errors import suggestion
from threeway_core.expressions import Column, Value
from threeway_core.losses import LossTable
from threeway_core.policy import SpecTest
from threeway_core.values import ACTIONS, NUMBER

_TEST_WORDS = ("waited", "expect", "expect_reason")


def read_losses(lowering: Lowering, node: Syntax, name: str) -> LossTable:
    token, *lines = parts(node)
    # No order is assumed, because columns read the wrong way round would invert every decision.
    header = lines[0] if lines and lines[0].data == "loss_header" else None
    sides = [word.casefold() for word in parts(header)] if header else []
    if sorted(sides) != ["bad", "good"]:
        raise MistakeError(header or token, "a loss table starts with the line `| good | bad`")
    rows: dict[str, Any] = {}
    for line in lines[1:]:
        word, *cells = parts(line)
        action = word.casefold()
        if action not in ACTIONS or action in rows or line.data != "loss_row":
            message = "a loss table has one row each for accept, defer and reject"
            raise MistakeError(
                word, message, None if action in rows else suggestion(action, ACTIONS)
            )
        rows[action] = [lowering.expr(cells[sides.index(side)], NUMBER) for side in ("good", "bad")]
    if absent := [action for action in ACTIONS if action not in rows]:
        raise MistakeError(token, f"`{name}` has no row for {absent[0]}")
    return LossTable(name=name, **rows)


def read_test(lowering: Lowering, node: Syntax) -> SpecTest:
    title, *rows = parts(node)
    if len(rows) < 2:
        raise MistakeError(title, "a test needs a header and at least one row")
    header = [_heading(lowering, cell) for cell in parts(rows[0])]
    if "expect" not in header or len(set(header)) < len(header):
        raise MistakeError(rows[0], "a test's header needs `expect`, and each column only once")
    values = []
    for number, row in enumerate(rows[1:], 1):
        if len(row.children) != len(header):
            raise MistakeError(row, f"this row has {len(row.children)} cells, not {len(header)}")
        lowering.names.places["test", unquoted(title), number] = place_of(row)
        values.append(tuple(map(_cell, [lowering] * len(header), header, parts(row))))
    return SpecTest(name=unquoted(title), header=tuple(header), rows=tuple(values))


def _word(cell: Syntax) -> str | None:
    is_word = cell.data == "reference" and parts(cell)[1] is None
    return parts(cell)[0].casefold() if is_word else None


def _heading(lowering: Lowering, cell: Syntax) -> Any:
    if _word(cell) in _TEST_WORDS:
        return _word(cell)
    column = lowering.expr(cell)
    if not isinstance(column, Column):
        raise MistakeError(
            cell, "a test's column is an input, `waited`, `expect` or `expect_reason`"
        )
    return column


def _cell(lowering: Lowering, heading: Column | str, cell: Syntax) -> Value:
    if heading != "expect":
        return lowering.constant(cell)
    expected = _word(cell) or lowering.constant(cell)
    if expected not in ACTIONS:
        raise MistakeError(cell, "`expect` is accept, reject or defer")
    return expected
