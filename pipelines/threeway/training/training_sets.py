"""Turns rows of `subjects` into the table that a learned kind fits on."""

from collections.abc import Sequence
from dataclasses import replace

from threeway.training.histories import Sample, never_came
from threeway_core import sql
from threeway_core.errors import DataError
from threeway_core.evaluators.base import Evaluator
from threeway_core.expression_sql.compiler import ExpressionCompiler
from threeway_core.expression_sql.terms import Term
from threeway_core.learning.training_set import Learner, TrainingSet
from threeway_core.model.expressions import Column
from threeway_core.policy import Policy
from threeway_core.sql.database import Database
from threeway_core.sql.pipeline import over
from threeway_core.values import NUMBER, TEXT

_HEAVIEST = 1e30


def training_query(scope: ExpressionCompiler, kind: Learner, good: str) -> tuple[str, list[Term]]:
    """The query for a kind's `TrainingSet`, and the terms of its attributes."""
    values = [scope.term(attribute.expr) for attribute in kind.attributes]
    columns = numbered(values) | {"good": good}
    if kind.case_weight:
        columns["weight"] = scope.term(kind.case_weight.expr, "weight", NUMBER).sql
    return scope.query.select(sql.select_list(columns)), values


def numbered(values: Sequence[Term]) -> dict[str, str]:
    """The terms under the names that a `TrainingSet` gives its columns."""
    return {f"c{place}": value.sql for place, value in enumerate(values)}


def known_cases(database: Database, query: str, values: Sequence[Term]) -> TrainingSet:
    """The rows of a `training_query` that have an outcome."""
    table = database.temp_table(query)
    database.run(f"DELETE FROM {table} WHERE good IS NULL")
    return TrainingSet(database, table, tuple(value.type or TEXT for value in values))


def past_cases(policy: Policy, kind: Learner, sample: Sample) -> TrainingSet:
    """What a kind learns from in a history."""
    good = "good"
    if isinstance(kind, Evaluator) and kind.learns_empty_cells:
        # An item is held until its evidence comes, so a case without it teaches nothing.
        needed = [leaf for one in kind.attributes for leaf in policy.reader.needs(one.expr)]
        sources = {leaf.source for leaf in needed if isinstance(leaf, Column)}
        lacked = [never_came(one.name) for one in policy.evidence if one.name in sources]
        good = sql.case([(f"NOT {sql.any_of(map(sql.identifier, lacked))}", good)])
    query, values = training_query(policy.scope(), kind, good)
    cases = known_cases(sample.database, over(sample.rows(), query), values)
    return _weighted(cases, kind.case_weight.label, kind.history) if kind.case_weight else cases


def _weighted(cases: TrainingSet, label: str, history: str) -> TrainingSet:
    is_wrong = f"(weight BETWEEN 0 AND {sql.literal(_HEAVIEST)}) IS NOT TRUE"
    if count := cases.database.value(f"SELECT count(*) FROM {cases.table} WHERE {is_wrong}"):
        raise DataError(
            f"the weight `{label}` is empty, negative or past {_HEAVIEST:g} for {count:,} of the"
            f" cases of `{history}`",
            "give each case a weight; one of 0 leaves it out",
        )
    cases.database.run(f"DELETE FROM {cases.table} WHERE weight = 0")
    return replace(cases, is_weighted=True)
