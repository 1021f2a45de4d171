"""What a learned evaluator provides."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, ClassVar

from pydantic import Field

from threeway_core.expression_sql.compiler import ExpressionCompiler
from threeway_core.expression_sql.terms import Term
from threeway_core.learning.training_set import Learner
from threeway_core.model.kinds import Model

MinSupport = Annotated[
    int,
    Field(ge=1, le=10**15, description="the fewest past cases that count as knowledge, such as 10"),
]


@dataclass(frozen=True)
class Evaluation:
    """An evaluator's compiled chance for an item, with notes on how it got there."""

    chance: Term  # of good; null where the model knows no such case
    notes: dict[str, str] = field(default_factory=dict)  # label to SQL, which `explain` shows
    # Given the condition for rejecting, compiles the reason for a stage that has no `because`.
    reason: Callable[[str], str] | None = None
    unknown_levels: str | None = None  # SQL for the attributes whose value the model never saw


class Evaluator(Learner):
    """A kind that learns from a history to give the chance that an item is good."""

    holds_on_missing: ClassVar[bool] = True
    learns_empty_cells: ClassVar[bool] = False  # see `takes_empty`

    @property
    def model_file(self) -> str | None:
        """The path of the file that its model comes from, in place of a fit."""
        return None

    @property
    def saved_model(self) -> Model | None:
        """The model in `model_file`, as it was when the spec was read."""
        return None

    def takes_empty(self, model: Model) -> list[bool]:
        """For each attribute, whether the model has a value for its empty cell."""
        return list(model.get("takes_empty", [False] * len(self.attributes)))

    @abstractmethod
    def evaluate(self, scope: ExpressionCompiler, model: Model, values: list[Term]) -> Evaluation:
        """Compile the model over the item's `values` of `attributes`."""
