"""Past cases, in the form that a learned kind fits on."""

from dataclasses import dataclass

from threeway_core.database import Database
from threeway_core.values import ValueType


@dataclass(frozen=True)
class Cases:
    """A table with a column for each of the kind's attributes, in order, and the boolean `good`.

    Cases with an unknown label are already left out. Attributes may be null, and the order of the
    rows means nothing.
    """

    database: Database
    table: str
    types: tuple[ValueType, ...]

    @property
    def columns(self) -> list[str]:
        return [f"c{place}" for place in range(len(self.types))]
