"""The work of a review desk, without its pages: claims, notes, answers, and their recording."""

import json
import secrets
import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import fields
from datetime import datetime, timedelta

from threeway.ledger import Key, desk_path, reading, reporting_failures
from threeway.options import DEFAULT_RESOURCES, Resources, clock
from threeway.reviews.accounts import identity
from threeway.reviews.approvals import Ballot, GivenAnswer, Reviewer
from threeway.reviews.desk_ledger import SealedAnswers, return_lapsed
from threeway.reviews.desk_recording import Recording as Recording
from threeway.reviews.desk_recording import record_waiting
from threeway.reviews.desk_status import Candidate as Candidate
from threeway.reviews.desk_status import ItemStatus as ItemStatus
from threeway.reviews.desk_status import Note, State
from threeway.reviews.desk_status import Returned as Returned
from threeway.reviews.desk_store import DeskStore
from threeway.reviews.desk_tidying import tidy
from threeway.reviews.given_answers import given_answer, open_approvals
from threeway.reviews.hand_terms import read_terms
from threeway.reviews.item_values import ValueChange
from threeway.reviews.waiting_answers import Writer
from threeway.specs import AnyPath, find_ledger
from threeway_core.errors import DataError, ThreewayError
from threeway_core.values import fold

CLAIM_LASTS = timedelta(minutes=15)
LEFT_FOR = timedelta(hours=8)  # so long, `take` does not offer a person what they have left
_COUNTS = "state IN ('waiting', 'recorded')"


class AnswerRefusedError(ThreewayError):
    """An answer that the desk does not confirm, and has not kept."""


