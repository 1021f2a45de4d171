"""All that the pages need of one commit of a ledger, worked out once."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np

from threeway.ledger import Key, Ledger, PastRuns, RunRecord, schema, standing_events
from threeway.reviews.audits import AuditDraw
from threeway.reviews.backlog import ReviewBacklog
from threeway.reviews.desk import Candidate
from threeway.reviews.item_values import values_seen
from threeway.reviews.review_lines import LastPlan, ReviewLines, review_rules
from threeway.web.dossiers import DeferredDossiers, Dossier, dossier_of
from threeway.web.listing import Mask, QueueListing, read_listing
from threeway.web.tables import fetch
from threeway_core.policy import Policy

# So many of the first have their pages prepared. The rest are read from the ledger when opened.
_PREPARED, _PREPARED_AUDITS = 200_000, 2_000


@dataclass(frozen=True)
class CaseFile:
    """What an item's page shows. One that is drawn for the audit has only its values."""

    candidate: Candidate
    dossier: Dossier | None
    show: dict[str, Any]
    reasons: Sequence[str] = ()
    proposed: dict[str, Any] = field(default_factory=dict)  # the terms that the spec would set

    @property
    def is_open(self) -> bool:
        """Whether it can be answered."""
        return not self.dossier or self.dossier.standing["decision"] == "defer"


@dataclass(frozen=True)
class QueueSnapshot:
    """The queue and the audit after one run, less the items that later runs have changed."""

    decision: str
    policy: Policy
    last: RunRecord  # the latest commit that it has taken note of
    seals: frozenset[str]  # of its ledger's runs, which tell it from one that it has replaced
    run: int  # whose values it has
    listing: QueueListing
    stands: Mask  # by place in the listing
    audits: dict[int, Candidate]  # by item, the oldest first
    _audit_items: dict[Key, int]
    _audit_values: dict[Key, dict[str, Any]]
    _dossiers: DeferredDossiers
    lines: ReviewLines
    is_outdated: bool = False  # items may have joined the queue since

    @classmethod
    def of(cls, ledger: Ledger) -> "QueueSnapshot":
        """The snapshot of an open ledger."""
        backlog = ReviewBacklog(ledger)
        listing = read_listing(ledger, backlog)
        prepared = ledger.database.register(listing.first_items(_PREPARED))
        audits, seals = (
            _audits(ledger),
            ledger.database.rows(f"SELECT seal FROM {schema.all_runs()}"),
        )
        return cls(
            ledger.decision,
            backlog.policy,
            ledger.latest(),
            frozenset(seal for (seal,) in seals),
            ledger.latest("run").run,
            listing,
            np.ones(len(listing.items), bool),
            audits,
            {one.key: item for item, one in audits.items()},
            _decided_on(ledger, dict(islice(audits.items(), _PREPARED_AUDITS))),
            DeferredDossiers(ledger, f"item IN (FROM {prepared})"),
            backlog.lines,
        )

    def after(self, ledger: Ledger, runs: Sequence[RunRecord]) -> "QueueSnapshot":
        """This one without the items that some later runs changed. None of those erased any."""
        if not runs:
            return self
        with ledger.whole_history():
            query = f"SELECT item FROM {schema.later_events()} WHERE run >= {runs[0].run}"
            changed = fetch(ledger.database, query)["item"].to_numpy()
        gone = set(np.intersect1d(changed, list(self.audits)).tolist())
        return replace(
            self,
            last=runs[-1],
            seals=self.seals | {run.seal for run in runs},
            stands=self.stands & ~np.isin(self.listing.items, changed),
            audits={item: one for item, one in self.audits.items() if item not in gone},
            is_outdated=self.is_outdated or any(run.kind != "review" for run in runs),
        )

    def place_of(self, key: Key) -> int | None:
        """An item's place in the listing, if it still stands there."""
        place = self.listing.place_of(key)
        return place if place is not None and self.stands[place] else None

    def candidate(self, place: int) -> Candidate:
        """The item at a place in the listing, as the desk names it."""
        listing = self.listing
        event, approvals = int(listing.events[place]), int(listing.approvals[place])
        return Candidate(listing.key_at(place), event, approvals, run=self.run)

    def audit_of(self, key: Key) -> Candidate | None:
        """The item, if it was waiting for a second opinion when the snapshot was taken."""
        return self.audits.get(self._audit_items.get(key, -1))

    def case(self, key: Key) -> CaseFile | None:
        """An item's page, if that has been prepared."""
        if (audit := self.audit_of(key)) and key in self._audit_values:
            return CaseFile(audit, None, self._audit_values[key])
        if (place := self.place_of(key)) is None:
            return None
        [row] = self.listing.rows([place])
        if not (dossier := self._dossiers.of(row["item"])):
            return None
        review = self.lines.at(row["line"])
        show = {one.label: row[self.listing.shown[one.label]] for one in review.show}
        proposed = {name: row[column] for name, column in self.listing.proposed.items()}
        return CaseFile(self.candidate(place), dossier, show, review.reasons, proposed)


def _audits(ledger: Ledger, among: str = "true") -> dict[int, Candidate]:
    rows = ledger.database.rows(f"FROM {AuditDraw(ledger).waiting()} WHERE {among} ORDER BY event")
    return {
        item: Candidate(tuple(key), event, is_audit=True, run=run)
        for item, *key, event, run, _ in rows
    }


def _decided_on(ledger: Ledger, audits: dict[int, Candidate]) -> dict[Key, dict[str, Any]]:
    keys = {(item, one.run): one.key for item, one in audits.items() if one.run}
    return {keys[seen]: values for seen, values in values_seen(ledger, keys).items()}


def case_of(ledger: Ledger, key: Key, item: int, is_blind: bool) -> CaseFile:
    """Any item's page, from an open ledger. `is_blind` hides a decision that awaits an opinion."""
    if is_blind and (audit := _audits(ledger, f"item = {item}").get(item)):
        return CaseFile(audit, None, _decided_on(ledger, {item: audit})[key])
    dossier = dossier_of(ledger, key, item)
    if dossier.standing["decision"] != "defer":
        return CaseFile(Candidate(key, dossier.standing["event"]), dossier, {})
    rules = review_rules(ledger, key)
    candidate = Candidate(
        key, dossier.standing["event"], rules.approvals, run=ledger.latest("run").run
    )
    terms = LastPlan(PastRuns(ledger)).proposed_terms(standing_events(ledger, [key])[0])
    return CaseFile(candidate, dossier, rules.show, rules.reasons, terms.get(item, {}))
