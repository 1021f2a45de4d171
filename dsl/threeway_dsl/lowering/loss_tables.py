"""Reads a `losses` block."""

from typing import Any

from threeway_core.errors import suggestion
from threeway_core.model.expressions import Constant, Node
from threeway_core.model.losses import LossTable
from threeway_core.values import (
    ACTIONS,
    NUMBER,
)
from threeway_dsl.diagnostics import Findings, SourceError, Syntax, UndefinedNameError
from threeway_dsl.lowering.expressions import Lowering
from threeway_dsl.parsing.parser import parts


def read_losses(lowering: Lowering, node: Syntax, name: str, findings: Findings) -> LossTable:
    """The loss table of a `losses` block."""
    token, *lines = parts(node)
    # No order is assumed, because columns read the wrong way round would invert every decision.
    header = lines[0] if lines and lines[0].data == "loss_header" else None
    sides = [word.casefold() for word in parts(header)] if header else []
    if sorted(sides) != ["bad", "good"]:
        raise UndefinedNameError(
            header or token, "a loss table starts with the line `| good | bad`"
        )

    def cost(cell: Syntax) -> Node:
        with findings.collecting():
            return lowering.expr(cell, NUMBER)
        return Constant(value=None)

    rows: dict[str, Any] = {}
    for line in lines[1:]:
        word, *cells = parts(line)
        action = word.casefold()
        if action not in ACTIONS or action in rows or line.data != "loss_row":
            message = "a loss table has one row each for accept, defer and reject"
            raise SourceError(
                word, message, None if action in rows else suggestion(action, ACTIONS)
            )
        rows[action] = [cost(cells[sides.index(side)]) for side in ("good", "bad")]
    if absent := [action for action in ACTIONS if action not in rows]:
        raise UndefinedNameError(token, f"`{name}` has no row for {absent[0]}")
    return LossTable(name=name, **rows)