class ReviewDesk:
    """The desk of one ledger. Threads may share it, and only `record` opens the ledger."""

    def __init__(
        self,
        spec: AnyPath,
        ledger: AnyPath | None = None,
        as_of: str | datetime | None = None,
        resources: Resources = DEFAULT_RESOURCES,
        profile: str | None = None,
    ) -> None:
        self.ledger_path, self._decision = find_ledger(spec, ledger, profile)
        self._writer = Writer(spec, profile, self.ledger_path, as_of, resources)
        with reading(self.ledger_path, self._decision, resources, only_catalog=True):
            self._store = DeskStore(desk_path(self.ledger_path))
        self._recording = threading.Lock()
        self._version: object = None
        self._texts = 0  # a count: a page may outlive an erase, so each one kept calls for a look
        self._follow_ledger()

    def close(self) -> None:
        """Close the desk's file. Answers that still wait stay in it."""
        self._store.close()

    def take(self, candidates: Iterable[Candidate], who: Reviewer) -> Candidate | None:
        """Claim the first of the candidates that waits for this person, if any does."""
        with self._store.transaction():
            found = next((one for one in candidates if self._waits_for(one, who)), None)
            if found:
                self._claim(found.key, who)
        return found

    def _waits_for(self, candidate: Candidate, who: Reviewer) -> bool:
        # A long queue may be passed over, so what needs no query comes first.
        lacks_account = candidate.approvals > 1 and not (who.has_account or candidate.is_audit)
        if lacks_account or candidate.event in self._sealed.answered:
            return False
        status, since = self.status(candidate), clock(None) - LEFT_FOR
        people = [answer.reviewer for answer in status.answers]
        people += [note.reviewer for note in status.notes if note.left_at > since]
        has_had_it = identity(who.name) in map(identity, people)
        return not (has_had_it or status.is_claimed_by_another(who) or status.refusal(who))

    def claim(self, key: Key, who: Reviewer) -> str:
        """Claim an item, or renew the claim, unless another has it. Gives the name of who has."""
        with self._store.transaction():
            holder = self._holder(key)
            if holder and identity(holder) != identity(who.name):
                return holder
            self._claim(key, who)
        return who.name

    def _claim(self, key: Key, who: Reviewer) -> None:
        """It takes the place of the person's earlier claim, and of a lapsed one on the item."""
        claim = _about(key, who) | {"until": clock(None) + CLAIM_LASTS}
        self._store.insert("claims", claim, "REPLACE")

    def _holder(self, key: Key) -> str | None:
        query = "SELECT reviewer FROM claims WHERE key = ? AND until > ?"
        claims = self._store.rows(query, tuple(key), clock(None))
        return claims[0]["reviewer"] if claims else None

    def release(self, who: Reviewer) -> None:
        """End a person's claim."""
        self._store.run("DELETE FROM claims WHERE person = ?", identity(who.name))

    def leave(self, key: Key, who: Reviewer, note: str | None = None) -> None:
        """Leave an item to others, with a note for them."""
        with self._store.transaction():
            left = {"note": _tidied(note), "left_at": clock(None)}
            self._store.insert("notes", _about(key, who) | left)
            self.release(who)
            self._texts += 1

    def reveal(self, candidate: Candidate, who: Reviewer) -> None:
        """Note that a person is shown an item's decision, and so can give no opinion on it."""
        seen = {"key": tuple(candidate.key), "event": candidate.event, "person": identity(who.name)}
        with self._store.transaction():
            self._store.insert("reveals", seen, "IGNORE")
            self._store.run(
                "DELETE FROM claims WHERE key = ? AND person = ?", seen["key"], seen["person"]
            )
            self._texts += 1

    def answer(
        self,
        candidate: Candidate,
        who: Reviewer,
        decision: str,
        reason: str | None = None,
        note: str | None = None,
        terms: Mapping[str, str] | None = None,
    ) -> ItemStatus:
        """Confirm an answer, which is on disk when this returns. Giving it twice adds nothing."""
        if decision not in ("accept", "reject"):
            raise AnswerRefusedError("An answer is accept or reject.")
        if not who.name.strip():
            raise AnswerRefusedError("An answer needs the name of who gives it.")
        sets_terms = terms and decision == "accept" and not candidate.is_audit
        by_hand = self._read_terms(terms or {}) if sets_terms else {}
        said = {"decision": decision, "reason": _tidied(reason), "note": _tidied(note)}
        with self._store.transaction():
            sealed, status = self._sealed, self.status(candidate)
            if any(_is_same(one, who, said, by_hand) for one in status.answers):
                return status
            if refusal := status.refusal(who):
                raise AnswerRefusedError(refusal)
            row = _about(candidate.key, who) | said | {"terms": json.dumps(by_hand)}
            row |= {"has_account": who.has_account, "is_supervisor": who.is_supervisor}
            row |= {"event": candidate.event, "is_audit": candidate.is_audit}
            row |= {"approvals": status.approvals, "seen_run": candidate.run or sealed.run}
            row |= {"run": sealed.run, "seal": sealed.seal, "answered_at": clock(None)}
            self._store.insert(
                "answers", row | {"receipt": secrets.token_hex(16), "state": "waiting"}
            )
            self._store.run("DELETE FROM claims WHERE key = ?", row["key"])
            self._dismiss("key = ?", row["key"], who)
            self._texts += 1
            return self.status(candidate)

    def _read_terms(self, terms: Mapping[str, str]) -> dict[str, str]:
        typed = {fold(name): text for name, given in terms.items() if (text := _tidied(given))}
        try:
            return read_terms(self._sealed.policy, typed)
        except DataError as error:
            raise AnswerRefusedError(f"Not confirmed: {error.message}.", error.hint) from None

    def status(self, candidate: Candidate) -> ItemStatus:
        """Where an item stands."""
        sealed, event, key = self._sealed, candidate.event, tuple(candidate.key)
        query = f"SELECT * FROM answers WHERE event = ? AND key = ? AND {_COUNTS} ORDER BY place"
        confirmed = list(map(given_answer, self._store.rows(query, event, key)))
        approvals = 1 if candidate.is_audit else candidate.approvals
        earlier = sealed.approvals.get(event, []) if approvals > 1 else []
        ballot = _ballot(approvals, earlier, confirmed)
        query = "SELECT reviewer, note, left_at FROM notes WHERE key = ? ORDER BY rowid"
        notes = [Note(**row) for row in self._store.rows(query, key)]
        query = "SELECT person FROM reveals WHERE event = ? AND key = ?"
        shown = self._store.rows(query, event, key) if candidate.is_audit else []
        state = "answered" if event in sealed.answered else _state(ballot)
        people = [row["person"] for row in shown]
        return ItemStatus(state, approvals, ballot.standing, self._holder(key), notes, people)

    def events_by_state(self) -> dict[State, set[int]]:
        """The events that are `answered`, `approved` or `disputed`, to filter a queue by."""
        sealed, confirmed, needed = self._sealed, defaultdict(list), {}
        for row in self._store.rows(f"SELECT * FROM answers WHERE {_COUNTS} ORDER BY place"):
            if row["event"] not in sealed.answered:
                confirmed[row["event"]].append(given_answer(row))
                needed[row["event"]] = row["approvals"]
        found: dict[State, set[int]] = {"approved": set(), "disputed": set()}
        found["answered"] = set(sealed.answered)
        for event in {*sealed.approvals, *confirmed}:
            earlier = sealed.approvals.get(event, [])
            ballot = _ballot(needed.get(event, len(earlier) + 1), earlier, confirmed[event])
            found[_state(ballot)].add(event)
        return found

    def returned(self, name: str | None = None) -> list[Returned]:
        """The answers that came back to a person, or to anyone, and that they have not seen to."""
        columns = ", ".join(field.name for field in fields(Returned))
        rows = self._store.rows(
            f"""SELECT {columns} FROM answers
            WHERE state = 'returned' AND person = coalesce(?, person) ORDER BY place""",
            name and identity(name),
        )
        for row in rows:
            row["changes"] = [ValueChange(**change) for change in json.loads(row["changes"])]
            row["is_audit"] = bool(row["is_audit"])
        return [Returned(**row) for row in rows]

    def dismiss(self, receipt: str, who: Reviewer) -> None:
        """Put away an answer that came back to this person. Answering its item again does too."""
        self._dismiss("receipt = ?", receipt, who)

    def _dismiss(self, condition: str, value: object, who: Reviewer) -> None:
        self._store.run(
            f"""UPDATE answers SET state = 'dismissed', changes = NULL
            WHERE state = 'returned' AND {condition} AND person = ?""",
            value,
            identity(who.name),
        )

    def waiting(self) -> int:
        """How many confirmed answers are still to be recorded."""
        return self._store.waiting()

    def record(self) -> Recording:
        """Record the answers that wait, in one run, and take note of any other change."""
        with self._recording:
            try:
                return record_waiting(self._store, self._writer)
            finally:
                self._follow_ledger()

    def _follow_ledger(self) -> None:
        with reporting_failures(self.ledger_path):
            stat = self.ledger_path.stat()
        version = stat.st_ino, stat.st_mtime_ns, stat.st_size, self._texts
        if version != self._version:
            with reading(self.ledger_path, self._decision, self._writer.resources) as ledger:
                approvals = open_approvals(ledger)
                self._sealed = SealedAnswers.of(ledger, approvals)
                return_lapsed(self._store, ledger, approvals)
                tidy(self._store, ledger)
            self._version = version


def _about(key: Key, who: Reviewer) -> dict[str, object]:
    return {"key": tuple(key), "person": identity(who.name), "reviewer": who.name}


def _tidied(text: str | None) -> str | None:
    """Half of a surrogate pair has no UTF-8, and could be neither stored nor sealed."""
    return (text or "").encode(errors="replace").decode().strip() or None


def _is_same(
    answer: GivenAnswer, who: Reviewer, said: Mapping[str, object], terms: Mapping[str, str]
) -> bool:
    is_theirs = identity(answer.reviewer) == identity(who.name)
    return is_theirs and answer.terms == terms and said.items() <= vars(answer).items()


def _ballot(approvals: int, sealed: list[GivenAnswer], confirmed: list[GivenAnswer]) -> Ballot:
    """An answer is in both places for a while after it is recorded."""
    receipts = {answer.receipt for answer in sealed}
    return Ballot(approvals, [*sealed, *(one for one in confirmed if one.receipt not in receipts)])


def _state(ballot: Ballot) -> State:
    if not ballot.standing:
        return "open"
    return "answered" if ballot.effect == "decided" else ballot.effect
