"""Fits the learned kinds on their histories, unless the ledger already has that very model."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from dsl import Spec
from pipelines.feeds import Reading, field_for, fingerprint
from pipelines.sources.origins import Finder
from pipelines.sources.rows import Field
from threeway_core import sql, subjects
from threeway_core.cases import Cases
from threeway_core.errors import DataError
from threeway_core.evaluators.base import Evaluator
from threeway_core.expressions import Column
from threeway_core.kinds import Model
from threeway_core.policy import History, Policy, ScoredStage
from threeway_core.query import over
from threeway_core.scope import Scope
from threeway_core.values import TEXT, fold


@dataclass(frozen=True)
class Fitted:
    model: Model
    fingerprint: str  # of the data and the part of the spec that it was learned from
    history: str
    cases: int
    left_out: int  # rows whose outcome is unknown, or that could not be read


def evaluators(policy: Policy) -> dict[str, Evaluator]:
    """By the name of their stage."""
    return {
        stage.name: stage.evaluate
        for stage in policy.stages
        if isinstance(stage, ScoredStage) and isinstance(stage.evaluate, Evaluator)
    }


class Past:
    """A history, with the columns that its label and its learners read."""

    def __init__(self, spec: Spec, finder: Finder, history: History) -> None:
        self._policy, self._database, self._history = spec.policy, finder.database, history
        learners = [
            kind for kind in evaluators(spec.policy).values() if kind.history == history.name
        ]
        columns = spec.policy.reader.columns([history.good, *learners])
        self._fields = {column: self._field(column) for column in columns}
        distinct = list({field.alias: field for field in self._fields.values()}.values())
        self.reading = Reading(spec, finder, history, distinct, required=True)

    def _field(self, column: Column) -> Field:
        """In a history, `bureau.rating` is `rating`, which may have a date format of its own."""
        field = field_for(self._policy, column)
        for other, kind in self._policy.types.items():
            is_twin = other.source == self._history.name and fold(other.name) == fold(column.name)
            if is_twin and kind.is_time and field.type.is_time:
                return field_for(self._policy, other)
        return field

    @cached_property
    def _table(self) -> str:
        return self.reading.rows().to_table()

    def fit(self, evaluator: Evaluator, stored: Mapping[str, Fitted]) -> Fitted:
        """`stored` has earlier models by their fingerprints."""
        scope = Scope(self._policy.lets, self._policy.types)
        values = [scope.term(attribute.expr) for attribute in evaluator.attributes]
        columns = {f"c{place}": value.sql for place, value in enumerate(values)}
        query = scope.query.select(
            sql.select_list(columns | {"good": scope.condition(self._history.good, "good")})
        )
        identity = fingerprint(self.reading.fingerprint, evaluator, query)
        if identity in stored:
            return stored[identity]
        inputs = {subjects.value_of(column): field.sql for column, field in self._fields.items()}
        rows = f"SELECT {sql.select_list(inputs)} FROM {self._table} WHERE invalid IS NULL"
        database, table = self._database, self._database.new_name()
        database.run(f"CREATE TEMP TABLE {table} AS {over(rows, query)}")
        database.run(f"DELETE FROM {table} WHERE good IS NULL")
        count, good = database.rows(f"SELECT count(*), count(*) FILTER (good) FROM {table}")[0]
        self._require_both_classes(count, good)
        model = evaluator.fit(Cases(database, table, tuple(value.type or TEXT for value in values)))
        left_out = sum(self.reading.counts or ()) - count
        # Through JSON, so that this run uses exactly the model that a replay will.
        return Fitted(
            json.loads(json.dumps(model, sort_keys=True)),
            identity,
            self._history.name,
            count,
            left_out,
        )

    def _require_both_classes(self, count: int, good: int) -> None:
        """A label that never matches, such as "Repaid" for "repaid", would decide all one way."""
        if 0 < good < count:
            return
        found = f"all {count:,} of its cases are {'good' if good else 'bad'}"
        raise DataError(
            f"there is nothing to learn from `{self._history.name}`: "
            + (found if count else "it has no case with a known outcome"),
            "check the condition after `when` against the data, letter case included",
        )
