"""What a spec expects of a run as a whole."""

from typing import Literal

from threeway_core.model.expressions import Context, Expr
from threeway_core.values import Frozen

Aggregate = Literal["count", "share", "sum", "mean", "median", "min", "max"]
MeasureName = Literal[Aggregate, "rows", "staleness", "backlog", "drift"]


class Measure(Frozen):
    """A figure of a run, such as `sum(amount when decision = "accept")` or `rows(bureau)`."""

    label: str  # its text
    function: MeasureName
    operand: Expr | None = None
    when: Expr | None = None
    source: str | None = None

    @property
    def leaf(self) -> Context:
        """What stands for it in an expectation's condition."""
        return Context(name=self.label)


class Expectation(Frozen):
    """An `expect` line: a condition on measures, which stops the run or only warns."""

    label: str  # the condition's text
    condition: Expr
    measures: tuple[Measure, ...]
    warns: bool = False
