"""What a run read and learned, and what the run before it already did of that."""

import json
from collections.abc import Mapping
from functools import cached_property

from pipelines.feeds import Reading
from pipelines.fitting import Fitted
from pipelines.ledger.draft import Draft
from pipelines.ledger.file import Ledger
from pipelines.ledger.past_runs import PastRuns
from pipelines.summary import SourceSummary


class Provenance:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._readings: list[Reading] = []
        self._last = last = ledger.last_run("run")
        # After an erase, the ledger no longer holds all that an unchanged source does.
        self._was_erased = bool(last and ledger.runs(f"kind = 'erase' AND run > {last.run}"))
        query = f"""SELECT source, fingerprint, list(rows ORDER BY path) FROM ledger_sources
            WHERE run = {last.run if last else 0} GROUP BY ALL"""
        self._counts = {(name, mark): rows for name, mark, rows in ledger.database.rows(query)}

    def add(self, reading: Reading) -> None:
        self._readings.append(reading)

    def is_stored(self, reading: Reading) -> bool:
        """Whether the last run stored these very rows, so that there is no need to read them."""
        return (reading.feed.name, reading.fingerprint) in self._counts and not self._was_erased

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

    def record_sources(self, draft: Draft) -> None:
        self._ledger.append(
            "ledger_sources",
            [
                (draft.number, r.feed.name, o.label, o.size, rows, o.sha256, r.fingerprint)
                for r in self._readings
                for o, rows in zip(r.origins, self._rows_of(r), strict=True)
            ],
        )

    def record_models(self, draft: Draft, fitted: Mapping[str, Fitted]) -> None:
        for slot, one in fitted.items():
            about = {name: value for name, value in vars(one).items() if name != "model"}
            text = json.dumps(one.model, sort_keys=True)
            draft.record.models[slot] = about | {"sha256": draft.keep(text)}

    def summaries(self, fitted: Mapping[str, Fitted]) -> list[SourceSummary]:
        left_out = {one.history: one.left_out for one in fitted.values()}
        return [
            SourceSummary(
                name=reading.feed.name,
                files=len(reading.origins),
                rows=sum(self._rows_of(reading)),
                unchanged=bool(reading.origins) and reading.counts is None,
                left_out=left_out.get(reading.feed.name, 0),
            )
            for reading in self._readings
        ]

    def _rows_of(self, reading: Reading) -> list[int]:
        return reading.counts or self._counts.get((reading.feed.name, reading.fingerprint), [])
