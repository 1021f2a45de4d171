"""What the checks of one run share: the run as it stands, decided but not yet sealed."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from threeway.guards.arrivals import SourceArrivals
from threeway.ledger import Inputs, Ledger, RunTransaction
from threeway.sources.resolver import SourceResolver
from threeway_core.model.kinds import Model
from threeway_core.policy import Policy
from threeway_core.sql.database import Database

FORCED_BY = "forced_by"  # in the details of a run that went on past a check


@dataclass(frozen=True)
class SourceNews:
    """What a run found in the items, or in one source of evidence."""

    is_found: bool
    rows: int | None  # in what came since the last run, patches apart; None if nothing did
    removed: int
    was_read: bool


@dataclass(frozen=True)
class CheckContext:
    """A run whose events are written and tallied."""

    transaction: RunTransaction
    inputs: Inputs
    models: Mapping[str, Model]
    resolver: SourceResolver
    news: Mapping[str, SourceNews]  # by source
    new_items: int
    verdicts: Mapping[int, tuple[str | None, ...]]  # what those of its events mean

    @property
    def ledger(self) -> Ledger:
        """The ledger, with the run's rows in it."""
        return self.transaction.ledger

    @property
    def database(self) -> Database:
        """The ledger's connection."""
        return self.ledger.database

    @property
    def policy(self) -> Policy:
        """The run's policy."""
        return self.transaction.spec.policy

    @property
    def run(self) -> int:
        """The run's number."""
        return self.transaction.number

    @cached_property
    def forced_runs(self) -> set[int]:
        """The earlier runs that went on past a check."""
        named = self.ledger.runs(f"contains(details, '{FORCED_BY}')")
        return {record.run for record in named if FORCED_BY in record.details}

    @cached_property
    def sources(self) -> dict[str, SourceArrivals]:
        """What runs have brought of the items and of each source of evidence, by name."""
        return {
            feed.name: SourceArrivals(self.ledger, self.inputs, feed, self.run, self.forced_runs)
            for feed in self.policy.facts
        }
