"""Histories, read as if their cases were items, and the parts that they are dealt into."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

from threeway.fingerprints import fingerprint
from threeway.sources.feeds import SourceSnapshot
from threeway.sources.fields import field_for
from threeway.sources.resolver import SourceResolver
from threeway.sources.rows import Field
from threeway.training.arrived import is_awaited
from threeway.training.labels import label_field, require_clear_labels
from threeway_core import sql
from threeway_core.compiler.fit_tasks import fit_tasks
from threeway_core.compiler.variants import evaluators_of, without_reasons
from threeway_core.errors import DataError
from threeway_core.learning.training_set import Learner, class_counts
from threeway_core.model import subjects
from threeway_core.model.expressions import Arrived, Column, Context
from threeway_core.policy import History
from threeway_core.sql.database import Database
from threeway_core.sql.pipeline import only, over
from threeway_core.values import BOOLEAN, TIMESTAMP, fold
from threeway_dsl import Spec

_CLOCK = Field(subjects.AS_OF, TIMESTAMP, "clock", subjects.AS_OF, optional=True)


def never_came(evidence: str) -> str:
    """The name of a past case's flag that it surely had no row of this evidence."""
    return f".never came.{evidence}"


@dataclass(frozen=True)
class Sample:
    """Past cases. Nothing is read until `rows` is called."""

    database: Database
    fingerprint: str
    rows: Callable[[], str]  # a query for the columns of `subjects`, and `good`, perhaps unknown
    left_out: Callable[[], int] = int  # the history's rows with no known outcome, or unreadable

    def counts(self) -> tuple[int, int]:
        """The number of cases with a known outcome, and how many of them are good."""
        return class_counts(self.database, f"({self.rows()})")

    def where(self, condition: str) -> "Sample":
        """The cases that meet an SQL condition."""
        mark = fingerprint(self.fingerprint, condition)
        return Sample(self.database, mark, lambda: f"FROM ({self.rows()}) WHERE {condition}")

    def without(self, *columns: str) -> "Sample":
        """The same cases, less these columns."""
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
            table = self.database.temp_table(f"SELECT *, {draw} AS draw FROM ({known})")
            return f"FROM {table}"

        return Sample(self.database, fingerprint(self.fingerprint, seed), rows)

    def dealt(self, folds: int) -> "Sample":
        """Drawn cases, each with a `fold`. The folds get like shares of the good and the bad."""

        @cache
        def rows() -> str:
            turn = f"(row_number() OVER (ORDER BY good, draw) - 1) % {folds:d}"
            table = self.database.temp_table(f"SELECT *, {turn} AS fold FROM ({self.rows()})")
            return f"FROM {table}"

        return Sample(self.database, fingerprint(self.fingerprint, folds), rows)


