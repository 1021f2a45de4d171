"""Rewrites the ledger without some items. Deleting rows would leave their bytes in the file."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from threeway.ledger import schema
from threeway.ledger.digests import table_digests
from threeway.ledger.erased_keys import erased_among, mark_erased
from threeway.ledger.facts import (
    ITEMS,
    VersionedInput,
    has_item_keys,
    input_schema,
    layouts,
    links_to,
)
from threeway.ledger.file import Ledger
from threeway.ledger.keys import Key, find_items, is_among, no_item
from threeway.ledger.past_runs import PastRuns
from threeway.ledger.records import Digests
from threeway.ledger.source_states import last_states
from threeway.ledger.transaction import RunTransaction
from threeway_core import sql


def erase_keys(transaction: RunTransaction, keys: Sequence[Key], all_evidence: bool) -> int:
    """Copy the ledger without some items, and count the rows of evidence kept for later ones.

    It leaves the transaction begun, in a replacement file, with the digests that it must restate.
    """
    ledger, database = transaction.ledger, transaction.ledger.database
    items = find_items(ledger, keys)
    entries = {ITEMS: set(items.values())}
    found, kept = set(items) | erased_among(ledger, keys), 0
    states = last_states(ledger)
    for source, (rows, is_shared) in _private_evidence(ledger, transaction.number, keys).items():
        # A later item may need such a row, and an incremental source will not bring it again.
        if (
            is_shared
            and not all_evidence
            and (source not in states or states[source].mode == "incremental")
        ):
            kept += len(rows)
            continue
        entries[source] = {entry for entry, *_ in rows}
        found |= {tuple(key) for _, *key in rows}
    if absent := [key for key in keys if key not in found]:
        raise no_item(absent[0])

    is_theirs = _is_in("item", entries[ITEMS])
    is_erased = dict.fromkeys((schema.FIRST_EVENTS, schema.LATER_EVENTS), is_theirs)
    is_erased |= {
        one.table: _is_in("entry", entries.get(one.source, set())) for one in layouts(ledger)
    }
    is_erased["ledger_removals"] = sql.any_of(
        f"(source = {sql.literal(source)} AND {_is_in('entry', numbers)})"
        for source, numbers in entries.items()
    )
    standing = f"FROM {schema.current_decisions()} WHERE {is_theirs}"
    for decision, count in database.rows(f"SELECT decision, count(*) {standing} GROUP BY ALL"):
        transaction.count(None, decision, count)
    touched = {
        table: {run for (run,) in database.rows(f"SELECT DISTINCT run FROM {table} WHERE {erased}")}
        for table, erased in is_erased.items()
    }

    ledger.start_replacement()
    database.run("COPY FROM DATABASE ledger TO replacement (SCHEMA)")
    for table in ledger.tables():  # a table that someone added to the file is theirs to keep
        name, erased = sql.identifier(table), is_erased.get(table, "false")
        database.run(f"INSERT INTO {name} FROM ledger.main.{name} WHERE NOT {erased}")
    transaction.begin()
    transaction.create_views()
    _restate(transaction, touched)
    mark_erased(ledger, transaction.number, keys, erased=True)
    return kept


def _is_in(column: str, numbers: set[int]) -> str:
    return f"({column} IN ({', '.join(map(str, sorted(numbers)))}))" if numbers else "false"


def _private_evidence(
    ledger: Ledger, run: int, keys: Sequence[Key]
) -> dict[str, tuple[list[tuple[Any, ...]], bool]]:
    """By source: the entry and key of each row that only these items, under any spec, have seen;
    and whether its rows are of a kind that items share.
    """
    known, past = layouts(ledger), PastRuns(ledger)
    is_erased = is_among(schema.key_columns(len(keys[0])), keys)
    sources: dict[str, VersionedInput] = {}
    shared: set[str] = set()
    claims: dict[str, set[str]] = defaultdict(set)  # each selects a key, and whose it is
    for policy in map(past.policy, ledger.runs("kind = 'run'")):
        items = VersionedInput(known, input_schema(policy, policy.items), run)
        for evidence in policy.evidence:
            shape = input_schema(policy, evidence)
            sources[shape.source] = VersionedInput(known, shape, run)
            links = ", ".join(link.sql for link in links_to(policy, evidence) or items.shape.key)
            claims[shape.source].add(f"SELECT [{links}], {is_erased} FROM {items.all()}")
            if not has_item_keys(policy, evidence):
                shared.add(shape.source)
            else:  # it may have come before its item
                claims[shape.source].add(
                    f"SELECT unnest([{', '.join(map(sql.literal, keys))}]), true"
                )
    private = {}
    for source, versions in sources.items():
        key = ", ".join(field.sql for field in versions.shape.key)
        claimed = f"({' UNION ALL '.join(claims[source])}) claims(key, is_erased)"
        rows = ledger.database.rows(
            f"""SELECT DISTINCT entry, {key} FROM {versions.all()} WHERE [{key}] IN (
                SELECT key FROM {claimed} WHERE is_erased
                EXCEPT SELECT key FROM {claimed} WHERE NOT is_erased)"""
        )
        private[source] = rows, source in shared
    return private


def _restate(transaction: RunTransaction, touched: dict[str, set[int]]) -> None:
    current: dict[str, Digests] = {}
    for record in transaction.ledger.runs():
        current |= {str(record.run): record.digests} | record.restated
    for table, runs in touched.items():
        digests = table_digests(transaction.ledger.database, table, _is_in("run", runs))
        for run in runs:
            restated = transaction.record.restated.setdefault(str(run), dict(current[str(run)]))
            del restated[table]
            restated |= {table: digests[run]} if run in digests else {}
