"""Moves confirmed answers from the desk's file into the ledger, each exactly once.

An answer's receipt is sealed with it. The ledger commits first and the file is told afterwards, so
after a kill between the two, the next recording finds the receipt and only tells the file.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC

from threeway import outputs
from threeway.engine.holds import IS_HELD
from threeway.ledger import Ledger, RunTransaction, schema, writing
from threeway.options import clock
from threeway.reviews.answers import Answers, as_texts, read_answers
from threeway.reviews.audits import AuditDraw, opinions
from threeway.reviews.desk_store import DeskStore, Row
from threeway.reviews.item_values import (
    Sighting,
    ValueChange,
    changes_since,
    is_among,
    term_changes,
)
from threeway.reviews.manual_runs import commit, start_run
from threeway.reviews.recording import ACCEPTS, HAS_CHANGED, Recorder
from threeway.reviews.waiting_answers import Writer
from threeway.specs import load_spec
from threeway_core import sql
from threeway_core.values import fold

_ABOUT = {
    "reviewer": "VARCHAR",
    "has_account": "BOOLEAN",
    "is_supervisor": "BOOLEAN",
    "note": "VARCHAR",
    "answered_at": "TIMESTAMP",
    "receipt": "VARCHAR",
    "is_audit": "BOOLEAN",
    "is_foreign": "BOOLEAN",
    "lost_terms": "VARCHAR",
    "seen_run": "INTEGER",
}
_Changes = dict[int, tuple[Sighting, list[ValueChange]]]  # by an answer's entry


@dataclass(frozen=True)
class Recording:
    """The run that recorded the waiting answers, if any; and how many went in, and back."""

    run: int | None = None
    recorded: int = 0
    returned: int = 0


def record_waiting(store: DeskStore, writer: Writer) -> Recording:
    """Record all that waits in one `review` run, and send back what cannot be applied."""
    if not store.waiting():
        return Recording()
    spec = load_spec(writer.spec, None, writer.profile)
    with writing(writer.ledger, spec.policy, writer.resources, False, writer.rename_key) as ledger:
        # An answer neither waits for a clock that was set ahead, nor sets one ahead.
        wanted = min(clock(writer.as_of, spec.policy.dialect.timezone), clock(None))
        time = max(wanted, ledger.latest().clock).replace(tzinfo=UTC)
        transaction = start_run(ledger, spec, "review", time, force=True)
        if not writer.adopt_ledger:
            transaction.refuse_other_profile()
        outputs.claim(transaction, writer.adopt_outputs)
        waiting = store.rows("SELECT * FROM answers WHERE state = 'waiting' ORDER BY place")
        waiting = _not_yet_sealed(store, ledger, waiting)
        return _record(store, transaction, waiting) if waiting else Recording()


def _not_yet_sealed(store: DeskStore, ledger: Ledger, waiting: list[Row]) -> list[Row]:
    receipts = f"SELECT unnest({sql.array([row['receipt'] for row in waiting])}::VARCHAR[])"
    query = f"SELECT receipt, run FROM {schema.answers()} WHERE receipt IN ({receipts})"
    sealed = dict(ledger.database.rows(query))
    with store.transaction():
        for receipt, run in sealed.items():
            _mark(store, receipt, state="recorded", run=run)
    return [row for row in waiting if row["receipt"] not in sealed]


def _record(store: DeskStore, transaction: RunTransaction, waiting: list[Row]) -> Recording:
    answers = _as_answers(transaction, waiting)
    answers.set_aside("is_foreign", "the ledger has been replaced since `{key}` was answered")
    recorder = Recorder(transaction, answers)
    changes = _changes(answers)
    _set_aside_overtaken(answers, [seen for seen, changed in changes.values() if changed])
    changes |= _set_aside_other_terms(answers)
    recorder.check_terms()
    recorder.count_approvals()
    problems = {wrong.row: wrong.problem for wrong in answers.wrong}
    names = {row["reviewer"] for entry, row in enumerate(waiting, 1) if entry not in problems}
    run = None
    if names:
        recorder.record()
        transaction.record.actor = ", ".join(sorted(names))
        run = commit(transaction, skips_empty=True).run
    with store.transaction():
        for entry, row in enumerate(waiting, 1):
            if entry in problems:
                why = returned_because(
                    problems[entry], changes[entry][1] if entry in changes else []
                )
                _mark(store, row["receipt"], **why)
            else:
                _mark(store, row["receipt"], state="recorded", run=run)
    return Recording(run, len(waiting) - len(problems), len(problems))


def _as_answers(transaction: RunTransaction, waiting: list[Row]) -> Answers:
    """Read as the rows of a file would be, and then joined to who gave each."""
    ledger, policy = transaction.ledger, transaction.spec.policy
    terms = [json.loads(row["terms"]) for row in waiting]
    columns = {
        name: [(*row["key"], *[None] * place, None)[place] for row in waiting]
        for place, name in enumerate(schema.public_keys(policy.items.key))
    }
    columns |= {name: [row[name] for row in waiting] for name in ("decision", "reason")}
    columns["event"] = [str(row["event"]) for row in waiting]
    columns |= {t.name: [given.get(fold(t.name)) for given in terms] for t in policy.terms}
    answers = read_answers(ledger, policy, as_texts(columns))
    seals = {run: ledger.seal_at(run) for run in {row["run"] for row in waiting}}
    known = {fold(term.name) for term in policy.terms}
    about = []
    for entry, (row, given) in enumerate(zip(waiting, terms, strict=True), 1):
        more = {
            "is_foreign": seals[row["run"]] != row["seal"],
            "lost_terms": ", ".join(sorted(given.keys() - known)) or None,
        }
        about.append([*((row | more)[name] for name in _ABOUT), entry])
    rows = sql.json_rows(json.dumps(about, default=str), [*_ABOUT.values(), "BIGINT"])
    named = f"(FROM {rows} about({', '.join(_ABOUT)}, entry))"
    answers.become(f"FROM {answers.table} JOIN {named} USING (entry)")
    return answers


def _changes(answers: Answers) -> _Changes:
    """What has changed. An item that is held for a person changes with no new event."""
    rows = answers.ledger.database.rows(
        f"SELECT entry, item, seen_run FROM {answers.table} WHERE {HAS_CHANGED} OR {IS_HELD}"
    )
    changes = changes_since(answers.ledger, {(item, run) for _, item, run in rows})
    return {entry: ((item, run), changes[item, run]) for entry, item, run in rows}


def _set_aside_other_terms(answers: Answers) -> _Changes:
    """Nobody accepts on terms that their page did not show."""
    rows = answers.ledger.database.rows(
        f"SELECT entry, item, seen_run FROM {answers.table} WHERE {ACCEPTS}"
    )
    changes = term_changes(answers.ledger, {(item, run) for _, item, run in rows})
    answers.set_aside(
        f"{ACCEPTS} AND {is_among('item, seen_run', changes)}",
        "the terms of `{key}` are not those shown, as the spec or a model has changed",
    )
    return {entry: ((item, run), changes.get((item, run), [])) for entry, item, run in rows}


def _set_aside_overtaken(answers: Answers, changed: list[Sighting]) -> None:
    answers.set_aside("decision = 'withdrawn'", "`{key}` has been withdrawn meanwhile")
    if answers.count("decision != 'defer' OR is_audit"):
        _set_aside_settled(answers)
    answers.set_aside(
        f"{HAS_CHANGED} OR {is_among('item, seen_run', changed)}",
        "`{key}` has changed since it was shown",
    )
    answers.set_aside("lost_terms IS NOT NULL", "the spec has no term {lost_terms} for `{key}`")


def _set_aside_settled(answers: Answers) -> None:
    """A settled item takes only a second opinion. While it may get one, nobody is told its fate."""
    is_drawn, given = AuditDraw(answers.ledger).has(), opinions(answers.ledger)
    answers.set_aside(f"NOT is_audit AND {is_drawn}", "`{key}` has been settled meanwhile")
    answers.set_aside(
        "decision != 'defer' AND NOT is_audit",
        "`{key}` has been settled meanwhile: {decision}, by {decided_by}",
    )
    answers.set_aside(
        f"is_audit AND NOT {HAS_CHANGED} AND NOT {is_drawn}", "`{key}` was not drawn for the audit"
    )
    answers.set_aside(
        f"is_audit AND event IN (SELECT event FROM {given})", "`{key}` has a second opinion already"
    )


def returned_because(problem: str, changes: Sequence[ValueChange]) -> dict[str, object]:
    """The columns of an answer that goes back to its reviewer."""
    listed = json.dumps([vars(change) for change in changes], ensure_ascii=False)
    return {"state": "returned", "problem": problem, "changes": listed}


def _mark(store: DeskStore, receipt: str, **columns: object) -> None:
    columns["settled_at"] = clock(None)
    changes = ", ".join(f"{name} = ?" for name in columns)
    store.run(f"UPDATE answers SET {changes} WHERE receipt = ?", *columns.values(), receipt)
