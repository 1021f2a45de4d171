"""Writes an evaluator's rules as a rule stage that decides every item as the evaluator does."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from threeway.mining.past_cases import SOURCE, PastCases
from threeway_core.errors import DataError
from threeway_core.evaluators.by_rules import RuleEvaluator, StoredRule, may_overlap
from threeway_core.model.causes import Cause
from threeway_core.model.expressions import Column
from threeway_core.values import NUMBER, TEXT, ValueType, fold
from threeway_dsl.formatting.unparse import unparse, unparse_name, unparse_value

MAX_RULES = 2_000
MAX_BYTES = 950_000  # A spec may have 1 MB, and the stage is not all of it.

_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")


def rule_stage(
    past: PastCases, evaluator: RuleEvaluator, types: Sequence[ValueType], rules: list[StoredRule]
) -> str:
    """The text of a rule stage with these rules. Stops if there are none."""
    if not rules:
        raise DataError(
            f"no rule has the support of {evaluator.min_support:,} cases, so there is no stage",
            "lower --min-support, or add attributes",
        )
    for column in past.types:
        if not column.name.isprintable():
            raise DataError(
                f"a spec cannot name the column {column.name!r}, which has an invisible character",
                "rename it, or leave it out with --on",
            )
    names = [unparse(attribute.expr, SOURCE) for attribute in evaluator.attributes]
    types, unknown = list(types), []
    for place, attribute in enumerate(evaluator.attributes):
        if types[place] == TEXT and isinstance(attribute.expr, Column):
            levels = past.levels(attribute.expr)
            types[place] = NUMBER if _are_numbers(levels) else TEXT
            known = ", ".join(_spelt(level, types[place]) for level in levels)
            because = unparse_value(Cause.UNKNOWN_LEVEL.value + attribute.label)
            unknown += [f"defer when {names[place]} not in ({known}) because {because}"] * bool(
                known
            )

    def premise(rule: StoredRule) -> str:
        tests = (_test(names[p], relation, value, types[p]) for p, relation, value in rule["when"])
        return " and ".join(tests) or "true"

    if len(rules) <= MAX_RULES:
        premises = [(rule, premise(rule)) for rule in rules]
        text = "\n".join(_lines(past, evaluator, premises, names, unknown))
        if len(text.encode()) <= MAX_BYTES:
            return text + "\n"
    raise DataError(
        f"{len(rules):,} rules are too many to write out:"
        f" the limits are {MAX_RULES:,} rules and {MAX_BYTES:,} bytes",
        f"raise --min-support, or use `evaluate {evaluator.keyword}(…)`",
    )


def _lines(
    past: PastCases,
    evaluator: RuleEvaluator,
    rules: list[tuple[StoredRule, str]],
    names: list[str],
    unknown: list[str],
) -> Iterator[str]:
    yield f"# Rules from {past.size:,} past cases, each true of at least {evaluator.min_support:,}."
    if evaluator.min_support == 1:
        yield "# A rule that rests on a few cases is often chance: consider --min-support."
    for column, kind in past.types.items():
        if kind.levels:
            levels = ", ".join(map(unparse_value, kind.levels))
            yield f"column {unparse_name(column.name)}: ordered({levels})"
    known, conflict = (_unused(name, past) for name in ("mined_known", "mined_conflict"))
    yield ""
    yield "# Unknown where a value is missing, which holds the item."
    yield f"let {known} = {_grouped([f'{name} = {name}' for name in names], 'and')}"
    guard = known
    good, bad = ([pair for pair in rules if pair[0]["good"] == side] for side in (True, False))
    if contested := _contested(good, bad):
        guard = f"case when {known} then not {conflict} end"
        yield ""
        yield "# An item that fits both an accept rule and a reject rule passes."
        sides = _grouped(contested, "or"), _grouped(_contested(bad, good), "or")
        yield f"let {conflict} = {' and '.join(sides)}"
    yield ""
    yield f"stage mined when {guard} {{"
    for rule, premise in good + bad:
        action = "accept" if rule["good"] else "reject"
        yield f"    {action} when {premise}  # {rule['support']:,} of {rule['matched']:,}"
    if unknown:
        yield "    # A value that no past case had is no boundary case, so it holds the item."
    yield from (f"    {rule}" for rule in unknown)
    yield "}"


def _contested(
    rules: list[tuple[StoredRule, str]], opposed: list[tuple[StoredRule, str]]
) -> list[str]:
    return [text for rule, text in rules if any(may_overlap(rule, other) for other, _ in opposed)]


def _grouped(terms: list[str], joiner: str) -> str:
    return "(\n    " + f"\n    {joiner} ".join(terms) + "\n)"


def _test(name: str, relation: str, value: Any, kind: ValueType) -> str:
    ends = value if relation == "between" else [value]
    return f"{name} {relation} {' and '.join(_spelt(end, kind) for end in ends)}"


def _spelt(value: Any, kind: ValueType) -> str:
    if kind.levels:
        return unparse_value(kind.levels[int(value) - 1])
    return unparse_value(float(value) if kind == NUMBER else value)


def _are_numbers(levels: Sequence[str]) -> bool:
    """Whether they lose nothing as numbers, which then match however an item spells them."""
    return all(map(_PLAIN_NUMBER.fullmatch, levels)) and len(set(map(float, levels))) == len(levels)


def _unused(name: str, past: PastCases) -> str:
    """A `let` would hide a column of its name."""
    taken = {fold(column.name) for column in past.types}
    while name in taken:
        name += "_"
    return name
