"""What a run did."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING

from threeway.guards.results import RunCheck
from threeway.metrics.backlog import Waiting
from threeway.training.fitting import Fitted
from threeway_core.compiler.plan import resolution_slot
from threeway_core.compiler.stages import thresholds_slot
from threeway_core.model.kinds import Model
from threeway_core.policy import Policy, ScoredStage
from threeway_core.strategies.base import LearnedStrategy

if TYPE_CHECKING:
    from threeway.sources.connectors.decisions import UpstreamRun


@dataclass(frozen=True)
class SourceSummary:
    """What a run found in one source."""

    name: str
    files: int
    rows: int
    unchanged: bool  # since the last run, so it was not read again
    left_out: int = 0  # past cases that no model learned from
    found: bool = True  # false while all of it is unknown
    matched: int | None = None  # for evidence: the items that have a row of it
    removed: int = 0  # rows that a snapshot lost
    older: int = 0  # rows that were ignored, as there is a later one
    erased: int = 0  # rows that were ignored, as their item is erased
    patched: int = 0  # rows that `--patch` gave
    identical: list[str] = field(default_factory=list)  # files that repeat another


@dataclass(frozen=True)
class ModelSummary:
    """What one model was learned from."""

    name: str
    history: str
    cases: int
    left_out: int
    file: str | None = None  # that it was read from instead


@dataclass(frozen=True)
class StageSummary:
    """This run's events, by what decided them: a stage, `resolve`, or the items' snapshot."""

    name: str
    accept: int
    reject: int
    defer: int
    thresholds: str | None
    learned: Model | None = None  # the cuts of learned thresholds, and how they were reached
    withdrawn: int = 0


@dataclass(frozen=True)
class ChallengerSummary:
    """Whether the run could keep its challenger."""

    path: str
    problem: str | None = None  # its kind, such as "could not be fitted"
    error: str | None = None  # in full, so it may quote a cell


@dataclass(frozen=True)
class RetentionSummary:
    """What became of the items that were settled longer ago than `retain` says."""

    erased: int
    held: int  # by `unless`
    undetermined: int  # kept, as it is unknown whether `unless` holds
    reconsidered: int  # kept, as a run may still change them


@dataclass(frozen=True)
class RunSummary:
    """What a run read, learned, decided and wrote."""

    decision: str
    run: int
    as_of: datetime
    dropped_settings: dict[str, str]  # the last run had these by `--set`, and this one did not
    events: int
    new_items: int
    totals: dict[str, int]  # of all the ledger's items
    withdrawn: int
    seal: str
    sources: list[SourceSummary]
    models: list[ModelSummary]
    stages: list[StageSummary]
    waiting: list[Waiting]
    requested: dict[str, int]  # the items for which this run ordered each evidence
    left_as_they_are: int  # items that were committed before this run
    left_despite_changes: int  # those of them for which it brought new data
    left_undetermined: int  # those that `reconsider` could not decide, for lack of a new column
    ledger: str
    outputs: list[str]
    retention: RetentionSummary | None = None
    challenger: ChallengerSummary | None = None
    checks: list[RunCheck] = field(default_factory=list)  # each expectation, and tripped guards
    dry_run: bool = False  # so all of this is what would have been, and nothing was written
    profile: str | None = None
    upstream: "list[UpstreamRun]" = field(default_factory=list)  # of each `decisions(…)`


def stage_summaries(
    policy: Policy, fitted: Mapping[str, Fitted], tally: Sequence[tuple[str, str, str | None, int]]
) -> list[StageSummary]:
    """The summary of each stage, and of whatever else decided items in this run.

    `tally` has the decider, the decision, the one before it, and the number of such events.
    """
    counts: Counter[tuple[str, str]] = Counter()
    for decider, decision, _, events in tally:
        counts[decider, decision] += events
    thresholds: dict[str, str | None] = {}
    cuts: dict[str, Model | None] = {}
    if counts[policy.items.name, "withdrawn"]:
        thresholds[policy.items.name] = None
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
            counts[name, "withdrawn"],
        )
        for name, text in thresholds.items()
    ]
