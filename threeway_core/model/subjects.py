"""The columns of `subjects`, the relation that a plan reads: one row for each item to decide."""

from dataclasses import dataclass

from threeway_core import sql
from threeway_core.model.expressions import Arrived, Column

AS_OF = "as_of"
DEFERRED_SINCE = "deferred_since"  # null where the item is not deferred yet
INVALID = "invalid"  # the columns that could not be read, where `NullCauses.invalid` is set
GONE = "gone"  # its source no longer has the item, where `NullCauses.gone` is set


def value_of(column: Column) -> str:
    """The name of the column that holds an input's value."""
    return f"{column.source}.{column.name}"


def unseen(leaf: Column | Arrived) -> str:
    """The name of the flag that says that the ledger never stored this input for the item."""
    return f".unseen.{value_of(leaf) if isinstance(leaf, Column) else arrived(leaf.evidence)}"


def arrived(evidence: str) -> str:
    """The name of the flag that says that evidence arrived; null with no value to find it by."""
    return f".arrived.{evidence}"


def lacks(evidence: str) -> str:
    """The condition that the item is without that evidence. It is never null."""
    return f"({sql.identifier(arrived(evidence))} IS NOT TRUE)"


@dataclass(frozen=True)
class NullCauses:
    """The causes, other than an empty cell, that a null among the subjects may have.

    Most ledgers have none, and then the plan spends nothing on them.
    """

    unseen: frozenset[Column | Arrived] = frozenset()
    invalid: bool = False
    absent: frozenset[str] = frozenset()  # evidence that has not been found: all of it is null
    gone: bool = False


NO_NULL_CAUSES = NullCauses()
