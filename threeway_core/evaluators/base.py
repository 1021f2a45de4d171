"""What a learned evaluator provides."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Annotated, ClassVar

from pydantic import Field

from threeway_core.cases import Cases
from threeway_core.expressions import Attribute
from threeway_core.kinds import HistoryName, Kind, Model
from threeway_core.scope import Scope
from threeway_core.terms import Term

MinSupport = Annotated[
    int,
    Field(ge=1, le=10**15, description="the fewest past cases that count as knowledge, such as 10"),
]


@dataclass(frozen=True)
class Evaluation:
    chance: Term  # of good; null where the model knows no such case
    notes: dict[str, str] = field(default_factory=dict)  # label to SQL, which `explain` shows


class Evaluator(Kind):
    """Learns from a history, and gives the chance that an item is good."""

    positional = ("history",)
    holds_on_missing: ClassVar[bool] = True

    history: HistoryName

    @property
    @abstractmethod
    def attributes(self) -> tuple[Attribute, ...]:
        """What it reads, from past cases and from items alike."""

    @abstractmethod
    def fit(self, cases: Cases) -> Model:
        """A JSON model that does not depend on the order of the cases."""

    @abstractmethod
    def evaluate(self, scope: Scope, model: Model, values: list[Term]) -> Evaluation:
        """Compile the model over the item's `values` of `attributes`."""
