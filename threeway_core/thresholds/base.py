"""What a way of setting thresholds provides."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field

from threeway_core.expression_sql.compiler import ExpressionCompiler
from threeway_core.expression_sql.missing import Need
from threeway_core.expression_sql.terms import Term
from threeway_core.model.expressions import Node
from threeway_core.model.kinds import Kind, Model
from threeway_core.model.losses import LossTable


@dataclass(frozen=True)
class Scored:
    """What a stage's thresholds are applied to: its score, and all that they may read."""

    scope: ExpressionCompiler
    score: Term
    chance: Term | None  # of good, where the score is a chance
    losses: Mapping[str, LossTable]
    prices: Mapping[str, Node]  # by evidence
    model: Model | None


@dataclass(frozen=True)
class Regions:
    """The conditions that a score is in the accept region, the reject region, or both."""

    accept: str
    reject: str
    needs: list[Need] = field(default_factory=list)
    notes: dict[str, str] = field(default_factory=dict)  # label to SQL, which `explain` shows
    overlap: str = "false"


class Thresholds(Kind):
    """A kind that splits a stage's scores into accepted, rejected and passed on."""

    @abstractmethod
    def regions(self, scored: Scored) -> Regions:
        """Compile the conditions under which a score is accepted or rejected."""

    @abstractmethod
    def describe(
        self, lets: Mapping[str, Node], losses: Mapping[str, LossTable], model: Model | None
    ) -> str:
        """One line for a run's summary."""
