"""The terms of an acceptance: the values, such as a limit or a rate, that it comes with."""

from threeway_core.model.expressions import Context, Expr
from threeway_core.values import TIMESTAMP, Frozen, ValueType


class TermValue(Context):
    """A use of a term, by its name: in a later term, an output or a test."""


class AcceptanceTerm(Frozen):
    """One line of `terms`, such as `limit = round(income * screen.score, -2)`."""

    name: str
    expr: Expr
    type: ValueType
    is_optional: bool = False  # an acceptance may go out without it

    @property
    def leaf(self) -> TermValue:
        """What stands for it in an expression."""
        return TermValue(name=self.name)

    @property
    def computed_as(self) -> ValueType:
        """Its type in an expression, where a date is its midnight."""
        return TIMESTAMP if self.type.is_time else self.type

    @property
    def column_type(self) -> ValueType:
        """Its type in views and outputs, where a level is text."""
        return ValueType(name="text" if self.type.levels else self.type.name)
