"""Keeps a challenger's text and models with a run. The monitor works out what it said from those.

So a run does nothing for it item by item, other than store the columns that only it reads.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from threeway.engine.provenance import keep_models, stored_models
from threeway.engine.summary import ChallengerSummary
from threeway.ledger import Ledger, RunRecord, RunTransaction
from threeway.options import Resources
from threeway.profiles import borrowed
from threeway.sources.feeds import resolver_for
from threeway.sources.resolver import Overrides
from threeway.specs import folder_of, read_spec_text
from threeway.training.fitting import Fitted, fit_models
from threeway_core.model.expressions import Column
from threeway_core.model.sources import Select, within
from threeway_core.policy import Facts, Input, Policy
from threeway_core.sql.database import Database
from threeway_core.values import fold
from threeway_dsl import Diagnostic, Spec, parse

DETAIL = "challenger"  # its key in a run's details


class Challenger:
    """A challenger's part in one run. Whatever goes wrong with it goes into `summary`."""

    def __init__(self, champion: Spec, path: str) -> None:
        self.summary = ChallengerSummary(path)
        self.champion = champion  # which will also store the columns that the challenger reads
        self._fitted: dict[str, Fitted] = {}
        with self._failing_as("could not be read"):
            self._spec = _load(champion, folder_of(champion) / path)
        if not self.summary.problem:
            with self._failing_as("reads other data than the spec"):
                watched = (*champion.policy.watched, *_columns(self._spec, champion.policy))
                self.champion = replace(champion, policy=champion.policy.replace(watched=watched))

    def fit(
        self, ledger: Ledger, known: Mapping[str, Fitted], sources: Overrides, resources: Resources
    ) -> None:
        """Fit its models, unless they are among the champion's `known` ones or the last run's."""
        if self.summary.problem:
            return
        histories = self._spec.policy.histories
        names = {fold(name) for feed in histories for name, _ in within(feed.name, feed.source)}
        overrides = {name: given for name, given in sources.items() if fold(name) in names}
        last = ledger.last_run("run")
        stored = stored_models(ledger, last and challenger_of(last))
        stored |= {model.fingerprint: model for model in known.values()}
        # On a connection of its own, as a failed statement can spoil the one that it ran on.
        with (
            self._failing_as("could not be fitted"),
            Database(resources.duckdb_settings) as database,
        ):
            resolver = resolver_for(self._spec, database, overrides)
            self._fitted = fit_models(self._spec, resolver, stored)

    def record(self, transaction: RunTransaction) -> None:
        """Seal its text and models. Of a failure only the kind, as an error may quote a cell."""
        detail: dict[str, object] = {"path": self.summary.path}
        if self.summary.problem:
            detail["problem"] = self.summary.problem
        else:
            detail["sha256"] = transaction.keep(self._spec.text)
            detail["models"] = keep_models(transaction, self._fitted)
        transaction.record.details[DETAIL] = detail

    def warnings(self) -> list[Diagnostic]:
        """What `check` says of it."""
        if not self.summary.problem:
            return []
        message = f"the challenger {self.summary.problem}, so runs will go on without it"
        hint = str(self.summary.error).replace("\n", "\n    ")
        return [Diagnostic(self.champion.places["challenger", 1], message, hint, "warning")]

    @contextmanager
    def _failing_as(self, problem: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # even a fault of ours must not cost the run
            self.summary = ChallengerSummary(self.summary.path, problem, str(error) or repr(error))


def challenger_of(record: RunRecord) -> RunRecord | None:
    """The run's record with its challenger's text and models, if it had one that worked."""
    detail = record.details.get(DETAIL, {})
    if "sha256" not in detail:
        return None
    return replace(record, spec_sha256=detail["sha256"], models=detail["models"], settings={})


def _load(champion: Spec, path: Path) -> Spec:
    """It learns from the champion's data, so the champion's profile moves its sources too."""
    profile = champion.profile and borrowed(champion.profile, Path(champion.path), path)
    return parse(read_spec_text(path), str(path), read=read_spec_text, profile=profile)


def _columns(challenger: Spec, champion: Policy) -> Iterator[Input]:
    """The columns that the challenger decides on, under the champion's names for their sources."""
    policy = challenger.policy
    twins = {policy.items.name: champion.items}
    twins |= {a.name: b for a in policy.evidence for b in champion.evidence if _named_alike(a, b)}
    for feed in policy.facts:
        if feed.name not in twins or _rows_of(feed) != _rows_of(twins[feed.name]):
            raise challenger.error(
                (policy.statement_of(feed), feed.name),
                f"a challenger decides on the rows that the run stores, and `{feed.name}` is not"
                " among them as it is declared here",
                "declare it with the same key, `on` and query in both specs",
            )
    for column in policy.deciding_columns:
        twin = Column(source=twins[column.source].name, name=column.name)
        yield Input(column=twin, type=policy.types[column])


def _named_alike(first: Facts, second: Facts) -> bool:
    return fold(first.name) == fold(second.name)


def _rows_of(feed: Facts) -> tuple[object, ...]:
    """What says which rows a source has. Its paths do not, as the specs may be in two folders."""
    query = feed.source.sql.split() if isinstance(feed.source, Select) else None
    return [*map(fold, feed.key)], [*map(fold, feed.on)], query
