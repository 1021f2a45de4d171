"""The expression tree. Operators and functions are both `Apply`; `functions` defines them."""

from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import ClassVar, Literal

from pydantic import BaseModel, SerializeAsAny

from threeway_core.values import Frozen, Months

Value = None | bool | float | str | timedelta | Months


class Node(Frozen):
    """A node of an expression tree."""


Expr = SerializeAsAny[Node]


class Constant(Node):
    """A literal value."""

    value: Value

    def __eq__(self, other: object) -> bool:
        """Unlike in Python, 1 is not `true`."""
        is_alike = isinstance(other, Constant) and type(other.value) is type(self.value)
        return is_alike and super().__eq__(other)

    def __hash__(self) -> int:
        return hash(self.value)


class Column(Node):
    """A column of a named source."""

    source: str
    name: str


class NestedColumn(Column):
    """A column whose name was written as a path, `applicant.age`. Only its text differs."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Column) and (other.source, other.name) == (self.source, self.name)

    def __hash__(self) -> int:
        return hash(Column(source=self.source, name=self.name))


class Let(Node):
    """A use of a `let`, by its name."""

    name: str


class Score(Node):
    """The score that a stage gave: `stage.score`."""

    member: ClassVar[str] = "score"

    stage: str


class Reasons(Score):
    """What lowered that score: `stage.reasons`. It may be read wherever the score may."""

    member = "reasons"


class Arrived(Node):
    """Whether the item has a row in a source of evidence: `arrived(evidence)`."""

    evidence: str


class Context(Node):
    """A value that the run supplies: `as_of`, `waited`, `reason`, or a column of a decision."""

    name: str


class Apply(Node):
    """An operator or a function, applied to its operands."""

    function: str
    operands: tuple[Expr, ...]


class CellLength(Apply):
    """`length` of a cell as it was read, which counts a list's elements if it holds one."""


class Arithmetic(Node):
    """`a + b - c` as one flat node, so that a long sum is not a deep tree."""

    operands: tuple[Expr, ...]
    operators: tuple[Literal["+", "-", "*", "/"], ...]


class Attribute(Frozen):
    """An expression with the text under which people see it."""

    label: str
    expr: Expr


Nullable = Column | Score | Arrived
Leaf = Nullable | Context


def expressions_in(part: object) -> Iterator[Node]:
    """The outermost expressions anywhere in a part of a policy."""
    if isinstance(part, Node):
        yield part
    elif isinstance(part, BaseModel):
        yield from expressions_in(tuple(value for _, value in part))
    elif isinstance(part, tuple | list):
        for element in part:
            yield from expressions_in(element)


def resolved(expr: Node, lets: Mapping[str, Node]) -> Node:
    """What a `let` stands for, or any other expression as it is."""
    while isinstance(expr, Let):
        expr = lets[expr.name]
    return expr


class DependencyAnalyzer:
    """An analyzer of what expressions read, which looks through each `let` only once."""

    def __init__(self, lets: Mapping[str, Node]) -> None:
        """Each of `lets` comes after those that it uses."""
        self._reads: dict[str, dict[Leaf, bool]] = {}
        # By identity, as a stage of thousands of rules is as slow to hash as to walk.
        self._walked: dict[int, tuple[object, dict[Leaf, bool]]] = {}
        for name, expr in lets.items():
            self.add(name, expr)

    def add(self, let: str, expr: Node) -> None:
        """Register a `let`, after all those that it uses."""
        self._reads[let] = self._read(expr)
        self._walked.clear()

    def leaves(self, part: object) -> list[Leaf]:
        """Everything that a part of a policy reads, in the order written."""
        return list(self._read_part(part))

    def columns(self, part: object) -> list[Column]:
        """The columns that a part of a policy reads, in the order written."""
        return [leaf for leaf in self.leaves(part) if isinstance(leaf, Column)]

    def sources(self, part: object) -> set[str]:
        """The names of the items and the evidence that a part of a policy reads."""
        return {
            leaf.source if isinstance(leaf, Column) else leaf.evidence
            for leaf in self.leaves(part)
            if isinstance(leaf, Column | Arrived)
        }

    def needs(self, expr: Node) -> tuple[Nullable, ...]:
        """The leaves that can make `expr` unknown by being null."""
        return tuple(
            leaf
            for leaf, spreads in self._read_part(expr).items()
            if spreads and isinstance(leaf, Nullable)
        )

    def _read_part(self, part: object) -> dict[Leaf, bool]:
        if isinstance(part, tuple | list):
            return {leaf: True for element in part for leaf in self._read_part(element)}
        if not isinstance(part, BaseModel):
            return {}
        walked, reads = self._walked.get(id(part), (None, {}))
        if walked is not part:
            if isinstance(part, Node):
                reads = self._read(part)
            else:
                reads = self._read_part([value for _, value in part])
            self._walked[id(part)] = part, reads
        return reads

    def _read(self, expr: Node) -> dict[Leaf, bool]:
        if type(expr) is Constant:
            return {}
        if isinstance(expr, Leaf):
            return {expr: True}
        if isinstance(expr, Let):
            return self._reads[expr.name]
        reads: dict[Leaf, bool] = {}
        if isinstance(expr, Apply | Arithmetic):
            may_spread = not _is_never_null(expr)
            for operand in expr.operands:
                for leaf, spreads in self._read(operand).items():
                    reads[leaf] = reads.get(leaf, False) or (spreads and may_spread)
        return reads


def _is_never_null(expr: Node) -> bool:
    match expr:
        case Apply(function="is null"):
            return True
        case Apply(function="coalesce", operands=(*_, Constant(value=fallback))):
            return fallback is not None
    return False