class HistoryReader:
    """Reads a history: the columns that its label and its fit tasks need."""

    def __init__(
        self,
        spec: Spec,
        resolver: SourceResolver,
        history: History,
        also: Sequence[object] = (),
        extra: Mapping[str, Field] | None = None,
    ) -> None:
        """`also` has more parts of the policy to read for, and `extra` more columns by name."""
        policy = self._policy = spec.policy
        self._spec, self._database, self._history = spec, resolver.database, history
        parts = [
            task.kind if isinstance(task.kind, Learner) else task.reads
            for task in fit_tasks(policy)
            if task.kind.history == history.name
        ]
        weights = [kind.case_weight for kind in parts if isinstance(kind, Learner)]
        leaves = policy.reader.leaves([history.good, *parts, *also, *weights])
        self._columns = [leaf for leaf in leaves if isinstance(leaf, Column)]
        self._fields = {subjects.value_of(column): self.field(column) for column in self._columns}
        learned = {self.field(column).alias for column in policy.reader.columns([*parts, *also])}
        self._fields |= {
            name: label_field(field)
            for name, field in self._fields.items()
            if field.alias not in learned
        }
        self._fields |= extra or {}
        if Context(name="as_of") in leaves:
            self._fields[subjects.AS_OF] = _CLOCK
        self._may_be_empty = self._evidence_with_empty_cells()
        arrivals = [leaf for leaf in leaves if isinstance(leaf, Arrived)] + self._may_be_empty
        self._signs = {leaf: self._signs_of(leaf) for leaf in arrivals}
        fields = [
            *(sign for signs in self._signs.values() for sign in signs),
            *self._fields.values(),
        ]
        distinct = list({field.alias: field for field in fields}.values())
        self.reading = SourceSnapshot(spec, resolver, history, distinct, required=True)
        scope = policy.scope()
        good = scope.condition(history.good, "good")
        names = ", ".join(map(sql.identifier, self._inputs))
        self._labelled = scope.query.select(f"{names}, {good} AS good")
        awaited = [is_awaited(policy, evidence) for evidence in self._signs]
        mark = fingerprint(self.reading.fingerprint, self._inputs, self._labelled, awaited)
        self.sample = Sample(self._database, mark, lambda: self._rows, self._left_out)

    def field(self, column: Column) -> Field:
        """The field that reads a column from this history.

        There `bureau.rating` is `rating`, which may have a date format of its own.
        """
        field = field_for(self._policy, column)
        for other, kind in self._policy.types.items():
            is_twin = other.source == self._history.name and fold(other.name) == fold(column.name)
            if is_twin and kind.is_time and field.type.is_time:
                return field_for(self._policy, other)
        return field

    def _evidence_with_empty_cells(self) -> list[Arrived]:
        """The evidence for which a model must tell an empty cell from a row that never came."""
        policy = self._policy
        kinds = [kind for kind in evaluators_of(policy.stages).values() if kind.learns_empty_cells]
        sources = {one.source for one in policy.reader.columns(kinds) if one in self._columns}
        return [Arrived(evidence=one.name) for one in policy.evidence if one.name in sources]

    def _signs_of(self, evidence: Arrived) -> list[Field]:
        """The columns that may tell whether it came: `arrived(NAME)`, and then those of its own."""
        policy, name = self._policy, f"arrived({evidence.evidence})"
        deciding = (*map(without_reasons, policy.stages), *policy.losses.values())
        own = [
            c
            for c in policy.reader.columns(deciding) + self._columns
            if c.source == evidence.evidence
        ]
        stated = Field(name, BOOLEAN, name, name, optional=True)
        return [stated, *(replace(self.field(column), optional=True) for column in own)]

    @cached_property
    def _inputs(self) -> dict[str, str]:
        """A past case has not waited, and its evidence came if any of that has a value."""
        inputs = {subjects.AS_OF: "TIMESTAMP '2000-01-01'"}
        inputs |= {subjects.DEFERRED_SINCE: "NULL::TIMESTAMP"}
        inputs |= {subjects.arrived(one.name): "false" for one in self._policy.evidence}
        for evidence, (stated, *own) in self._signs.items():
            has_value = sql.any_of(f"{field.sql} IS NOT NULL" for field in own)
            inputs[subjects.arrived(evidence.evidence)] = f"coalesce({stated.sql}, {has_value})"
            if evidence in self._may_be_empty:
                # One empty cell alone is no sign that the whole row is missing.
                came = has_value if len({field.alias for field in own}) > 1 else "true"
                inputs[never_came(evidence.evidence)] = f"NOT coalesce({stated.sql}, {came})"
        return inputs | {name: field.sql for name, field in self._fields.items()}

    @cached_property
    def assumed(self) -> dict[str, bool]:
        """Whether each evidence that the history says nothing of is taken to have arrived."""
        found = {}
        for evidence, signs in self._signs.items():
            is_told = sql.any_of(f"{sign.sql} IS NOT NULL" for sign in signs)
            is_read = any(column.source == evidence.evidence for column in self._columns)
            if not (is_read or self._database.rows(f"FROM {self._table} WHERE {is_told} LIMIT 1")):
                found[evidence.evidence] = is_awaited(self._policy, evidence)
        return found

    @cached_property
    def _table(self) -> str:
        return self.reading.rows().to_table()

    @cached_property
    def _rows(self) -> str:
        table = self._table
        if subjects.AS_OF in self._fields and self._database.rows(
            f"FROM {table} WHERE invalid IS NULL AND {_CLOCK.sql} IS NULL LIMIT 1"
        ):
            raise DataError(
                f"the spec reads `as_of`, which a case of `{self._history.name}` does not have",
                "give the history a column `as_of`, with the time at which each case was decided",
            )
        assumed = {subjects.arrived(name): sql.literal(came) for name, came in self.assumed.items()}
        columns = sql.select_list(self._inputs | assumed)
        readable = f"SELECT {columns} FROM {table} WHERE invalid IS NULL"
        require_clear_labels(self._spec, self._database, self._history, readable)
        return over(readable, self._labelled)

    def _left_out(self) -> int:
        known, _ = self.sample.counts()
        return sum(self.reading.counts or ()) - known


class Histories:
    """A spec's histories. Each is found when it is first wanted."""

    def __init__(self, spec: Spec, resolver: SourceResolver) -> None:
        self._spec, self._resolver = spec, resolver
        self._found: dict[str, HistoryReader] = {}

    def sample(self, name: str) -> Sample:
        """The cases of the history with this name."""
        if name not in self._found:
            self._found[name] = HistoryReader(
                self._spec, self._resolver, self._spec.policy.history(name)
            )
        return self._found[name].sample

    @property
    def readings(self) -> list[SourceSnapshot]:
        """The snapshots of the histories that have been wanted so far."""
        return [reader.reading for reader in self._found.values()]
