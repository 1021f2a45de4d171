"""Checks on a well-typed policy that need the values of its constants."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any

from threeway_core.errors import suggestion
from threeway_core.evaluators.base import Evaluator
from threeway_core.expression_sql.constants import constant_values
from threeway_core.model.expressions import Column, Constant, Let, Node
from threeway_core.model.sources import Select, within
from threeway_core.policy import Policy, ScoredStage
from threeway_core.sql.selects import refuse_clock
from threeway_core.thresholds.by_hand import ByHand
from threeway_core.thresholds.guarantee import Guarantee
from threeway_core.values import fold
from threeway_dsl.checks.prices import price_errors
from threeway_dsl.checks.upstream import upstream_errors
from threeway_dsl.diagnostics import Diagnostic, Span
from threeway_dsl.lowering.spec_tests import TEST_WORDS

Places = Mapping[Hashable, Span]
_Values = Callable[[Sequence[Node]], list[Any] | None]


def errors_in(policy: Policy, places: Places, is_whole: bool) -> Iterator[Diagnostic]:
    """The errors that only the policy as a whole can show.

    Unless `is_whole`, it lacks its wrong parts, and its expressions may be ill-typed.
    """
    yield from _evidence_keys(policy, places)
    yield from _clocks(policy, places)
    yield from _pinned_guarantees(policy, places)
    if is_whole:
        yield from _chances(policy, places)
        yield from price_errors(policy, places)
        yield from upstream_errors(policy, places)
        # A misspelt column leaves the real one null, and a test may pass for the wrong reason.
        yield from (stray for stray in strays(policy, places) if stray.hint)

    def values(exprs: Sequence[Node]) -> list[Any] | None:
        plain = [policy.lets.get(e.name, e) if isinstance(e, Let) else e for e in exprs]
        is_safe = is_whole or all(isinstance(e, Constant) and e.value is not None for e in plain)
        return constant_values(exprs, policy.lets, policy.dialect) if is_safe else None

    yield from _loss_tables(policy, places, values)
    yield from _overlaps(policy, places, values)


def _loss_tables(policy: Policy, places: Places, values: _Values) -> Iterator[Diagnostic]:
    for name, table in policy.losses.items():
        cells = values(table.cells())
        if cells is None:
            continue
        if None in cells:
            yield Diagnostic(places["losses", name], f"a cell of `{name}` is always unknown")
            continue
        accept_good, accept_bad, reject_good, reject_bad, *_ = cells
        for mistake, is_free in (
            ("accepting a bad case costs no more than rejecting it", accept_bad <= reject_bad),
            ("rejecting a good case costs no more than accepting it", reject_good <= accept_good),
        ):
            if is_free:
                hint = "cells are losses, not gains; check the order of `good` and `bad`"
                yield Diagnostic(places["losses", name], f"in `{name}`, {mistake}", hint)


def _pinned_guarantees(policy: Policy, places: Places) -> Iterator[Diagnostic]:
    """No split of a history can be kept from a model that was fitted before."""
    pinned = {}
    for stage in (one for one in policy.stages if isinstance(one, ScoredStage)):
        if isinstance(kind := stage.evaluate, Evaluator) and kind.model_file:
            pinned[kind.history] = kind.model_file
        if isinstance(cuts := stage.thresholds, Guarantee) and cuts.history in pinned:
            file = pinned[cuts.history]
            yield Diagnostic(
                places["stage", stage.name],
                f"nothing can be proved on `{cuts.history}`, as {file} learned from it",
                "give `guarantee` a history of its own",
            )


def _overlaps(policy: Policy, places: Places, values: _Values) -> Iterator[Diagnostic]:
    for stage in policy.stages:
        if isinstance(stage, ScoredStage) and _overlap(stage, values):
            yield Diagnostic(
                places["bound", stage.name],
                "the accept and reject regions overlap",
                "no score may be in both, as with `accept >= 0.8` and `reject <= 0.2`",
            )


def _overlap(stage: ScoredStage, values: _Values) -> bool:
    by_hand = stage.thresholds
    if not (isinstance(by_hand, ByHand) and by_hand.accept and by_hand.reject):
        return False
    if by_hand.accept.operator[0] == by_hand.reject.operator[0]:
        return True
    bounds = values([by_hand.reject.value.expr, by_hand.accept.value.expr])
    if bounds is None or not all(isinstance(bound, float) for bound in bounds):
        return False  # the run checks each item's own bounds
    lower, upper = bounds if by_hand.accept.operator[0] == ">" else bounds[::-1]
    return bool(lower > upper or (lower == upper and "=" in (by_hand.overlap_operator or "")))


def _evidence_keys(policy: Policy, places: Places) -> Iterator[Diagnostic]:
    wanted = len(policy.items.key)
    keyed = [("evidence", e.name, e.key) for e in policy.evidence if not e.on]
    keyed += [("outcomes", outcomes.name, outcomes.key) for outcomes in policy.outcomes]
    for what, name, key in keyed:
        if len(key) != wanted:
            message = f"`{name}` has {len(key)} key columns, but the items have {wanted}"
            hint = "name the item's columns that it matches, after `on`"
            yield Diagnostic(places[what, name], message, hint if what == "evidence" else None)


def _clocks(policy: Policy, places: Places) -> Iterator[Diagnostic]:
    """Queries that read the clock. Language 1 let `time.age()` through, and must still replay."""
    for feed in policy.feeds if policy.dialect.language >= 2 else ():
        try:
            for _, source in within(feed.name, feed.source):
                if isinstance(source, Select):
                    refuse_clock(source.sql)
        except ValueError as error:
            statements = ("items", "evidence", "history", "outcomes")
            span = next(places[s, feed.name] for s in statements if (s, feed.name) in places)
            yield Diagnostic(span, f"`query`: {error}")


def _chances(policy: Policy, places: Places) -> Iterator[Diagnostic]:
    with_chance = [s.name for s in policy.stages if isinstance(s, ScoredStage) and s.chance_of]
    for number, line in enumerate(policy.resolve, 1):
        stage = getattr(line.strategy, "stage", None)
        if stage is not None and stage not in with_chance:
            hint = "write `evaluate chance of good …` or `evaluate chance of bad …` there"
            yield Diagnostic(places["resolution", number], f"`{stage}` gives no chance", hint)


def strays(policy: Policy, places: Places) -> Iterator[Diagnostic]:
    """The columns of tests that change nothing. Those that look misspelt have a hint."""
    columns = policy.columns
    key, read = set(map(fold, policy.items.key)), set(columns)
    for test in policy.tests:
        for column in test.header:
            if isinstance(column, Column) and column not in read and fold(column.name) not in key:
                label = policy.label(column)
                absent = [policy.label(c) for c in columns if c not in test.header]
                absent += [word for word in TEST_WORDS if word not in test.header]
                absent += [f"expect_{t.name}" for t in policy.terms if t.leaf not in test.header]
                endings = f".{fold(label)}", f"expect_{fold(label)}"
                dotted = (name for name in absent if fold(name).endswith(endings))
                hint = suggestion(next(dotted, label), absent)
                message = f"the spec does not read `{label}`, so this column changes nothing"
                yield Diagnostic(places["heading", test.name, column], message, hint)
