"""Holds the label of a history, or of outcomes, to the data: no case is good or bad by accident."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from threeway.sources.casts import markers
from threeway.sources.fields import field_for
from threeway.sources.rows import Field
from threeway_core import sql
from threeway_core.errors import DataError
from threeway_core.learning.levels import level_key
from threeway_core.model.expressions import Apply, Constant, Let, Node, resolved
from threeway_core.policy import History
from threeway_core.sql.database import Database
from threeway_core.sql.pipeline import over
from threeway_dsl import Spec
from threeway_dsl.formatting.unparse import unparse, unparse_value

_TEXT_TESTS = ("=", "!=", "in", "starts_with", "ends_with", "contains", "regexp_matches")
_NO_OUTCOME_YET = re.compile(r"(?i)pending|open|active|current|running|unknown|#?n/?a|null|\\n")
_MOST_LISTED = 20


def label_field(field: Field) -> Field:
    """The field for a column that only a label reads: `require_clear_labels` sees to its NAs."""
    return replace(field, markers=())


def require_clear_labels(spec: Spec, database: Database, feed: History, cases: str) -> None:
    """Stop where a label leaves it in doubt whether a case is good or bad.

    `cases` selects the columns that the label reads, under their names in `subjects`.
    """
    place = f"{spec.places[spec.policy.statement_of(feed), feed.name]}: in `{feed.name}`"
    if feed.both is None:
        for text, tests in _text_tests(feed.good, spec.policy.lets).items():
            _refuse_third_label(spec, database, feed, cases, text, tests, place)
    else:
        _refuse_both(spec, database, feed.both, cases, place)
    if feed.source.nulls is None:
        _refuse_markers(spec, database, feed, cases, place)


def _refuse_markers(spec: Spec, database: Database, feed: History, cases: str, place: str) -> None:
    """NA does no harm to a case that meets neither condition."""
    policy = spec.policy
    for column in policy.reader.columns(feed.good):
        if not (in_doubt := field_for(policy, column).markers):
            continue
        scope = policy.scope()
        columns = {"cell": scope.term(column).sql, "good": scope.condition(feed.good, "good")}
        if marker := database.value(
            f"""SELECT min(cell) FROM ({over(cases, scope.query.select(sql.select_list(columns)))})
            WHERE good IS NOT NULL AND {markers.is_one_of("cell", in_doubt)}"""
        ):
            raise DataError(
                f"{place}, `{column.name}` has {unparse_value(marker)}, which may"
                " mean no value, but would count as an outcome",
                f"give the source `nulls: [{unparse_value(marker)}]`, or `nulls: []` if it is one",
            )


def _refuse_both(spec: Spec, database: Database, both: Node, cases: str, place: str) -> None:
    scope, columns = spec.policy.scope(), spec.policy.reader.columns(both)
    values = ", ".join(f"{scope.term(column)}::VARCHAR" for column in columns)
    query = scope.query.select(f"{scope.condition(both, 'both')} AS is_both, [{values}] cells")
    [(count, cells)] = database.rows(
        f"SELECT count(*), min(cells) FROM ({over(cases, query)}) WHERE is_both"
    )
    if count:
        pairs = zip(columns, cells, strict=True)
        example = ", ".join(f"{column.name} {unparse_value(cell)}" for column, cell in pairs)
        raise DataError(
            f"{place}, `good when` and `bad when` are both true of {count:,} of the cases,"
            f" such as one with {example}",
            "narrow one of the two conditions",
        )


def listed_labels(counts: Mapping[str, int]) -> str:
    """The first few labels, each with its number of cases."""
    shown = [f"{unparse_value(label)} ({count:,})" for label, count in counts.items()]
    return ", ".join(shown[:_MOST_LISTED] + ["…"] * (len(shown) > _MOST_LISTED))


def is_one_of(subject: str, labels: Sequence[str]) -> str:
    """The condition that `subject` is one of the labels, as a spec writes it."""
    values = list(map(unparse_value, labels))
    return f"{subject} in ({', '.join(values)})" if values[1:] else f"{subject} = {values[0]}"


def _refuse_third_label(
    spec: Spec,
    database: Database,
    feed: History,
    cases: str,
    text: Node,
    tests: list[Apply],
    place: str,
) -> None:
    """One condition can leave one label unnamed. Of two, nobody has said that both are the same."""
    scope = spec.policy.scope()
    label = scope.term(text)
    if not label.type or label.type.name not in ("text", "ordered"):
        return
    columns = {
        "label": label.sql,
        "good": scope.condition(feed.good, "good"),
        "is_named": sql.any_of(scope.condition(test, "named") for test in tests),
    }
    rows = database.rows(
        f"""SELECT label, count(*) AS cases, bool_or(good), bool_or(is_named), {level_key("label")}
        FROM ({over(cases, scope.query.select(sql.select_list(columns)))})
        WHERE label IS NOT NULL AND good IS NOT NULL GROUP BY label ORDER BY cases DESC, label"""
    )
    if len({key for *_, is_named, key in rows if not is_named}) < 2:
        return
    name = unparse(text, feed.name)
    good, bad = ([row[0] for row in rows if row[2] == side] for side in (True, False))
    # The hint may be pasted as it stands, so it must not call every other label bad.
    named = [row[0] for row in rows if row[3]]
    good, bad = ([one for one in side if _may_be_outcome(one, named)] for side in (good, bad))
    hint = "write both `good when` and `bad when`"
    is_whole_label = spec.policy.reader.columns(feed.good) == spec.policy.reader.columns(text)
    if is_whole_label and good and bad and len(rows) <= _MOST_LISTED:
        both = f"good when {is_one_of(name, good)} bad when {is_one_of(name, bad)}"
        hint = f"write `{both}`, less any label that is no outcome yet"
    raise DataError(
        f"{place}, `{name}` has labels that the spec does not call good or bad:"
        f" it has {listed_labels({row[0]: row[1] for row in rows})}",
        f"{hint}; a case that meets neither condition is left out",
    )


def _may_be_outcome(label: str, named: Sequence[str]) -> bool:
    is_variant = any(label.casefold().startswith(one.casefold()) for one in named)
    return label in named or not (is_variant or _NO_OUTCOME_YET.fullmatch(label))


def _text_tests(label: Node, lets: Mapping[str, Node]) -> dict[Node, list[Apply]]:
    """Each value that is compared with fixed texts, with the tests for its being one of them."""
    tests = defaultdict(list)
    for call in _calls(label, lets, set()):
        operands = [resolved(operand, lets) for operand in call.operands]
        others = [one for one in operands if not isinstance(one, Constant)]
        has_text = any(isinstance(one, Constant) and isinstance(one.value, str) for one in operands)
        if call.function in _TEXT_TESTS and has_text and len(others) == 1:
            function = call.function.removeprefix("!")
            tests[others[0]].append(Apply(function=function, operands=call.operands))
    return tests


def _calls(expr: Node, lets: Mapping[str, Node], seen: set[Let]) -> Iterator[Apply]:
    if isinstance(expr, Let) and expr not in seen:
        seen.add(expr)
        yield from _calls(lets[expr.name], lets, seen)
    elif isinstance(expr, Apply):
        yield expr
        for operand in expr.operands:
            yield from _calls(operand, lets, seen)
