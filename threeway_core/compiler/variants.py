"""Parts of a policy as they are applied to past cases, and what those parts read."""

from collections.abc import Iterable

from threeway_core.evaluators.base import Evaluator
from threeway_core.evaluators.boosted import Boosted
from threeway_core.evaluators.imported import Imported
from threeway_core.model.expressions import Constant, Node
from threeway_core.policy import Policy, Resolution, ScoredStage, Stage
from threeway_core.strategies.review import Review
from threeway_core.thresholds.base import Thresholds
from threeway_core.thresholds.by_hand import ByHand
from threeway_core.thresholds.least_loss import LeastLoss
from threeway_core.thresholds.lookahead import CheaperAction, Lookahead


def thresholds_of(stage: Stage) -> Thresholds | None:
    """A stage's thresholds, if it has a score."""
    return stage.thresholds if isinstance(stage, ScoredStage) else None


def evaluators_of(stages: Iterable[Stage]) -> dict[str, Evaluator]:
    """The evaluators of the stages that have one, by the stage's name."""
    scores = {stage.name: stage.evaluate for stage in stages if isinstance(stage, ScoredStage)}
    return {name: score for name, score in scores.items() if isinstance(score, Evaluator)}


def unpinned(policy: Policy, history: str) -> Policy:
    """The policy with its pinned models of a history to be fitted, as they may have seen it."""
    loose = {
        name: {"evaluate": kind.model_copy(update={"pinned": None, "saved": None})}
        for name, kind in evaluators_of(policy.stages).items()
        if kind.model_file and kind.history == history
    }
    stages = (stage.model_copy(update=loose.get(stage.name)) for stage in policy.stages)
    return policy.replace(stages=tuple(stages))


def with_thresholds(stage: Stage, thresholds: Thresholds) -> Stage:
    """The stage with other thresholds, if it has a score."""
    return stage.model_copy(update={"thresholds": thresholds}) if thresholds_of(stage) else stage


def scoring_only(stage: Stage) -> Stage:
    """The stage without its thresholds, so that it passes every item that it scores."""
    return with_thresholds(stage, ByHand())


def without_reasons(stage: Stage) -> Stage:
    """The stage without the `because` of a commitment, whose columns a history may lack."""
    if isinstance(stage, ScoredStage):
        # With none, trees would compile their own reasons, which is most of their SQL.
        blank = Constant(value=None) if isinstance(stage.evaluate, Boosted | Imported) else None
        return stage.model_copy(update={"accept_because": None, "reject_because": blank})
    rules = [
        rule if rule.action == "defer" else rule.model_copy(update={"because": None})
        for rule in stage.rules
    ]
    return stage.model_copy(update={"rules": tuple(rules)})


def bare_resolution(line: Resolution) -> Resolution:
    """The line with no reason and nothing to show. Its deadline counts from the deferral."""
    strategy = line.strategy if line.strategy.settles else Review()
    return Resolution(after=line.after, when=line.when, strategy=strategy)


def table_used(stage: Stage) -> str | None:
    """The name of the loss table that a stage decides each item by, if any."""
    thresholds = thresholds_of(stage)
    return thresholds.losses if isinstance(thresholds, LeastLoss | CheaperAction) else None


def tables_named(policy: Policy) -> list[str]:
    """The loss tables that any thresholds or strategy names."""
    kinds = [*map(thresholds_of, policy.stages), *(line.strategy for line in policy.resolve)]
    return [name for kind in kinds if (name := getattr(kind, "losses", None))]


def loss_cells(policy: Policy, stages: tuple[Stage, ...]) -> list[Node]:
    """The losses and prices that these stages decide by. A lookahead may read any of them."""
    if any(isinstance(thresholds_of(stage), Lookahead) for stage in stages):
        cells = [cell for name in tables_named(policy) for cell in policy.losses[name].cells()]
        return [*cells, *policy.prices.values()]
    tables = [name for stage in stages if (name := table_used(stage))]
    return [cell for name in tables for cell in policy.losses[name].cells()]
