"""A condition as comparisons with constants, and the stretches of a scale that each allows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Generic, TypeVar

from threeway_core.bits import bits_of
from threeway_core.model.expressions import Apply, Constant, Node, resolved

T = TypeVar("T")

OPPOSITE = {"=": "!=", "!=": "=", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
MIRRORED = {"=": "=", "!=": "!=", "<": ">", ">=": "<=", ">": "<", "<=": ">="}


@dataclass(frozen=True)
class Comparison:
    """An expression against constants. With several, `=` means any of them and `!=` none."""

    subject: Node
    operator: str
    values: tuple[Any, ...]


@dataclass(frozen=True)
class Junction(Generic[T]):
    """An `or`, or else an `and`."""

    is_or: bool
    parts: tuple["T | Junction[T]", ...]


Formula = Comparison | Junction[Comparison]


def formula_of(expr: Node, lets: Mapping[str, Node], truth: bool = True) -> Formula:
    """The formula that is true, false and unknown exactly where `expr = truth` is.

    A part that compares nothing with a constant is a subject itself, which is compared with `true`.
    """
    function, operands = (expr.function, expr.operands) if isinstance(expr, Apply) else ("", ())
    if function == "not":
        return formula_of(operands[0], lets, not truth)
    if function in ("and", "or"):
        parts = tuple(formula_of(operand, lets, truth) for operand in operands)
        return Junction((function == "or") == truth, parts)

    def compared(subject: Node, operator: str, *values: object) -> Comparison:
        return Comparison(subject, operator if truth else OPPOSITE[operator], values)

    values = [_literal(operand, lets) for operand in operands]
    if function in OPPOSITE and values[0] is not None and values[1] is None:
        return compared(operands[1], MIRRORED[function], values[0])
    if None not in values[1:]:
        if function in OPPOSITE or function == "in":
            return compared(operands[0], function.replace("in", "="), *values[1:])
        if function == "between":
            ends = compared(operands[0], ">=", values[1]), compared(operands[0], "<=", values[2])
            return Junction(not truth, ends)
    return compared(expr, "=", True)


def _literal(expr: Node, lets: Mapping[str, Node]) -> object:
    expr = resolved(expr, lets)
    return expr.value if isinstance(expr, Constant) else None


def tests_in(formula: T | Junction[T]) -> Iterator[T]:
    """Each test of a formula, in the order written."""
    if isinstance(formula, Junction):
        for part in formula.parts:
            yield from tests_in(part)  # type: ignore[misc]
    else:
        yield formula


class Scale:
    """All values of one type, cut into stretches by some constants.

    Stretch 0 is below the first cut, 1 is that cut itself, 2 is between it and the next, and so on.
    A set of stretches is the bits of an integer.
    """

    def __init__(self, cuts: Iterable[Any]) -> None:
        self.cuts = sorted(set(cuts))
        self.size = 2 * len(self.cuts) + 1
        self.whole = (1 << self.size) - 1
        self._stretches = {cut: 2 * index + 1 for index, cut in enumerate(self.cuts)}

    def where(self, operator: str, values: Iterable[Any]) -> int:
        """The stretches that meet a comparison with some of the cuts."""
        at = sum({1 << self._stretches[value] for value in values})
        if operator in ("=", "<", "<="):
            return at * (operator != "<") | (at - 1) * (operator != "=")
        return self.whole ^ self.where(OPPOSITE[operator], values)


def runs_of(sets: Iterable[int], size: int) -> Iterator[tuple[int, int]]:
    """For each of `size` stretches, the mask of the sets that have it, as masks with counts."""
    changes: dict[int, int] = defaultdict(int, {0: 0, size: 0})
    for bit, stretches in enumerate(sets):
        for stretch in bits_of(stretches ^ stretches << 1):
            changes[stretch] |= 1 << bit
    mask = 0
    for start, end in pairwise(sorted(changes)):
        mask ^= changes[start]
        yield mask, end - start
