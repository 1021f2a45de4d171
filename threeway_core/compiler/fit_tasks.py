"""What a policy has to learn, in the order that it must be learned."""

from dataclasses import dataclass

from threeway_core.compiler.plan import resolution_slot
from threeway_core.compiler.stages import thresholds_slot
from threeway_core.evaluators.base import Evaluator
from threeway_core.learning.training_set import COMMITTED, Learner
from threeway_core.model.expressions import Node
from threeway_core.policy import Policy, RuleStage, ScoredStage, Stage
from threeway_core.strategies.base import LearnedStrategy
from threeway_core.thresholds.by_hand import ByHand
from threeway_core.thresholds.learned import LearnedThresholds
from threeway_core.thresholds.least_loss import LeastLoss


@dataclass(frozen=True)
class FitTask:
    """One model to fit: an evaluator, a stage's thresholds, or a strategy."""

    slot: str  # where its model is among the models
    place: tuple[str, str | int]  # the statement that it was written in
    kind: Learner | LearnedThresholds
    # For thresholds: the stages that a past case goes through to get its score, and all they read.
    stages: tuple[Stage, ...] = ()
    reads: tuple[object, ...] = ()

    @property
    def is_on_committed(self) -> bool:
        """Whether it learns from the items that are already decided, not from a history."""
        return isinstance(self.kind, LearnedStrategy) and self.kind.history == COMMITTED

    def asks_the_same(self, other: "FitTask") -> bool:
        """Whether both tasks fit the same kind and, for thresholds, after the same stages."""
        return (self.kind, self.reads) == (other.kind, other.reads)


def fit_tasks(policy: Policy) -> list[FitTask]:
    """A policy's tasks in order: thresholds after the scores they cut, and strategies last."""
    found = []
    for position, stage in enumerate(policy.stages):
        if isinstance(stage, RuleStage):
            continue
        place = "stage", stage.name
        if isinstance(stage.evaluate, Evaluator):
            found.append(FitTask(stage.name, place, stage.evaluate))
        if isinstance(kind := stage.thresholds, LearnedThresholds):
            stages = tuple(map(without_reasons, (*policy.stages[:position], scoring_only(stage))))
            reads = stages, loss_cells(policy, stages), kind.cells(policy.losses)
            found.append(FitTask(thresholds_slot(stage), place, kind, stages, reads))
    return found + [
        FitTask(resolution_slot(number), ("resolution", number), line.strategy)
        for number, line in enumerate(policy.resolve, 1)
        if isinstance(line.strategy, LearnedStrategy)
    ]


def scoring_only(stage: Stage) -> Stage:
    """The stage without its thresholds, so that it passes every item that it scores."""
    is_scored = isinstance(stage, ScoredStage)
    return stage.model_copy(update={"thresholds": ByHand()}) if is_scored else stage


def without_reasons(stage: Stage) -> Stage:
    """The stage without the `because` of a commitment, whose columns a history may lack."""
    if isinstance(stage, ScoredStage):
        return stage.model_copy(update={"accept_because": None, "reject_because": None})
    rules = [
        rule if rule.action == "defer" else rule.model_copy(update={"because": None})
        for rule in stage.rules
    ]
    return stage.model_copy(update={"rules": tuple(rules)})


def loss_cells(policy: Policy, stages: tuple[Stage, ...]) -> list[Node]:
    """The cells of the loss tables that these stages use."""
    return [
        cell
        for stage in stages
        if isinstance(stage, ScoredStage) and isinstance(stage.thresholds, LeastLoss)
        for cell in policy.losses[stage.thresholds.losses].cells()
    ]
