"""The texts that a spec compares each column with.

Text is compared exactly, so "FRAUD" would slip past `reject when status = "fraud"`. Knowing the
spec's spellings lets the reader stop at such a cell instead.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache

from threeway_core.model.expressions import (
    Apply,
    Arithmetic,
    Column,
    Constant,
    Context,
    Let,
    Node,
    expressions_in,
    resolved,
)


def compared_texts(
    parts: object, lets: Mapping[str, Node]
) -> dict[Column | Context, tuple[str, ...]]:
    """The literal texts that each column or context value is directly tested to equal."""
    texts: dict[Column | Context, set[str]] = defaultdict(set)
    for root in (*expressions_in(parts), *lets.values()):
        for comparison in _equalities(root):
            sides = [resolved(operand, lets) for operand in comparison.operands]
            values = [side.value for side in sides if isinstance(side, Constant)]
            for column in (side for side in sides if isinstance(side, Column | Context)):
                texts[column].update(value for value in values if isinstance(value, str))
    return {column: tuple(sorted(found)) for column, found in texts.items()}


def mentioned_texts(parts: object, lets: Mapping[str, Node]) -> dict[Column, frozenset[str]]:
    """The lower-cased texts in any equality that reads a column, as in `lower(x) = "na"`."""

    @cache
    def leaves_of_let(name: str) -> frozenset[Node]:
        return leaves(lets[name])

    def leaves(expr: Node) -> frozenset[Node]:
        if isinstance(expr, Let):
            return leaves_of_let(expr.name)
        if isinstance(expr, Apply):
            return frozenset().union(*map(leaves, expr.operands))
        is_text = isinstance(expr, Constant) and isinstance(expr.value, str)
        return frozenset([expr] if is_text or isinstance(expr, Column) else [])

    for name in lets:  # in order, so that a long chain of them is never followed at once
        leaves_of_let(name)
    texts: dict[Column, set[str]] = defaultdict(set)
    for root in (*expressions_in(parts), *lets.values()):
        for found in map(leaves, _equalities(root)):
            values = [str(leaf.value).lower() for leaf in found if isinstance(leaf, Constant)]
            for column in (leaf for leaf in found if isinstance(leaf, Column)):
                texts[column].update(values)
    return {column: frozenset(found) for column, found in texts.items()}


def _equalities(expr: Node) -> Iterator[Apply]:
    if isinstance(expr, Apply) and expr.function in ("=", "!=", "in", "has"):
        yield expr
    if isinstance(expr, Apply | Arithmetic):
        for operand in expr.operands:
            yield from _equalities(operand)
