"""The events of a revert: its corrections, and the answers of people that it carries over.

No row is undone. The revert's `Gap` hides the runs that it passes over, and what stood before
them stands again.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from threeway.ledger import schema
from threeway.ledger.facts import ITEMS, VersionedInput, input_schema, item_keys, layouts
from threeway.ledger.file import Ledger
from threeway.ledger.lineage import Gap
from threeway.ledger.records import REVERT, RunRecord
from threeway.ledger.stored_terms import terms_differ, terms_of
from threeway.ledger.transaction import RunTransaction
from threeway_core import sql
from threeway_core.errors import ThreewayError
from threeway_core.values import WITHDRAWN

_ANSWERING = ("review", "reopen", "withdraw")
_MOST_EXAMPLES = 3
_TEXTS = "decision, decided_by, waiting_for"


@dataclass(frozen=True)
class Correction:
    """The items that a revert moves from one decision to another, or to other terms."""

    from_: str
    to: str
    count: int
    examples: list[str]


@dataclass(frozen=True)
class Reversal:
    """What a revert changes."""

    reverted: list[int]
    changes: list[Correction]
    removed: int
    answers_kept: int
    answers_dropped: int


def revert_to(transaction: RunTransaction, to: int, reason: str, keep_answers: bool) -> Reversal:
    """Make a transaction, which has begun, the revert to a run."""
    ledger, record, database = transaction.ledger, transaction.record, transaction.ledger.database
    last, target = ledger.latest(), _target(ledger, to)
    lineage = ledger.lineage_of(to)
    reverted = [one.run for one in ledger.runs(f"run > {to} OR NOT {lineage.has_run}")]
    answering = sorted(answering_runs(ledger, last.run) - answering_runs(ledger, to))
    kept, dropped = (answering, []) if keep_answers else ([], answering)
    about = {"to": to, "reason": reason, "clock": target.clock.isoformat(), "kept_runs": kept}
    record.details[REVERT], record.key_names = about, target.key_names
    with ledger.whole_history():
        events = database.temp_table(revert_events(ledger, record))
        stored = _with_verdicts(transaction, events)
        transaction.add_later_events(f"FROM {stored} WHERE NOT is_answer", with_terms=True)
        about["passed_events"] = [target.last_event + 1, record.last_event + 1]
        transaction.add_later_events(f"FROM {stored} WHERE is_answer", with_terms=True)
        [counts] = database.rows(
            f"""SELECT count(*) FILTER (NOT stays), count(*) FILTER (is_answer),
                (SELECT count(DISTINCT item) FROM {schema.all_events()} WHERE {_is_of(dropped)})
            FROM {events}"""
        )
        reversal = Reversal(reverted, _corrections(transaction, events), *counts)
    for decision, previous, count in database.rows(
        f"""SELECT if(stays, decision, NULL), if(had_stood, previous, NULL), count(*)
        FROM {events} GROUP BY ALL"""
    ):
        transaction.count(decision, previous, count)
    _keep_items(transaction, f"SELECT item FROM {events} WHERE stays AND NOT was_known")
    ledger.add_gap(Gap.of(record))
    return reversal


def _target(ledger: Ledger, run: int) -> RunRecord:
    last = ledger.latest().run
    with ledger.whole_history():
        found = ledger.runs(f"run = {int(run)}")
    if not found:
        hint = "to undo the first run too, start a new ledger" if run < 1 else None
        raise ThreewayError(f"there is no run {run}", hint or f"the last is run {last}")
    if run == last:
        hint = "--to names the last run to keep, not one to undo"
        raise ThreewayError(f"run {run} is the last, so there is nothing to revert", hint)
    return found[0]


def revert_events(ledger: Ledger, revert: RunRecord) -> str:
    """A query, on the whole history, for a revert's events.

    Beside the columns of an event, `is_answer` says that it carries over a person's answer,
    `had_stood` that the item had a decision until now, `was_known` that it had one at the run
    reverted to, and `stays` that it has one from now on.
    """
    about = revert.details[REVERT]
    [target], last = ledger.runs(f"run = {about['to']}"), ledger.last_run(before=revert.run)
    assert last
    until_now, then = (
        f"(run <= {one.run} AND {ledger.lineage_of(one.run).has_event})" for one in (last, target)
    )
    is_kept = _is_of(about["kept_runs"])
    is_affected = f"""item IN (
        SELECT item FROM {schema.all_events()} WHERE {until_now} != {then} OR {is_kept})"""
    # A person who reopened what a reverted run had settled asked for no more than this revert does.
    is_moot = """answer.decision = 'defer' AND (target.item IS NULL
        OR (is_only_reopened AND target.decision = 'defer'
            AND (target.decided_by != 'review' OR target.waiting_for IS NULL)))"""
    answered = _is_of([*about["kept_runs"], *answering_runs(ledger, target.run)])
    return f"""WITH
        stood AS (FROM {schema.latest_events(f"{until_now} AND {is_affected}")}),
        target AS (FROM {schema.latest_events(f"{then} AND {is_affected}")}),
        answer AS (
            SELECT *, bool_and((decision = 'defer' AND waiting_for IS NULL) OR NOT {is_kept})
                OVER (PARTITION BY item) AS is_only_reopened
            FROM {schema.log()} WHERE {answered}
            QUALIFY event = max(event) OVER (PARTITION BY item) AND {is_kept}),
        kept AS (
            SELECT answer.* REPLACE (target.score AS score, if(answer.decision = 'defer',
                least(answer.deferred_since, {sql.literal(revert.as_of)}), NULL) AS deferred_since),
                true AS is_kept
            FROM answer LEFT JOIN target USING (item) WHERE NOT ({is_moot})),
        restored AS (FROM target ANTI JOIN stood USING (event) ANTI JOIN kept USING (item)),
        gone AS (
            SELECT item, '{WITHDRAWN}' AS decision, '{REVERT}' AS decided_by,
                {sql.literal(about["reason"])} AS reason, score
            FROM stood ANTI JOIN target USING (item) ANTI JOIN kept USING (item))
        SELECT item, now.decision, now.decided_by, now.reason, now.score, now.waiting_for,
            now.deferred_since AS deferred_earlier, now.terms, stood.terms AS previous_terms,
            coalesce(stood.decision, '{WITHDRAWN}') AS previous,
            coalesce(is_kept, false) AS is_answer, stood.item IS NOT NULL AS had_stood,
            target.item IS NOT NULL AS was_known, is_answer OR was_known AS stays
        FROM (FROM kept UNION ALL BY NAME FROM restored UNION ALL BY NAME FROM gone) now
        LEFT JOIN stood USING (item) LEFT JOIN target USING (item)"""


def answering_runs(ledger: Ledger, run: int) -> set[int]:
    """The runs of people whose answers hold after a run: those that count, or were carried over."""
    with ledger.as_after(run):
        records = ledger.runs(f"run <= {run} AND kind != 'run'")
    carried = (one.details[REVERT]["kept_runs"] for one in records if one.kind == REVERT)
    return {one.run for one in records if one.kind in _ANSWERING}.union(*carried)


def _is_of(runs: Iterable[int]) -> str:
    numbers = ", ".join(map(str, sorted(runs)))
    return f"run IN ({numbers})" if numbers else "false"


def _corrections(transaction: RunTransaction, events: str) -> list[Correction]:
    ledger, keys = transaction.ledger, schema.key_columns(len(transaction.record.key_names))
    has_other_terms = terms_differ(terms_of(transaction.record), "terms", "previous_terms")
    rows = ledger.database.rows(
        f"""SELECT previous, decision, count(*),
            arg_min(concat_ws(', ', {", ".join(keys)}), item, {_MOST_EXAMPLES})
        FROM {events} JOIN {item_keys(ledger, len(keys))} USING (item)
        WHERE decision != previous OR {has_other_terms}
        GROUP BY previous, decision ORDER BY previous, decision"""
    )
    return [Correction(*row) for row in rows]


def _with_verdicts(transaction: RunTransaction, events: str) -> str:
    """Store the texts that the events share; give the events with their `verdict` and `detail`."""
    ledger = transaction.ledger
    verdicts = ledger.database.temp_table(
        f"""SELECT row_number() OVER (ORDER BY {_TEXTS}) AS verdict, *
        FROM (SELECT DISTINCT {_TEXTS} FROM {events})"""
    )
    numbered = f"""(SELECT *, reason AS detail FROM {events}
        JOIN (SELECT verdict, [{_TEXTS}] AS texts FROM {verdicts}) ON texts = [{_TEXTS}])"""
    ledger.database.run(
        f"""INSERT INTO ledger_verdicts BY NAME
        SELECT DISTINCT {transaction.number} AS run, {schema.STORED_VERDICT}, {_TEXTS}
        FROM {numbered} ORDER BY ALL"""
    )
    return numbered


def _keep_items(transaction: RunTransaction, items: str) -> None:
    """Store again the rows of items that only reverted runs brought, but that a person settled.

    They are no news, and rank below any file.
    """
    ledger, policy, run = transaction.ledger, transaction.spec.policy, transaction.number
    known = layouts(ledger)
    stored = VersionedInput(known, input_schema(policy, policy.items), run - 1)
    rows = ledger.database.temp_table(
        f"SELECT entry, run FROM {stored.last_seen()} WHERE entry IN ({items})"
    )
    for layout in (one for one in known if one.source == ITEMS):
        fresh = {"run": str(run), "revised": "false", "changed": "false"}
        fresh |= {schema.RANK: "0"} if schema.RANK in layout.fields else {}
        ledger.storage.append(
            layout.table,
            f"""SELECT * REPLACE ({sql.select_list(fresh)})
            FROM {layout.rows} SEMI JOIN {rows} USING (entry, run) ORDER BY entry""",
        )
