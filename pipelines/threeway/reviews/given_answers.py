"""What people have answered, as the ledger has sealed it."""

import json
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from threeway.engine.holds import IS_HELD
from threeway.ledger import Ledger, answering_runs, schema
from threeway.reviews.approvals import GivenAnswer
from threeway.reviews.item_values import changes_since, is_among, term_changes
from threeway_core import sql


def answer_log(ledger: Ledger) -> str:
    """A relation of the answers that no revert has dropped, with the columns of `schema.ANSWERS`.

    An answer's `effect` is `decided`, `approved`, `disputed` or `audit`.
    """
    if not ledger.gaps:
        return schema.answers()
    runs = sorted(answering_runs(ledger, ledger.latest().run))
    return f"(FROM {schema.answers()} WHERE run IN (SELECT unnest({sql.literal(runs)}::INT[])))"


def open_approvals(ledger: Ledger) -> str:
    """A relation of the answers to events that people have not settled.

    One `has_lapsed` if its item has changed since, or the terms that it accepts on. `is_open` says
    that the item is still deferred.
    """
    log, database = answer_log(ledger), ledger.database
    approvals = database.temp_table(
        f"""FROM {log} WHERE effect IN ('approved', 'disputed')
        AND event NOT IN (SELECT event FROM {log} WHERE effect = 'decided')"""
    )
    is_theirs = f"item IN (SELECT item FROM {approvals})"
    beside = database.temp_table(
        f"""FROM {approvals} JOIN (
            SELECT item, event AS standing, decision = 'defer' AS is_open, {IS_HELD} AS is_held
            FROM {schema.current_decisions(None, is_theirs)} WHERE {is_theirs}
        ) USING (item)"""
    )
    # An item that is held for a person changes with no new event.
    held = database.rows(f"SELECT DISTINCT item, run FROM {beside} WHERE is_held")
    changed = [seen for seen, changes in changes_since(ledger, held).items() if changes]
    accepts = "decision = 'accept' AND event = standing"
    accepted = database.rows(f"SELECT DISTINCT item, run FROM {beside} WHERE {accepts}")
    has_lapsed = f"""event != standing OR {is_among("item, run", changed)}
        OR ({accepts} AND {is_among("item, run", term_changes(ledger, accepted))})"""
    return f"(SELECT *, {has_lapsed} AS has_lapsed FROM {beside})"


def answers_by_event(ledger: Ledger, answers: str) -> dict[int, list[GivenAnswer]]:
    """Some rows of the `answer_log`, in the order in which they were given."""
    found = defaultdict(list)
    for row in ledger.database.records(f"FROM {answers} ORDER BY run, place"):
        found[row["event"]].append(given_answer(row))
    return dict(found)


def given_answer(row: Mapping[str, Any]) -> GivenAnswer:
    """The answer in a row that has the columns of the `answer_log`."""
    return GivenAnswer(
        row["reviewer"],
        row["decision"],
        row["reason"],
        row["note"],
        json.loads(row["terms"] or "{}"),
        row["answered_at"],
        bool(row["is_supervisor"]),
        row["receipt"],
    )
