"""The columns of `subjects`, the relation that a plan reads: one row for each item to decide."""

from dataclasses import dataclass

from threeway_core import sql
from threeway_core.model.expressions import Arrived, Column

AS_OF = "as_of"
DEFERRED_SINCE = "deferred_since"  # null where the item is not deferred yet
INVALID = "invalid"  # the columns that could not be read, where `NullCauses.invalid` is set
GONE = "gone"  # its source no longer has the item, where `NullCauses.gone` is set


def value_of(column: Column) -> str:
    return f"{column.source}.{column.name}"


def unseen(leaf: Column | Arrived) -> str:
    return f".unseen.{value_of(leaf) if isinstance(leaf, Column) else arrived(leaf.evidence)}"


def arrived(evidence: str) -> str:
    """Null where the item has no value to find its evidence by."""
    return f".arrived.{evidence}"


def lacks(evidence: str) -> str:
    return f"({sql.identifier(arrived(evidence))} IS NOT TRUE)"


@dataclass(frozen=True)
class NullCauses:
    """Which nulls may stand for something other than an empty cell.

    Most ledgers have none, and then the plan spends nothing on them.
    """

    unseen: frozenset[Column | Arrived] = frozenset()
    invalid: bool = False
    absent: frozenset[str] = frozenset()  # evidence that has not been found: all of it is null
    gone: bool = False


NO_NULL_CAUSES = NullCauses()
