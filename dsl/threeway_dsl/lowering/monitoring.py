"""Reads the statements that only watch a decision: `monitor by`, `challenger` and `audit`."""

from threeway_core.model.expressions import Attribute, Score
from threeway_core.values import NUMBER, TEXT
from threeway_dsl.diagnostics import SourceError, Syntax
from threeway_dsl.lowering.expressions import Lowering
from threeway_dsl.parsing.parser import parts


def read_monitor(lowering: Lowering, node: Syntax) -> list[Attribute]:
    """The expressions of a `monitor by`, each of which sorts the items into groups."""
    groupings = []
    for part in parts(node):
        expr = lowering.expr(part)
        leaves = lowering.names.reader.leaves(expr)
        if not leaves:
            hint = "name a column, without quotes, as in `monitor by region`"
            raise SourceError(part, "this is the same for every item, so it makes no groups", hint)
        if any(isinstance(leaf, Score) for leaf in leaves):
            hint = "the monitor shows each score by itself"
            raise SourceError(part, "a group cannot be made from a stage's score", hint)
        groupings.append(lowering.attribute(expr))
    return groupings


def read_challenger(lowering: Lowering, node: Syntax) -> str:
    """The path in a `challenger` statement."""
    [path] = parts(node)
    text = str(lowering.constant(path, TEXT))
    if not text.strip():
        raise SourceError(path, "this names no file", 'write it as `challenger "next.3wd"`')
    return text


def read_audit(lowering: Lowering, node: Syntax) -> float:
    """The share in an `audit` statement."""
    [written] = parts(node)
    share = lowering.constant(written, NUMBER)
    if not (isinstance(share, float) and 0 <= share <= 1):
        hint = "for 2% of the automatic decisions, write `audit 0.02`"
        raise SourceError(written, "this must be a share, from 0 to 1", hint)
    return share
