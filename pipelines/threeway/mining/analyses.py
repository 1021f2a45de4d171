"""Runs the analysis that was asked for."""

from collections.abc import Iterator
from typing import Any

from threeway.mining import results
from threeway.mining.emit import rule_stage
from threeway.mining.past_cases import SOURCE, PastCases, band
from threeway_core import roughsets
from threeway_core.errors import DataError, ThreewayError
from threeway_core.evaluators.by_rules import RuleEvaluator
from threeway_core.evaluators.dominance import Dominance
from threeway_core.evaluators.interval import Interval
from threeway_core.evaluators.rules import Rules
from threeway_core.roughsets import Approximations, Concept, Condition, Rule
from threeway_core.roughsets.reducts import MAX_REDUCTS
from threeway_core.roughsets.rule import require_support, shown
from threeway_core.values import fold
from threeway_dsl.formatting.unparse import unparse

Common = tuple[int, int, list[str], list[str]]  # The fields of `Mined`.

_FEWEST_CASES_TO_WARN = 30


def analyse(past: PastCases) -> results.Mined:
    """The result of the analysis that was asked for, or a rule stage for `--emit`."""
    analyses = {"approximations": _sizes, "reduct": _reduct, "rules": _rules, "cuts": _cuts}
    analysis = _stage if past.request.emit else analyses[past.request.analysis]
    return analysis(past, (past.size, past.left_out, list(past.attributes), list(_warnings(past))))


def _sizes(past: PastCases, common: Common) -> results.Mined:
    def sizes(concept: Concept) -> results.ConceptSizes:
        regions = concept.members, concept.lower, concept.upper, concept.boundary, concept.negative
        cases, lower, upper, boundary, negative = (int(region.sum()) for region in regions)
        return results.ConceptSizes(cases, lower, upper, boundary, negative, concept.accuracy)

    found = _approximations(past)
    concepts = {
        " ".join(map(shown, key)) if isinstance(key, tuple) else shown(key): sizes(concept)
        for key, concept in found.concepts.items()
    }
    return results.MinedApproximations(
        *common, found.dependency, int(found.positive.sum()), concepts
    )


def _approximations(past: PastCases) -> Approximations:
    request = past.request
    match request.family:
        case "dominance":
            table = past.ordered_table()
            return roughsets.approximate_dominance(table, request.consistency, request.epsilon)
        case "interval":
            return roughsets.approximate_intervals(past.ordered_table())
        case "tolerance":
            return roughsets.approximate_tolerance(
                past.decision_table,
                request.within,
                "block" if request.method == "blocks" else "class",
                request.alpha,
                request.beta,
            )
    return roughsets.approximate(past.decision_table, request.alpha, request.beta)


def _reduct(past: PastCases, common: Common) -> results.Mined:
    request, table = past.request, past.decision_table
    every = roughsets.all_reducts(table, request.limit or MAX_REDUCTS) if request.all else None
    by_pairs = request.method == "discernibility"
    significance = roughsets.significance(table)
    return results.MinedReduct(
        *common,
        dependency=roughsets.approximate(table).dependency,
        significance=significance,
        core=[name for name, drop in significance.items() if drop],
        reduct=list(roughsets.reduct(table, "discernibility" if by_pairs else "significance")),
        reducts=None if every is None else [list(each) for each in every],
    )


def _rules(past: PastCases, common: Common) -> results.Mined:
    request, support = past.request, past.request.min_support
    if request.family == "dominance":
        table = past.ordered_table()
        rules = roughsets.dominance_rules(table, support, request.consistency, request.epsilon)
    elif request.family == "interval":
        rules = roughsets.interval_rules(past.ordered_table(), support)
    elif request.all:
        rules = roughsets.all_minimal_rules(past.decision_table, support, request.max_length)
    else:
        rules = roughsets.minimal_rules(past.decision_table, support)
    return results.MinedRules(*common, list(map(_listed, rules)))


def _listed(rule: Rule) -> results.MinedRule:
    def value(condition: Condition) -> Any:
        return condition.value if condition.relation == "=" else condition.test

    tests: dict[str, Any] = {}
    for condition in rule.conditions:
        earlier = tests.get(condition.subject)  # A set can be tested for several elements.
        tests[condition.subject] = (
            f"{earlier} and {condition.test}" if earlier else value(condition)
        )
    return results.MinedRule(
        tests, value(rule.conclusion), rule.support, rule.confidence, str(rule)
    )


def _stage(past: PastCases, common: Common) -> results.Mined:
    request = past.request
    require_support(request.min_support)
    if not 0.5 < request.consistency <= 1:
        raise ThreewayError("the consistency of a stage's rules must be above 0.5 and at most 1")
    if not past.attributes:
        raise DataError("no attribute is left to make rules of")
    attributes, cases = past.cases()
    evaluator: RuleEvaluator
    if request.family == "dominance":
        evaluator = Dominance(
            history=SOURCE,
            gain=attributes[: len(request.gain)],
            cost=attributes[len(request.gain) :],
            min_support=request.min_support,
            consistency=request.consistency,
        )
    else:
        kind = Interval if request.interval else Rules
        evaluator = kind(history=SOURCE, on=attributes, min_support=request.min_support)
    rules = evaluator.fit(cases)["rules"]
    return results.MinedStage(*common, rule_stage(past, evaluator, cases.types, rules))


def _cuts(past: PastCases, common: Common) -> results.Mined:
    cuts = past.cuts
    bands = [unparse(band(name, points), SOURCE) for name, points in cuts.items() if points]
    return results.MinedCuts(*common, cuts, bands)


def _warnings(past: PastCases) -> Iterator[str]:
    request = past.request
    yield from past.warnings
    if request.family != "equality" or request.analysis == "cuts":
        return
    for name, cuts in past.cuts.items():
        if not cuts:
            yield f"`{name}` is left out: no cut of it separates the classes"
    table = past.decision_table
    yield from _near_twins(table.decision, table.classes)
    for name, column in zip(table.attributes, table.columns, strict=True):
        yield from _near_twins(name, column.values)
        if len(table) >= _FEWEST_CASES_TO_WARN and len(column.values) > len(table) / 2:
            yield (
                f"`{name}` has {len(column.values):,} different values in {len(table):,} cases,"
                " so it tells cases apart without explaining them;"
                " leave it out with --on, or cut a number into bands with --band"
            )


def _near_twins(name: str, values: list[Any]) -> Iterator[str]:
    first_seen: dict[str, str] = {}
    for value in values:
        if isinstance(value, str) and (twin := first_seen.setdefault(fold(value), value)) != value:
            yield f"`{name}` has both {twin!a} and {value!a}, which count as different values"
            return
