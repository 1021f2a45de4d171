"""Recomputes many small runs under the same rules in one query, since planning is most of each."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from threeway.engine.decision_queries import Candidates, DecisionQueries, as_earlier
from threeway.ledger import PastRuns, RunRecord, absent_sources, schema

_FEWEST_RUNS = 4
_MOST_SUBJECTS = 3_000_000  # pairs of a run and an item that it may look at


def stretches(past: PastRuns, records: Sequence[RunRecord]) -> Iterator[list[RunRecord]]:
    """Deciding runs that can be recomputed together: each has the rules of the one before it."""
    ledger = past.ledger

    def rules(record: RunRecord) -> object:
        spec = record.spec_sha256, record.settings, record.language, record.program_version
        absent = absent_sources(ledger, record.run)
        return spec, record.model_digests, absent, ledger.lineage_of(record.run)

    for _, alike in groupby((record for record in records if record.kind == "run"), rules):
        _, *others = alike
        stretch: list[RunRecord] = []
        subjects = 0
        for record in others:
            stretch.append(record)
            subjects += record.events + record.withdrawn + record.defer
            subjects += record.accept + record.reject if past.policy(record).reconsider else 0
            if subjects >= _MOST_SUBJECTS or record is others[-1]:
                yield from [stretch] if len(stretch) >= _FEWEST_RUNS else []
                stretch, subjects = [], 0


class StretchQueries(DecisionQueries):
    """The queries for the events of each run of a stretch, which also give its `run`."""

    kept = ("item", "run")

    def __init__(self, past: PastRuns, stretch: Sequence[RunRecord]) -> None:
        last = stretch[-1]
        super().__init__(past, past.policy(last), last, past.models(last))
        numbers = ", ".join(str(record.run) for record in stretch)
        self._runs = f"""(SELECT run, as_of AS decided_at FROM {schema.all_runs()}
            WHERE run IN ({numbers}))"""
        self._first = stretch[0].run

    def _new_subjects(self, among: range | None) -> str:
        items = self.inputs.stored(self._policy.items.name).all()
        return self.inputs.in_runs(
            f"""(SELECT entry AS item, run, decided_at, NULL::TIMESTAMP AS deferred_since
            FROM {items} JOIN {self._runs} USING (run) WHERE NOT revised)"""
        )

    def _standing_subjects(self, among: Candidates) -> str:
        stood = f"""(SELECT *, lead(run, 1, {self._record.run}) OVER same_item AS replaced_in
            FROM {schema.log()} WHERE run < {self._record.run}
            WINDOW same_item AS (PARTITION BY item ORDER BY event)
            QUALIFY replaced_in >= {self._first} AND {among.decisions})"""
        return self.inputs.in_runs(
            f"""(SELECT runs.*, {as_earlier(bool(self._reconsidered_terms))}
            FROM {stood} stood JOIN {self._runs} runs
            ON stood.run < runs.run AND runs.run <= replaced_in)"""
        )
