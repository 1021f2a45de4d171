"""The keys that must stay erased. The ledger keeps only their salted hashes."""

from collections.abc import Sequence

from threeway.ledger import schema
from threeway.ledger.file import Ledger
from threeway.ledger.keys import Key, as_relation
from threeway_core import sql
from threeway_core.errors import ThreewayError

_ERASED = f"""SELECT digest FROM {schema.whole("ledger_erased")}
    GROUP BY digest HAVING arg_max(erased, run)"""


def has_erased_keys(ledger: Ledger) -> bool:
    """Whether any key is erased and not readmitted."""
    return bool(ledger.database.rows(f"{_ERASED} LIMIT 1"))


def is_erased(key: Sequence[str]) -> str:
    """The condition that a key, given as SQL for its parts or for an integer, is erased."""
    return f"({_digest(key)} IN ({_ERASED}))"


def mark_erased(ledger: Ledger, run: int, keys: str, erased: bool) -> None:
    """Record that the keys in a relation are erased, or readmitted."""
    parts = list(ledger.database.column_types(keys))
    ledger.storage.append(
        "ledger_erased",
        f"""SELECT {run} AS run, {_digest(parts)} AS digest, {sql.literal(erased)} AS erased
        FROM {keys} ORDER BY digest""",
    )


def erased_among(ledger: Ledger, keys: Sequence[Key]) -> set[Key]:
    """Those of the keys that are erased."""
    parts = schema.key_columns(len(keys[0]))
    return set(ledger.database.rows(f"FROM {as_relation(keys)} WHERE {is_erased(parts)}"))


def readmit_keys(ledger: Ledger, run: int, keys: Sequence[Key]) -> None:
    """Record that erased keys may come again."""
    if others := set(keys) - erased_among(ledger, keys):
        hint = "a key is exact text, so `0042` is not `42`"
        raise ThreewayError(f"`{', '.join(min(others))}` is not erased", hint)
    mark_erased(ledger, run, as_relation(keys), erased=False)


def _digest(key: Sequence[str]) -> str:
    salt = "(SELECT seal FROM ledger_runs ORDER BY run LIMIT 1)"
    return f"sha256(concat_ws(chr(31), {salt}, {', '.join(key)}))"
