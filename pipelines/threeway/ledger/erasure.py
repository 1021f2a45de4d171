"""Takes items out of the ledger: their events, their values, and the evidence that is theirs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from threeway.ledger import schema
from threeway.ledger.erased_keys import erased_among, mark_erased
from threeway.ledger.facts import (
    ITEMS,
    VersionedInput,
    has_item_keys,
    input_schema,
    item_keys,
    layouts,
    links_to,
)
from threeway.ledger.keys import Key, as_relation, find_items, no_item
from threeway.ledger.past_runs import PastRuns
from threeway.ledger.restating import delete_and_restate
from threeway.ledger.segment_folder import refuse_strays
from threeway.ledger.source_states import SourceState, last_states
from threeway.ledger.transaction import RunTransaction
from threeway_core import sql


@dataclass(frozen=True)
class _Evidence:
    """The rows of one source that only the erased items, under any spec, have seen."""

    erased: str  # a relation of their `entry` and key
    kept: str  # the same, of those that a later item may need and the source will not bring again


def erase_keys(transaction: RunTransaction, keys: Sequence[Key], all_evidence: bool) -> int:
    """Erase the items with these keys, and count the rows of evidence kept for later ones."""
    ledger, database = transaction.ledger, transaction.ledger.database
    refuse_strays(ledger.storage.folder, {one.name for one in ledger.storage.files().values()})
    with ledger.whole_history():
        items, given = find_items(ledger, keys), as_relation(keys)
    numbers = f"SELECT unnest({sql.literal(list(items.values()))}::BIGINT[]) AS item"
    erased = database.temp_table(numbers)
    evidence = _private_evidence(transaction, erased, given, all_evidence)
    found = set(items) | erased_among(ledger, keys)
    for one in evidence.values():
        found |= set(database.rows(f"SELECT * EXCLUDE entry FROM {one.erased}"))
    if absent := [key for key in keys if key not in found]:
        raise no_item(absent[0])
    _erase(transaction, erased, given, evidence)
    return sum(database.value(f"SELECT count(*) FROM {one.kept}") for one in evidence.values())


def erase_items(transaction: RunTransaction, items: str) -> None:
    """Erase the items whose numbers are in the column `item` of a table."""
    ledger, count = transaction.ledger, len(transaction.record.key_names)
    with ledger.whole_history():
        keys = ledger.database.temp_table(
            f"SELECT * EXCLUDE item FROM {item_keys(ledger, count)} SEMI JOIN {items} USING (item)"
        )
    _erase(transaction, items, keys, _private_evidence(transaction, items, keys, False))


def _erase(
    transaction: RunTransaction, items: str, keys: str, evidence: dict[str, _Evidence]
) -> None:
    ledger = transaction.ledger
    is_theirs = f"item IN (SELECT item FROM {items})"
    standing = f"FROM {schema.current_decisions()} WHERE {is_theirs}"
    for decision, count in ledger.database.rows(f"SELECT decision, count(*) {standing} GROUP BY 1"):
        transaction.count(None, decision, count)
    by_source = {ITEMS: f"entry IN (SELECT item FROM {items})"} | {
        source: f"entry IN (SELECT entry FROM {one.erased})" for source, one in evidence.items()
    }
    conditions = dict.fromkeys(
        (schema.FIRST_EVENTS, schema.LATER_EVENTS, *schema.ITEM_TABLES), is_theirs
    )
    conditions |= {
        one.table: by_source[one.source] for one in layouts(ledger) if one.source in by_source
    }
    conditions["ledger_removals"] = sql.any_of(
        f"(source = {sql.literal(source)} AND {is_erased})"
        for source, is_erased in by_source.items()
    )
    with ledger.whole_history():
        delete_and_restate(transaction, conditions)
    mark_erased(ledger, transaction.number, keys, erased=True)
    transaction.erased_keys = keys


def _private_evidence(
    transaction: RunTransaction, items: str, keys: str, all_evidence: bool
) -> dict[str, _Evidence]:
    states = last_states(transaction.ledger)
    with transaction.ledger.whole_history():
        return _evidence_ever_seen(transaction, items, keys, all_evidence, states)


def _evidence_ever_seen(
    transaction: RunTransaction,
    items: str,
    keys: str,
    all_evidence: bool,
    states: dict[str, SourceState],
) -> dict[str, _Evidence]:
    ledger, run = transaction.ledger, transaction.number
    known, past = layouts(ledger), PastRuns(ledger)
    policies = {id(policy): policy for policy in map(past.policy, ledger.runs("kind = 'run'"))}
    today = [transaction.spec.policy] if transaction.record.kind == "run" else []
    sources: dict[str, VersionedInput] = {}
    shared: set[str] = set()
    links: dict[str, set[str]] = defaultdict(set)  # each selects an item's `entry`, and a key
    own: set[str] = set()
    for policy in [*policies.values(), *today]:
        rows = VersionedInput(known, input_schema(policy, policy.items), run)
        for evidence in policy.evidence:
            shape = input_schema(policy, evidence)
            sources[shape.source] = VersionedInput(known, shape, run)
            (own if has_item_keys(policy, evidence) else shared).add(shape.source)
            fields = zip(links_to(policy, evidence) or rows.shape.key, shape.key, strict=True)
            columns = sql.select_list({key.alias: link.sql for link, key in fields})
            links[shape.source].add(f"SELECT entry, {columns} FROM {rows.all()}")
    private = {}
    for source, versions in sources.items():
        key = ", ".join(field.sql for field in versions.shape.key)
        linked = f"({' UNION ALL '.join(links[source])})"
        theirs = [f"FROM {keys}"] * (source in own)  # it may have come before its item
        others = ""
        if source in shared:
            theirs.append(f"SELECT {key} FROM {linked} WHERE entry IN (SELECT item FROM {items})")
            others = f"""ANTI JOIN (FROM {linked} WHERE entry NOT IN (SELECT item FROM {items}))
                USING ({key})"""
        table = ledger.database.temp_table(
            f"""SELECT DISTINCT evidence.entry, {key} FROM {versions.all()} evidence
            SEMI JOIN ({" UNION ALL ".join(theirs)}) USING ({key}) {others}"""
        )
        may_keep = source in shared and not all_evidence
        is_kept = _is_only_copy(versions, states.get(source)) if may_keep else "false"
        kept = ledger.database.temp_table(f"FROM {table} WHERE {is_kept}")
        private[source] = _Evidence(f"(FROM {table} ANTI JOIN {kept} USING (entry))", kept)
    return private


def _is_only_copy(versions: VersionedInput, state: SourceState | None) -> str:
    """The condition that an `entry` came by an incremental source, or by a patch that stands."""
    if not state or state.mode == "incremental":
        return "true"
    is_patched = f"coalesce({schema.RANK}, run) > {sql.literal(float(state.since))}"
    return f"entry IN (SELECT entry FROM {versions.all()} WHERE {is_patched})"
