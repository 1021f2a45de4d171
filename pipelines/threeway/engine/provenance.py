"""What a run learned from, and what the run before it already did of that."""

import json
from collections.abc import Mapping
from functools import cached_property

from threeway.engine.summary import SourceSummary
from threeway.ledger import Ledger, PastRuns, RunTransaction, record_sources, row_counts
from threeway.sources.feeds import SourceSnapshot
from threeway.training.fitting import Fitted


class Provenance:
    """The histories and the models of a run."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._last = ledger.last_run("run")

    @cached_property
    def models(self) -> dict[str, Fitted]:
        """The models of the last run, by fingerprint."""
        if self._last is None:
            return {}
        models = PastRuns(self._ledger).models(self._last)
        return {
            about["fingerprint"]: Fitted(
                models[slot],
                about["fingerprint"],
                about["history"],
                about["cases"],
                about["left_out"],
            )
            for slot, about in self._last.models.items()
        }

    def record_models(self, transaction: RunTransaction, fitted: Mapping[str, Fitted]) -> None:
        """Store each fitted model, and name it in the run's record."""
        for slot, one in fitted.items():
            about = {name: value for name, value in vars(one).items() if name != "model"}
            text = json.dumps(one.model, sort_keys=True)
            transaction.record.models[slot] = about | {"sha256": transaction.keep(text)}

    def record_history(
        self, transaction: RunTransaction, reading: SourceSnapshot, fitted: Mapping[str, Fitted]
    ) -> SourceSummary:
        """Record the files of a history, and give its summary."""
        name, origins = reading.feed.name, reading.origins
        counts = reading.counts or self._last_counts(reading)
        files = list(zip(origins, counts, strict=True))
        record_sources(self._ledger, transaction.number, name, files, reading.fingerprint)
        return SourceSummary(
            name=name,
            files=len(origins) + len(reading.listing.copies),
            rows=sum(counts),
            unchanged=reading.counts is None,
            left_out=min(
                (one.left_out for one in fitted.values() if one.history == name), default=0
            ),
            identical=reading.listing.copies,
        )

    def _last_counts(self, reading: SourceSnapshot) -> list[int]:
        counts = row_counts(self._ledger, self._last.run if self._last else 0, reading.feed.name)
        return counts or [0] * len(reading.origins)
