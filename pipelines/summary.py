"""What a run did."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from pipelines.backlog import Waiting
from pipelines.fitting import Fitted
from threeway_core.kinds import Model
from threeway_core.plan import resolution_slot
from threeway_core.policy import Policy, ScoredStage
from threeway_core.resolvers.base import LearnedStrategy
from threeway_core.stages import thresholds_slot


@dataclass(frozen=True)
class SourceSummary:
    name: str
    files: int
    rows: int
    unchanged: bool  # since the last run, so it was not read again
    left_out: int  # past cases with no known outcome


@dataclass(frozen=True)
class StageSummary:
    """This run's events, by what decided them: a stage or `resolve`."""

    name: str
    accept: int
    reject: int
    defer: int
    thresholds: str | None
    learned: Model | None = None  # the cuts of learned thresholds, and how they were reached


@dataclass(frozen=True)
class RunSummary:
    decision: str
    run: int
    as_of: datetime
    events: int
    new_items: int
    totals: dict[str, int]  # of all the ledger's items
    seal: str
    sources: list[SourceSummary]
    stages: list[StageSummary]
    waiting: list[Waiting]
    left_as_they_are: int  # items that were committed before this run
    left_despite_changes: int  # those of them for which it brought new data
    ledger: str
    outputs: list[str]


def stage_summaries(
    policy: Policy, fitted: Mapping[str, Fitted], tally: Sequence[tuple[str, str, str | None, int]]
) -> list[StageSummary]:
    """`tally` has the decider, the decision, the one before it, and the number of such events."""
    counts: Counter[tuple[str, str]] = Counter()
    for decider, decision, _, events in tally:
        counts[decider, decision] += events
    thresholds: dict[str, str | None] = {}
    cuts: dict[str, Model | None] = {}
    for stage in policy.stages:
        thresholds[stage.name] = None
        if isinstance(stage, ScoredStage):
            learned = fitted.get(thresholds_slot(stage))
            model = cuts[stage.name] = learned.model if learned else None
            thresholds[stage.name] = stage.thresholds.describe(policy.lets, policy.losses, model)
    if policy.resolve:
        trees = [
            line.strategy.describe(fitted[resolution_slot(number)].model)
            for number, line in enumerate(policy.resolve, 1)
            if isinstance(line.strategy, LearnedStrategy)
        ]
        thresholds["resolve"] = "; ".join(trees) or None
    return [
        StageSummary(
            name,
            counts[name, "accept"],
            counts[name, "reject"],
            counts[name, "defer"],
            text,
            cuts.get(name),
        )
        for name, text in thresholds.items()
    ]
