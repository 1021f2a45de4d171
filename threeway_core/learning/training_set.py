"""Past cases, in the form that a learned kind fits on."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from threeway_core import sql
from threeway_core.model.expressions import Attribute
from threeway_core.model.kinds import HistoryName, Kind, Model
from threeway_core.sql.database import Database
from threeway_core.values import ValueType

COMMITTED = "committed"  # in place of a history: the items that stages or people decided


@dataclass(frozen=True)
class TrainingSet:
    """A table with a column for each of the kind's attributes, in order, and the boolean `good`.

    Cases with an unknown label are already left out. Attributes may be null, and the order of the
    rows means nothing.
    """

    database: Database
    table: str
    types: tuple[ValueType, ...]
    is_weighted: bool = False  # then it also has `weight`, which is positive

    @property
    def columns(self) -> list[str]:
        """The names of the attributes' columns: c0, c1 and so on."""
        return [f"c{index}" for index in range(len(self.types))]

    @property
    def complete(self) -> str:
        """A relation of the cases that have every attribute."""
        known = sql.all_of(f"{column} IS NOT NULL" for column in self.columns)
        return f"(FROM {self.table} WHERE {known})"

    def counts(self) -> tuple[int, int]:
        """How many cases there are, and how many of them are good."""
        return class_counts(self.database, self.table)

    def arrays(self, values: Iterable[str], order: str, among: str | None = None) -> list[Any]:
        """Numpy arrays of `values`, over the relation `among`, or else the complete cases.

        Rounding depends on the order of a sum, so `order` must tell any two different cases apart.
        """
        columns = {f"v{index}": value for index, value in enumerate(values)}
        query = f"SELECT {sql.select_list(columns)} FROM {among or self.complete} ORDER BY {order}"
        return list(self.database.connection.execute(query).fetchnumpy().values())


def class_counts(database: Database, relation: str) -> tuple[int, int]:
    """How many rows have a known outcome, and how many of them are good."""
    [(count, good)] = database.rows(f"SELECT count(good), count(*) FILTER (good) FROM {relation}")
    return count, good


class Learner(Kind):
    """A kind that learns from the attributes of past cases."""

    positional = ("history",)

    history: HistoryName

    @property
    @abstractmethod
    def attributes(self) -> tuple[Attribute, ...]:
        """The expressions that it reads, from past cases and from items alike."""

    @property
    def case_weight(self) -> Attribute | None:
        """How much each past case counts, if not all the same."""
        return None

    def categorical(self, types: Sequence[ValueType]) -> Sequence[int]:
        """The indices of the attributes whose values are levels, which it must have seen."""
        return range(len(types))

    def usable(self, cases: TrainingSet) -> str:
        """A relation of the cases that it learns from."""
        return cases.complete

    @abstractmethod
    def fit(self, cases: TrainingSet) -> Model:
        """Learn a JSON model, which must not depend on the order of the cases."""
