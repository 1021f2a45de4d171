"""Moves confirmed answers from the desk's file into the ledger, each exactly once.

An answer's receipt is sealed with it. The ledger commits first and the file is told afterwards, so
after a kill between the two, the next recording finds the receipt and only tells the file.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from threeway import outputs
from threeway.ledger import REVERT, Ledger, RunTransaction, erased_among, schema, writing
from threeway.options import Resources, clock
from threeway.reviews.answers import Answers, read_answers
from threeway.reviews.audits import AuditDraw, opinions
from threeway.reviews.desk_store import DeskStore, Row
from threeway.reviews.item_values import ValueChange, value_changes
from threeway.reviews.manual_runs import commit, start_run
from threeway.reviews.recording import HAS_CHANGED, Recorder
from threeway.specs import AnyPath, load_spec
from threeway_core import sql
from threeway_core.values import fold

# A recorded answer stays a while, for pages that were made from the ledger as it was before.
_KEPT_FOR = timedelta(minutes=10)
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
}


@dataclass(frozen=True)
class Recording:
    """The run that recorded the waiting answers, if any; and how many went in, and back."""

    run: int | None = None
    recorded: int = 0
    returned: int = 0


def record_waiting(
    store: DeskStore,
    spec: AnyPath,
    path: Path,
    as_of: str | datetime | None,
    resources: Resources,
    rename_key: bool = False,
    adopt_outputs: bool = False,
) -> Recording:
    """Record all that waits in one `review` run, and send back what cannot be applied."""
    if not store.waiting():
        return Recording()
    loaded = load_spec(spec)
    with writing(path, loaded.policy, resources, False, rename_key) as ledger:
        # An answer neither waits for a clock that was set ahead, nor sets one ahead.
        wanted = min(clock(as_of, loaded.policy.dialect.timezone), clock(None))
        time = max(wanted, ledger.latest().clock).replace(tzinfo=UTC)
        transaction = start_run(ledger, loaded, "review", time, force=True)
        outputs.claim(transaction, adopt_outputs)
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
    ledger, answers = transaction.ledger, _as_answers(transaction, waiting)
    answers.set_aside("is_foreign", "the ledger has been replaced since `{key}` was answered")
    recorder = Recorder(transaction, answers)
    changed = f"SELECT seen_event::BIGINT, event FROM {answers.table} WHERE {HAS_CHANGED}"
    changes = value_changes(ledger, dict(ledger.database.rows(changed)))
    _set_aside_overtaken(answers)
    recorder.check_terms()
    recorder.count_approvals()
    problems = {wrong.row: wrong.problem for wrong in answers.wrong}
    names = {row["reviewer"] for entry, row in enumerate(waiting, 1) if entry not in problems}
    run = None
    if names:
        recorder.record()
        transaction.record.actor = ", ".join(sorted(names))
        run = commit(transaction).run
    with store.transaction():
        for entry, row in enumerate(waiting, 1):
            if entry in problems:
                why = returned_because(problems[entry], changes.get(row["event"], []))
                _mark(store, row["receipt"], **why)
            else:
                _mark(store, row["receipt"], state="recorded", run=run)
    return Recording(run, len(waiting) - len(problems), len(problems))


def _as_answers(transaction: RunTransaction, waiting: list[Row]) -> Answers:
    """Read as the rows of a file would be, and then joined to who gave each."""
    import pyarrow as pa

    ledger, policy = transaction.ledger, transaction.spec.policy
    terms = [json.loads(row["terms"]) for row in waiting]
    columns = {
        name: [(*row["key"], *[None] * place, None)[place] for row in waiting]
        for place, name in enumerate(schema.public_keys(policy.items.key))
    }
    columns |= {name: [row[name] for row in waiting] for name in ("decision", "reason")}
    columns["event"] = [str(row["event"]) for row in waiting]
    columns |= {t.name: [given.get(fold(t.name)) for given in terms] for t in policy.terms}
    table = pa.table({name: pa.array(cells, pa.string()) for name, cells in columns.items()})
    answers = read_answers(ledger, policy, table)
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


def _set_aside_overtaken(answers: Answers) -> None:
    answers.set_aside("decision = 'withdrawn'", "`{key}` has been withdrawn meanwhile")
    answers.set_aside(
        "decision != 'defer' AND NOT is_audit",
        "`{key}` has been settled meanwhile: {decision}, by {decided_by}",
    )
    answers.set_aside(HAS_CHANGED, "`{key}` has changed since it was answered")
    answers.set_aside("lost_terms IS NOT NULL", "the spec has no term {lost_terms} for `{key}`")
    if answers.count("is_audit"):
        ledger = answers.ledger
        answers.set_aside(
            f"is_audit AND NOT {AuditDraw(ledger).has()}", "`{key}` was not drawn for the audit"
        )
        answers.set_aside(
            f"is_audit AND event IN (SELECT event FROM {opinions(ledger)})",
            "`{key}` has a second opinion already",
        )


def returned_because(problem: str, changes: Sequence[ValueChange]) -> dict[str, object]:
    """The columns of an answer that goes back to its reviewer."""
    listed = json.dumps([vars(change) for change in changes], ensure_ascii=False)
    return {"state": "returned", "problem": problem, "changes": listed}


def _mark(store: DeskStore, receipt: str, **columns: object) -> None:
    columns["settled_at"] = clock(None)
    changes = ", ".join(f"{name} = ?" for name in columns)
    store.run(f"UPDATE answers SET {changes} WHERE receipt = ?", *columns.values(), receipt)


def tidy(store: DeskStore, ledger: Ledger) -> None:
    """Take out of the desk's file what the ledger has erased, and what it no longer needs."""
    width = len(ledger.latest().key_names)
    keys = [key for key in store.keys() if len(key) == width]  # noqa: SIM118
    if keys and (erased := erased_among(ledger, keys)):
        store.erase(erased)
    revert = ledger.last_run(REVERT)  # which may have dropped them, so that their items are open
    store.run(
        "DELETE FROM answers WHERE state = 'recorded' AND (settled_at < ? OR run < ?)",
        clock(None) - _KEPT_FOR,
        revert.run if revert else 0,
    )
