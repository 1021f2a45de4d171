"""What a strategy for the deferred provides."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, ClassVar

from threeway_core.expression_sql.compiler import ExpressionCompiler
from threeway_core.expression_sql.terms import Term
from threeway_core.learning.training_set import COMMITTED, Learner
from threeway_core.model.kinds import Kind, Model, Names
from threeway_core.model.losses import LossTable


@dataclass(frozen=True)
class Deferral:
    """What is known of an item that the stages deferred."""

    scope: ExpressionCompiler
    chances: Mapping[str, Term]  # of good, by stage; null where that stage gave the item none
    losses: Mapping[str, LossTable]
    model: Model | None


@dataclass(frozen=True)
class Answer:
    """A strategy's compiled decision on a deferred item, with notes on how it got there."""

    decision: str  # SQL for 'accept', 'reject', or null to abstain
    notes: dict[str, str] = field(default_factory=dict)  # label to SQL, which `explain` shows
    unknown_levels: str | None = None  # SQL for the attributes whose value its model never saw


class Strategy(Kind):
    """A kind that a line of `resolve` applies to deferred items."""

    # A strategy that weighs the item must not overrule a rule, and explains only its rejections.
    weighs_item: ClassVar[bool] = False
    # One that reads no stage's score takes a held item only where a deadline or `reason` says so.
    is_for_boundary: ClassVar[bool] = False
    settles: ClassVar[bool] = True

    @abstractmethod
    def answer(self, deferral: Deferral) -> Answer:
        """Compile what this strategy decides for a deferred item."""


class LearnedStrategy(Strategy, Learner):
    """A strategy that learns from past cases. With no model, or only one class, it abstains."""

    weighs_item = True
    is_for_boundary = True

    history: Annotated[str, Names("history", also=(COMMITTED,))]

    @abstractmethod
    def describe(self, model: Model) -> str:
        """One line for a run's summary."""
