"""What a policy has to learn, in the order that it must be learned."""

from dataclasses import dataclass

from threeway_core.compiler.plan import resolution_slot
from threeway_core.compiler.purchases import priced_ahead
from threeway_core.compiler.stages import thresholds_slot
from threeway_core.compiler.variants import (
    bare_resolution,
    loss_cells,
    scoring_only,
    tables_named,
    thresholds_of,
    with_thresholds,
    without_reasons,
)
from threeway_core.evaluators.base import Evaluator
from threeway_core.learning.training_set import COMMITTED, Learner
from threeway_core.model.expressions import Arrived
from threeway_core.policy import Policy, Resolution, ScoredStage, Stage
from threeway_core.strategies.base import LearnedStrategy
from threeway_core.strategies.min_cost import MinCost
from threeway_core.thresholds.learned import LearnedThresholds
from threeway_core.thresholds.lookahead import CheaperAction, Lookahead, LookaheadBeforeBuying


@dataclass(frozen=True)
class FitTask:
    """One model to fit: an evaluator, a stage's thresholds, or a strategy."""

    slot: str  # where its model is among the models
    place: tuple[str, str | int]  # the statement that it was written in
    kind: Learner | LearnedThresholds | Lookahead
    # For thresholds: the stages that a past case goes through to get its score, and all they read.
    stages: tuple[Stage, ...] = ()
    reads: tuple[object, ...] = ()
    resolve: tuple[Resolution, ...] = ()  # for a lookahead, whose cases go on to the end

    @property
    def is_on_committed(self) -> bool:
        """Whether it learns from the items that are already decided, not from a history."""
        return isinstance(self.kind, LearnedStrategy) and self.kind.history == COMMITTED

    def asks_the_same(self, other: "FitTask") -> bool:
        """Whether both tasks fit the same kind and, for thresholds, after the same stages."""
        return (self.kind, self.reads) == (other.kind, other.reads)


def fit_tasks(policy: Policy) -> list[FitTask]:
    """A policy's tasks in order: thresholds after the scores they cut, and strategies last.

    A lookahead needs the stages after it. So from the first one on, every evaluator comes first,
    then the lookaheads from the last to the first, and then the other thresholds.
    """
    in_turn: list[FitTask] = []
    lookaheads: list[FitTask] = []
    postponed: list[FitTask] = []
    # A draft lacks any loss table that has an error, and thresholds may read them all.
    has_tables = policy.losses.keys() >= set(tables_named(policy))
    for position, stage in enumerate(policy.stages):
        if not isinstance(stage, ScoredStage):
            continue
        if isinstance(stage.evaluate, Evaluator) and stage.evaluate.history:
            in_turn.append(FitTask(stage.name, ("stage", stage.name), stage.evaluate))
        kind = stage.thresholds if has_tables else None
        if isinstance(kind, Lookahead):
            lookaheads.insert(0, _lookahead_task(policy, position, kind))
        elif isinstance(kind, LearnedThresholds):
            (postponed if lookaheads else in_turn).append(_cuts_task(policy, position, kind))
    strategies = [
        FitTask(resolution_slot(number), ("resolution", number), line.strategy)
        for number, line in enumerate(policy.resolve, 1)
        if isinstance(line.strategy, LearnedStrategy)
    ]
    return in_turn + lookaheads + postponed + strategies


def _cuts_task(policy: Policy, position: int, kind: LearnedThresholds) -> FitTask:
    def before_buying(stage: Stage) -> Stage:
        if isinstance(own := thresholds_of(stage), Lookahead):
            return with_thresholds(stage, LookaheadBeforeBuying(**dict(own)))
        return stage

    *earlier, stage = policy.stages[: position + 1]
    stages = tuple(map(without_reasons, (*map(before_buying, earlier), scoring_only(stage))))
    reads = stages, loss_cells(policy, stages), kind.cells(policy.losses)
    return FitTask(thresholds_slot(stage), ("stage", stage.name), kind, stages, reads)


def _lookahead_task(policy: Policy, position: int, kind: Lookahead) -> FitTask:
    """What is not fitted yet passes every case on its way here, and is `CheaperAction` after."""
    stages, is_postponed = [], False
    for index, stage in enumerate(map(without_reasons, policy.stages)):
        own = thresholds_of(stage)
        is_postponed |= isinstance(own, Lookahead)
        if is_postponed and index <= position and isinstance(own, Lookahead | LearnedThresholds):
            stages.append(scoring_only(stage))
        elif index > position and isinstance(own, LearnedThresholds):
            stages.append(with_thresholds(stage, CheaperAction(losses=kind.losses)))
        else:
            stages.append(stage)
    *_, last = (one.name for one in stages if isinstance(one, ScoredStage) and one.chance_of)
    cheaper = {"strategy": MinCost(stage=last, losses=kind.losses)}
    resolve = tuple(
        line.model_copy(update=cheaper) if isinstance(line.strategy, LearnedStrategy) else line
        for line in map(bare_resolution, policy.resolve)
    )
    arrivals = [Arrived(evidence=name) for name in priced_ahead(policy, position)]
    reads = stages, resolve, loss_cells(policy, policy.stages), arrivals
    stage = policy.stages[position]
    return FitTask(
        thresholds_slot(stage), ("stage", stage.name), kind, tuple(stages), reads, resolve
    )
