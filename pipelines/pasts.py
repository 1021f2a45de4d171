"""Histories, read as if their cases were items, and the parts that they are dealt into."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from dsl import Spec
from pipelines.feeds import Reading, fingerprint
from pipelines.fields import field_for
from pipelines.sources.origins import Finder
from pipelines.sources.rows import Field
from threeway_core import sql, subjects
from threeway_core.cases import Learner, class_counts
from threeway_core.database import Database
from threeway_core.errors import DataError
from threeway_core.expressions import Column, Context
from threeway_core.lessons import lessons
from threeway_core.policy import History
from threeway_core.query import only, over
from threeway_core.values import TIMESTAMP, fold

_CLOCK = Field(subjects.AS_OF, TIMESTAMP, "clock", subjects.AS_OF, optional=True)


@dataclass(frozen=True)
class Sample:
    """Past cases. Nothing is read until `rows` is called."""

    database: Database
    fingerprint: str
    rows: Callable[[], str]  # a query for the columns of `subjects`, and `good`, perhaps unknown
    left_out: Callable[[], int] = int  # the history's rows with no known outcome, or unreadable

    def counts(self) -> tuple[int, int]:
        return class_counts(self.database, f"({self.rows()})")

    def where(self, condition: str) -> "Sample":
        mark = fingerprint(self.fingerprint, condition)
        return Sample(self.database, mark, lambda: f"FROM ({self.rows()}) WHERE {condition}")

    def without(self, *columns: str) -> "Sample":
        others = f"* EXCLUDE ({', '.join(columns)})"
        return Sample(
            self.database, self.fingerprint, lambda: f"SELECT {others} FROM ({self.rows()})"
        )

    def drawn(self, seed: int = 0) -> "Sample":
        """The cases with a known outcome, each with a random `draw` from 0 to 1."""

        @cache
        def rows() -> str:
            # Drawing on a case's place keeps equal cases apart, and sorting first means that the
            # order of the file does not matter.
            known = only(f"SELECT *, good IS NOT NULL AS is_known FROM ({self.rows()})", "is_known")
            names = ", ".join(map(sql.identifier, sorted(self.database.column_types(f"({known})"))))
            place = f"row_number() OVER (ORDER BY {names})"
            draw = f"md5_number_lower('{seed:d} ' || {place}) / pow(2, 64)"
            return f"FROM {stored(self.database, f'SELECT *, {draw} AS draw FROM ({known})')}"

        return Sample(self.database, fingerprint(self.fingerprint, seed), rows)

    def dealt(self, folds: int) -> "Sample":
        """Drawn cases, each with a `fold`. The folds get like shares of the good and the bad."""

        @cache
        def rows() -> str:
            turn = f"(row_number() OVER (ORDER BY good, draw) - 1) % {folds:d}"
            return f"FROM {stored(self.database, f'SELECT *, {turn} AS fold FROM ({self.rows()})')}"

        return Sample(self.database, fingerprint(self.fingerprint, folds), rows)


def stored(database: Database, query: str) -> str:
    table = database.new_name()
    database.run(f"CREATE TEMP TABLE {table} AS {query}")
    return table


class Past:
    """A history, with the columns that its label and its lessons read."""

    def __init__(
        self,
        spec: Spec,
        finder: Finder,
        history: History,
        also: Sequence[object] = (),
        extra: Mapping[str, Field] | None = None,
    ) -> None:
        """`also` has more parts of the policy to read for, and `extra` more columns by name."""
        policy = self._policy = spec.policy
        self._database, self._history = finder.database, history
        parts = [
            lesson.kind if isinstance(lesson.kind, Learner) else lesson.reads
            for lesson in lessons(policy)
            if lesson.kind.history == history.name
        ]
        leaves = policy.reader.leaves([history.good, *parts, *also])
        self._columns = [leaf for leaf in leaves if isinstance(leaf, Column)]
        self._fields = {subjects.value_of(column): self.field(column) for column in self._columns}
        self._fields |= extra or {}
        if Context(name="as_of") in leaves:
            self._fields[subjects.AS_OF] = _CLOCK
        distinct = list({field.alias: field for field in self._fields.values()}.values())
        self.reading = Reading(spec, finder, history, distinct, required=True)
        scope = policy.scope()
        good = scope.condition(history.good, "good")
        names = ", ".join(map(sql.identifier, self._inputs))
        self._labelled = scope.query.select(f"{names}, {good} AS good")
        mark = fingerprint(self.reading.fingerprint, self._inputs, self._labelled)
        self.sample = Sample(self._database, mark, lambda: self._rows, self._left_out)

    def field(self, column: Column) -> Field:
        """In a history, `bureau.rating` is `rating`, which may have a date format of its own."""
        field = field_for(self._policy, column)
        for other, kind in self._policy.types.items():
            is_twin = other.source == self._history.name and fold(other.name) == fold(column.name)
            if is_twin and kind.is_time and field.type.is_time:
                return field_for(self._policy, other)
        return field

    @cached_property
    def _inputs(self) -> dict[str, str]:
        """A past case has not waited, and its evidence came if any of that has a value."""
        inputs = {subjects.AS_OF: "TIMESTAMP '2000-01-01'"}
        inputs |= {subjects.DEFERRED_SINCE: "NULL::TIMESTAMP"}
        for evidence in self._policy.evidence:
            own = [self.field(c).sql for c in self._columns if c.source == evidence.name]
            has_value = sql.any_of(f"{value} IS NOT NULL" for value in own)
            inputs[subjects.arrived(evidence.name)] = has_value if own else "true"
        return inputs | {name: field.sql for name, field in self._fields.items()}

    @cached_property
    def _rows(self) -> str:
        table = self.reading.rows().to_table()
        if subjects.AS_OF in self._fields and self._database.rows(
            f"FROM {table} WHERE invalid IS NULL AND {_CLOCK.sql} IS NULL LIMIT 1"
        ):
            raise DataError(
                f"the spec reads `as_of`, which a case of `{self._history.name}` does not have",
                "give the history a column `as_of`, with the time at which each case was decided",
            )
        readable = f"SELECT {sql.select_list(self._inputs)} FROM {table} WHERE invalid IS NULL"
        return over(readable, self._labelled)

    def _left_out(self) -> int:
        known, _ = self.sample.counts()
        return sum(self.reading.counts or ()) - known


class Pasts:
    """A spec's histories. Each is found when it is first wanted."""

    def __init__(self, spec: Spec, finder: Finder) -> None:
        self._spec, self._finder = spec, finder
        self._found: dict[str, Past] = {}

    def sample(self, name: str) -> Sample:
        if name not in self._found:
            self._found[name] = Past(self._spec, self._finder, self._spec.policy.history(name))
        return self._found[name].sample

    @property
    def readings(self) -> list[Reading]:
        return [past.reading for past in self._found.values()]
