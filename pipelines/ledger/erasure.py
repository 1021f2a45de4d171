"""Rewrites the ledger without some items. Deleting rows would leave their bytes in the file."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from pipelines.ledger import schema
from pipelines.ledger.digests import table_digests
from pipelines.ledger.draft import Draft
from pipelines.ledger.facts import ITEMS, Versions, layouts, links_to, shape_of
from pipelines.ledger.file import Ledger
from pipelines.ledger.keys import Key, find_items, is_among, no_item
from pipelines.ledger.past_runs import PastRuns
from pipelines.ledger.records import Digests
from threeway_core import sql


def erase_keys(draft: Draft, keys: Sequence[Key]) -> None:
    """Leaves the draft begun, in a replacement file, with the digests that it must restate."""
    ledger, database = draft.ledger, draft.ledger.database
    items = find_items(ledger, keys)
    entries = {ITEMS: set(items.values())}
    found = set(items)
    for source, rows in _private_evidence(ledger, draft.number, keys).items():
        entries[source] = {entry for entry, *_ in rows}
        found |= {tuple(key) for _, *key in rows}
    if absent := [key for key in keys if key not in found]:
        raise no_item(absent[0])

    is_theirs = _is_in("item", entries[ITEMS])
    is_erased = dict.fromkeys((schema.FIRST_EVENTS, schema.LATER_EVENTS), is_theirs)
    is_erased |= {
        one.table: _is_in("entry", entries.get(one.source, set())) for one in layouts(ledger)
    }
    standing = f"FROM {schema.standing()} WHERE {is_theirs}"
    for decision, count in database.rows(f"SELECT decision, count(*) {standing} GROUP BY ALL"):
        draft.count(None, decision, count)
    touched = {
        table: {run for (run,) in database.rows(f"SELECT DISTINCT run FROM {table} WHERE {erased}")}
        for table, erased in is_erased.items()
    }

    ledger.start_replacement()
    database.run("COPY FROM DATABASE ledger TO replacement (SCHEMA)")
    for table in ledger.tables():  # a table that someone added to the file is theirs to keep
        name, erased = sql.identifier(table), is_erased.get(table, "false")
        database.run(f"INSERT INTO {name} FROM ledger.main.{name} WHERE NOT {erased}")
    draft.begin()
    draft.create_views()
    _restate(draft, touched)


def _is_in(column: str, numbers: set[int]) -> str:
    return f"({column} IN ({', '.join(map(str, sorted(numbers)))}))" if numbers else "false"


def _private_evidence(
    ledger: Ledger, run: int, keys: Sequence[Key]
) -> dict[str, list[tuple[Any, ...]]]:
    """By source, the entry and key of each row that only these items, under any spec, could see."""
    known, past = layouts(ledger), PastRuns(ledger)
    is_erased = is_among(schema.key_columns(len(keys[0])), keys)
    sources: dict[str, Versions] = {}
    claims: dict[str, set[str]] = defaultdict(set)  # each selects a key, and whose it is
    for policy in map(past.policy, ledger.runs("kind = 'run'")):
        items = Versions(known, shape_of(policy, policy.items), run)
        for evidence in policy.evidence:
            shape = shape_of(policy, evidence)
            sources[shape.source] = Versions(known, shape, run)
            links = ", ".join(link.sql for link in links_to(policy, evidence) or items.shape.key)
            claims[shape.source].add(f"SELECT [{links}], {is_erased} FROM {items.all()}")
            if not evidence.on:  # it may have come before its item
                claims[shape.source].add(
                    f"SELECT unnest([{', '.join(map(sql.literal, keys))}]), true"
                )
    private = {}
    for source, versions in sources.items():
        key = ", ".join(field.sql for field in versions.shape.key)
        claimed = f"({' UNION ALL '.join(claims[source])}) claims(key, is_erased)"
        private[source] = ledger.database.rows(
            f"""SELECT DISTINCT entry, {key} FROM {versions.all()} WHERE [{key}] IN (
                SELECT key FROM {claimed} WHERE is_erased
                EXCEPT SELECT key FROM {claimed} WHERE NOT is_erased)"""
        )
    return private


def _restate(draft: Draft, touched: dict[str, set[int]]) -> None:
    current: dict[str, Digests] = {}
    for record in draft.ledger.runs():
        current |= {str(record.run): record.digests} | record.restated
    for table, runs in touched.items():
        digests = table_digests(draft.ledger.database, table, _is_in("run", runs))
        for run in runs:
            restated = draft.record.restated.setdefault(str(run), dict(current[str(run)]))
            del restated[table]
            restated |= {table: digests[run]} if run in digests else {}
