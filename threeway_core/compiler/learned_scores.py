"""Compiles a stage's evaluator: what it needs of an item, its chance, and `STAGE.reasons`."""

from dataclasses import replace

from threeway_core import sql
from threeway_core.evaluators.base import Evaluation, Evaluator
from threeway_core.expression_sql.compiler import ExpressionCompiler
from threeway_core.expression_sql.missing import Need
from threeway_core.expression_sql.terms import Term
from threeway_core.learning.levels import as_known_levels, unknown_levels
from threeway_core.model import subjects
from threeway_core.model.expressions import Column, Node, Reasons, Score
from threeway_core.model.kinds import Model
from threeway_core.policy import Policy
from threeway_core.values import NUMBER, TEXT


def evaluated(
    scope: ExpressionCompiler, policy: Policy, evaluator: Evaluator, model: Model | None
) -> tuple[Evaluation, list[Need]]:
    """An evaluator's evaluation, and the values without which it holds an item."""
    model = model or evaluator.saved_model
    exprs = [attribute.expr for attribute in evaluator.attributes]
    values = [scope.term(expr, "attribute") for expr in exprs]
    needs = []
    for expr, value, takes_empty in zip(
        exprs, values, evaluator.takes_empty(model or {}), strict=True
    ):
        if scope.absent_in(expr) or (evaluator.holds_on_missing and not takes_empty):
            lacking = f"{value} IS NULL"
        elif takes_empty:
            lacking = _is_unknown(scope, policy, expr, value)
        else:
            lacking = scope.reads_unavailable(expr)
        if lacking != "false":
            needs.append(Need(expr, lacking))
    if model is None:
        return Evaluation(Term("NULL::DOUBLE /* not fitted */", NUMBER, cheap=True)), needs
    values = as_known_levels(scope, model, values)
    evaluation = evaluator.evaluate(scope, model, values)
    if unknown := unknown_levels(evaluator, model, values):
        notes = evaluation.notes | {"no past case has this": unknown}
        evaluation = replace(evaluation, notes=notes, unknown_levels=unknown)
    return evaluation, needs


def _is_unknown(scope: ExpressionCompiler, policy: Policy, expr: Node, value: Term) -> str:
    """The condition that a value is null, and not because its cell is empty."""
    leaves = scope.reader.leaves(expr)
    sources = {leaf.source for leaf in leaves if isinstance(leaf, Column)}
    causes = [subjects.lacks(one.name) for one in policy.evidence if one.name in sources]
    causes += [f"{scope.term(leaf)} IS NULL" for leaf in leaves if isinstance(leaf, Score)]
    cause = sql.any_of([scope.reads_unavailable(expr), *causes])
    return cause if cause == "false" else f"({value} IS NULL AND {cause})"


def with_reasons_provided(
    scope: ExpressionCompiler, policy: Policy, stage: str, evaluation: Evaluation, score: Term
) -> Evaluation:
    """Gives `STAGE.reasons` its value if the spec reads it, as it is then worked out for all."""
    leaf = Reasons(stage=stage)
    if leaf not in policy.stage_results_read:
        return evaluation
    is_scored, text = f"{score} IS NOT NULL", "NULL::VARCHAR"
    if evaluation.reason:
        text = sql.case([(is_scored, evaluation.reason(is_scored))])
    [name] = scope.query.step("reasons", {"reasons": text})
    scope.provide(leaf, Term(name, TEXT, scope.query.depth, cheap=True))
    return replace(evaluation, reason=lambda _: name)
