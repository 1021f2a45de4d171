"""What a decision table has beyond its `let`, which is a `case` with an arm for each row."""

from threeway_core.model.expressions import Apply, Constant, Expr, Node
from threeway_core.values import Frozen, ValueType


class TableDefinition(Frozen):
    """The inputs in a table's header, each with its type, and the condition of each row."""

    inputs: tuple[tuple[Expr, ValueType], ...]
    rows: tuple[Expr, ...]

    def row_number(self) -> Node:
        """The number of the row that gives the value: 0 if none fits, null if that is unknown."""
        arms = ((row, Constant(value=float(number))) for number, row in enumerate(self.rows, 1))
        operands = Constant(value=0.0), *(operand for arm in arms for operand in arm)
        return Apply(function="case", operands=operands)
