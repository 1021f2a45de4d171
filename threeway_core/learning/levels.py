"""The values that a model has seen of each category, and the reading of an item's value as one.

`Yes` and `yes` are one level, and so are `1.0` and `1`, unless their column is declared as text.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypedDict

from threeway_core import sql
from threeway_core.expression_sql.compiler import ExpressionCompiler
from threeway_core.expression_sql.terms import Term
from threeway_core.learning.encoding import level_number
from threeway_core.learning.training_set import Learner, TrainingSet
from threeway_core.model.kinds import Model
from threeway_core.sql.database import Database
from threeway_core.values import TEXT

ENTRY = "known_levels"  # in a model; older ones have none, and keep the meaning that they had
_LONGEST_SCAN = 32


class KnownLevels(TypedDict):
    """One attribute's levels. `keys` has the `level_key` of each, where spellings may differ."""

    place: int  # the index of the attribute, under the name that stored models have
    levels: list[str]
    keys: list[str] | None


def level_key(text: str) -> str:
    """SQL for what all the spellings of a level have in common."""
    return rf"regexp_replace(lower({text}), '^(-?\d+)\.0+$', '\1')"


def merge_spellings(database: Database, table: str, column: str) -> list[tuple[str, str]]:
    """Give each level its commonest spelling. Returns each one replaced, with its replacement."""
    respelt = f"""SELECT * FROM (
        SELECT old, first_value(old) OVER (PARTITION BY {level_key("old")} ORDER BY n DESC, old) new
        FROM (SELECT {column} AS old, count(*) AS n FROM {table} GROUP BY ALL)
    ) WHERE old != new ORDER BY ALL"""
    changes = [(old, new) for old, new in database.rows(respelt)]
    if changes:
        database.run(f"UPDATE {table} SET {column} = new FROM ({respelt}) WHERE {column} = old")
    return changes


def fit_with_levels(kind: Learner, cases: TrainingSet, loose: Sequence[bool]) -> Model:
    """The kind's model, with the levels that it saw. `loose` says whose spellings may differ."""
    indices = kind.categorical(cases.types)
    merged = [index for index in indices if loose[index] and cases.types[index] == TEXT]
    for index in merged:
        merge_spellings(cases.database, cases.table, cases.columns[index])
    model, known = kind.fit(cases), []
    for index in indices:
        value = _as_text(Term(cases.columns[index], cases.types[index]))
        rows = cases.database.rows(
            f"""SELECT level, {level_key("level")}
            FROM (SELECT DISTINCT {value} AS level FROM {kind.usable(cases)})
            WHERE level IS NOT NULL ORDER BY level"""
        )
        keys = [key for _, key in rows] if index in merged else None
        known.append(KnownLevels(place=index, levels=[level for level, _ in rows], keys=keys))
    return model | {ENTRY: known}


def as_known_levels(scope: ExpressionCompiler, model: Model, values: Sequence[Term]) -> list[Term]:
    """An item's `values`, each in the model's spelling if the model has one."""
    respelt = list(values)
    for known in model.get(ENTRY, ()):
        if known["keys"]:
            value = values[known["place"]]
            twin = level_number(level_key(value.sql), known["keys"])
            level = sql.case(
                [(_is_among(value, known["levels"]), value.sql)],
                f"coalesce({sql.literal(known['levels'])}[{twin}], {value})",
            )
            [name] = scope.query.step("level", {"level": level})
            respelt[known["place"]] = replace(value, sql=name, layer=scope.query.depth)
    return respelt


def unknown_levels(kind: Learner, model: Model, values: Sequence[Term]) -> str | None:
    """SQL that names the attributes whose value no past case had; null where there is none."""
    names = []
    for known in model.get(ENTRY, ()):
        value, attribute = values[known["place"]], kind.attributes[known["place"]]
        is_new = f"{value} IS NOT NULL AND NOT {_is_among(value, known['levels'])}"
        names.append(sql.case([(is_new, sql.literal(attribute.label))]))
    return sql.listed(names) if names else None


def _is_among(value: Term, levels: Sequence[str]) -> str:
    kind = (value.type or TEXT).sql
    if kind != "VARCHAR" and len(levels) <= _LONGEST_SCAN:  # which spares writing it as text
        return f"list_contains({sql.literal(levels)}::{kind}[], {value})"
    return f"({level_number(_as_text(value), levels)} IS NOT NULL)"


def _as_text(value: Term) -> str:
    return f"({value} + 0e0)::VARCHAR" if value.is_number else f"{value}::VARCHAR"  # no -0
