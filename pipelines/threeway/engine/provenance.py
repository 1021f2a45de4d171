"""What a run learned from, and what the run before it already did of that."""

import json
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from threeway.engine.summary import SourceSummary
from threeway.ledger import (
    Ledger,
    PastRuns,
    RunRecord,
    RunTransaction,
    record_query_inputs,
    record_sources,
    row_counts,
)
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
        return stored_models(self._ledger, self._last)

    def record_models(self, transaction: RunTransaction, fitted: Mapping[str, Fitted]) -> None:
        """Store each fitted model, and name it in the run's record."""
        transaction.record.models |= keep_models(transaction, fitted)

    def record_history(
        self, transaction: RunTransaction, reading: SourceSnapshot, fitted: Mapping[str, Fitted]
    ) -> SourceSummary:
        """Record the files of a history, and give its summary."""
        name, origins = reading.feed.name, reading.origins
        counts = reading.counts or self._last_counts(reading)
        files = list(zip(origins, counts, strict=True))
        record_sources(self._ledger, transaction.number, name, files, reading.fingerprint)
        record_query_inputs(self._ledger, transaction.number, name, reading.listing.inputs)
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


def stored_models(ledger: Ledger, record: RunRecord | None) -> dict[str, Fitted]:
    """The models that a run's record names, by fingerprint."""
    if record is None:
        return {}
    models = PastRuns(ledger).models(record)
    return {
        about["fingerprint"]: Fitted(
            models[slot], about["fingerprint"], about["history"], about["cases"], about["left_out"]
        )
        for slot, about in record.models.items()
    }


def keep_models(
    transaction: RunTransaction, fitted: Mapping[str, Fitted]
) -> dict[str, dict[str, Any]]:
    """Store each fitted model, and give what a run's record says of it, by slot."""
    return {
        slot: {
            name: value
            for name, value in vars(one).items()
            if name != "model" and value is not None
        }
        | {"sha256": transaction.keep(json.dumps(one.model, sort_keys=True))}
        for slot, one in fitted.items()
    }
