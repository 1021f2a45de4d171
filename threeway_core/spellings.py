"""The texts that a spec compares each column with.

Text is compared exactly, so "FRAUD" would slip past `reject when status = "fraud"`. Knowing the
spec's spellings lets the reader stop at such a cell instead.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from threeway_core.expressions import (
    Apply,
    Arithmetic,
    Column,
    Constant,
    Context,
    Let,
    Node,
    expressions_in,
)


def compared_texts(
    parts: object, lets: Mapping[str, Node]
) -> dict[Column | Context, tuple[str, ...]]:
    def resolved(expr: Node) -> Node:
        while isinstance(expr, Let):
            expr = lets[expr.name]
        return expr

    texts: dict[Column | Context, set[str]] = defaultdict(set)
    for root in (*expressions_in(parts), *lets.values()):
        for comparison in _equalities(root):
            sides = [resolved(operand) for operand in comparison.operands]
            values = [side.value for side in sides if isinstance(side, Constant)]
            for column in (side for side in sides if isinstance(side, Column | Context)):
                texts[column].update(value for value in values if isinstance(value, str))
    return {column: tuple(sorted(found)) for column, found in texts.items()}


def _equalities(expr: Node) -> Iterator[Apply]:
    if isinstance(expr, Apply) and expr.function in ("=", "!=", "in"):
        yield expr
    if isinstance(expr, Apply | Arithmetic):
        for operand in expr.operands:
            yield from _equalities(operand)
