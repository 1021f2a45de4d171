"""Finds items by the keys that people give."""

import unicodedata
from collections.abc import Sequence

from threeway.ledger import schema
from threeway.ledger.facts import item_keys
from threeway.ledger.file import Ledger
from threeway_core import sql
from threeway_core.errors import ThreewayError

Key = tuple[str, ...]
KeyPart = str | int


def keys_from(words: Sequence[KeyPart], names: Sequence[str]) -> list[Key]:
    """Group words into distinct keys: with two key columns, `a 1 b 2` is two keys."""
    if not words or len(words) % len(names):
        raise ThreewayError(f"a key has {len(names)} parts here: {', '.join(names)}")
    parts = [unicodedata.normalize("NFC", str(word).strip()) for word in words]
    starts = range(0, len(parts), len(names))
    return list(dict.fromkeys(tuple(parts[start : start + len(names)]) for start in starts))


def as_relation(keys: Sequence[Key]) -> str:
    """A relation of some keys, with the columns in which keys are stored."""
    values = ", ".join(f"({', '.join(map(sql.literal, key))})" for key in keys)
    return f"(FROM (VALUES {values}) given({', '.join(schema.key_columns(len(keys[0])))}))"


def is_among(columns: Sequence[str], keys: Sequence[Key]) -> str:
    """The condition that the columns hold one of the keys."""
    # The first test alone is one that a scan can apply before it reads anything else.
    firsts = ", ".join(sql.literal(key[0]) for key in keys)
    whole = ", ".join(map(sql.literal, keys))
    return f"({columns[0]} IN ({firsts}) AND [{', '.join(columns)}] IN ({whole}))"


def find_items(ledger: Ledger, keys: Sequence[Key]) -> dict[Key, int]:
    """The item number of each key that the ledger has."""
    columns = schema.key_columns(len(keys[0]))
    rows = ledger.database.rows(
        f"""SELECT item, {", ".join(columns)} FROM {item_keys(ledger, len(columns))}
        WHERE {is_among(columns, keys)}"""
    )
    return {tuple(key): item for item, *key in rows}


def require_items(ledger: Ledger, keys: Sequence[Key]) -> dict[Key, int]:
    """The item number of each key. Stops at one that the ledger lacks."""
    found = find_items(ledger, keys)
    for key in keys:
        if key not in found:
            raise no_item(key)
    return found


def standing_events(
    ledger: Ledger, keys: Sequence[Key]
) -> tuple[str, dict[Key, tuple[str, str, str | None]]]:
    """A relation of the items' standing events; and by key, the decision, decider and wait."""
    items = {item: key for key, item in require_items(ledger, keys).items()}
    events = f"(FROM {schema.current_decisions()} WHERE item IN ({', '.join(map(str, items))}))"
    rows = ledger.database.rows(
        f"SELECT item, decision, decided_by, waiting_for FROM {events} ORDER BY item"
    )
    return events, {items[item]: (decision, by, awaited) for item, decision, by, awaited in rows}


def no_item(key: Key) -> ThreewayError:
    """The error for a key that the ledger lacks."""
    hint = "a key is exact text, so `0042` is not `42`"
    return ThreewayError(f"the ledger has no item `{', '.join(key)}`", hint)
