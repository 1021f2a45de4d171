"""What a run learned from, and what the run before it already did of that."""

import json
from collections.abc import Mapping
from functools import cached_property

from threeway.engine.summary import SourceSummary
from threeway.ledger.file import Ledger
from threeway.ledger.past_runs import PastRuns
from threeway.ledger.source_states import record_sources
from threeway.ledger.transaction import RunTransaction
from threeway.sources.feeds import SourceSnapshot
from threeway.training.fitting import Fitted
from threeway_core import sql


class Provenance:
    """The histories and the models of a run."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._last = ledger.last_run("run")

    @cached_property
    def models(self) -> dict[str, Fitted]:
        """Those of the last run, by fingerprint."""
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

    def record_models(self, draft: RunTransaction, fitted: Mapping[str, Fitted]) -> None:
        for slot, one in fitted.items():
            about = {name: value for name, value in vars(one).items() if name != "model"}
            text = json.dumps(one.model, sort_keys=True)
            draft.record.models[slot] = about | {"sha256": draft.keep(text)}

    def record_history(
        self, draft: RunTransaction, reading: SourceSnapshot, fitted: Mapping[str, Fitted]
    ) -> SourceSummary:
        name, origins = reading.feed.name, reading.origins
        counts = reading.counts or self._last_counts(reading)
        files = list(zip(origins, counts, strict=True))
        record_sources(self._ledger, draft.number, name, files, reading.fingerprint)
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
        rows = self._ledger.database.rows(
            f"""SELECT rows FROM ledger_sources WHERE run = {self._last.run if self._last else 0}
            AND source = {sql.literal(reading.feed.name)} ORDER BY path"""
        )
        return [count for (count,) in rows] or [0] * len(reading.origins)
