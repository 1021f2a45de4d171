"""Reads stages and the lines of `resolve`."""

from collections.abc import Collection
from datetime import timedelta
from typing import Any

from threeway_core.evaluators import EVALUATORS
from threeway_core.evaluators.base import Evaluator
from threeway_core.evaluators.imported import Imported
from threeway_core.evaluators.learned_score import LearnedScore
from threeway_core.evaluators.points import PointsEvaluator
from threeway_core.learning.training_set import COMMITTED
from threeway_core.model.expressions import Score
from threeway_core.policy import Resolution, RuleStage, ScoredStage, Stage, StageRule
from threeway_core.strategies import STRATEGIES
from threeway_core.strategies.base import LearnedStrategy
from threeway_core.thresholds import THRESHOLDS
from threeway_core.thresholds.by_hand import Bound, ByHand
from threeway_core.thresholds.least_loss import LeastLoss
from threeway_core.values import (
    BOOLEAN,
    DURATION,
    MONTHS,
    NUMBER,
    TEXT,
    TIMESTAMP,
    WITHDRAWN,
    Months,
)
from threeway_dsl.diagnostics import Findings, SourceError, Syntax, span_of
from threeway_dsl.lowering.calls import keyword_of, read_kind
from threeway_dsl.lowering.expressions import MOST_MONTHS, Lowering
from threeway_dsl.lowering.sources import require_only_columns
from threeway_dsl.lowering.type_inference import expect, unify
from threeway_dsl.parsing.parser import parts


def is_scored(stage: Syntax) -> bool:
    """Whether a stage has an `evaluate` line."""
    return any(line.data == "evaluate" for line in parts(stage)[2:])


def gives_reasons(stage: Syntax) -> bool:
    """Whether a stage's evaluator can say what lowered a score."""
    kinds = (_evaluator_called(parts(one)[1]) for one in parts(stage)[2:] if one.data == "evaluate")
    return any(kind and issubclass(kind, PointsEvaluator) for kind in kinds)


def read_stage(
    lowering: Lowering, node: Syntax, name: str, earlier: Collection[str], findings: Findings
) -> Stage | None:
    """The stage that a `stage` block declares, or None where each of its rules has an error."""
    token, when, *lines = parts(node)
    if name.casefold() in ("resolve", "review"):
        raise SourceError(token, f"`decided_by` has its own use for `{name}`", "rename the stage")
    if not lines:
        raise SourceError(token, f"the stage `{name}` is empty", "add rules, or `evaluate`")
    fields = {"name": name, "guard": lowering.clause(when, BOOLEAN)}
    reasons = {}
    stage: Stage
    if is_scored(node):
        stage = _scored(lowering, fields, lines)
        reasons = {"accept_because": None, "reject_because": None}
    else:
        rules = []
        for number, line in enumerate(lines, 1):
            with findings.collecting():
                rules.append(_rule(lowering, line))
                lowering.names.places["rule", name, number] = span_of(line)
        if not rules:
            return None
        stage = RuleStage.model_validate(fields | {"rules": rules})
    # Only its reasons may read the stage's own score.
    for part, known in ((stage.model_copy(update=reasons), earlier), (stage, [*earlier, name])):
        for leaf in lowering.names.reader.leaves(part):
            if isinstance(leaf, Score) and leaf.stage not in known:
                message = f"`{name}` reads `{leaf.stage}.{leaf.member}` before there is one"
                raise SourceError(token, message, "a stage may read the scores of earlier stages")
    return stage


def _rule(lowering: Lowering, line: Syntax) -> StageRule:
    if line.data != "rule":
        raise SourceError(line, "there is no score to compare", "add `evaluate …` above it")
    action, when, because = parts(line)
    return StageRule(
        action=WITHDRAWN if action.type == "WITHDRAW" else action.casefold(),
        when=lowering.attribute(lowering.expr(parts(when)[0], BOOLEAN)),
        because=lowering.clause(because, TEXT),
    )


def _scored(lowering: Lowering, fields: dict[str, Any], lines: list[Syntax]) -> ScoredStage:
    found: dict[str, Syntax] = {}
    for line in lines:
        if line.data == "rule":
            hint = "put the rules in a stage of their own"
            raise SourceError(line, "a stage has rules or a score, not both", hint)
        slot = parts(line)[0].casefold() if line.data == "bound" else line.data
        if found.setdefault(slot, line) is not line:
            raise SourceError(line, f"this stage has two `{slot}` lines")
    evaluate = found.pop("evaluate")
    if not found:
        hint = "add `accept >= …` and `reject <= …`, or `thresholds from …`"
        raise SourceError(evaluate, "this score has no thresholds", hint)
    fields = fields | _evaluate(lowering, fields["name"], evaluate)
    if "thresholds" not in found:
        return ScoredStage.model_validate(fields | _by_hand(lowering, fields["name"], found))
    if len(found) > 1:
        raise SourceError(found["thresholds"], "thresholds are set by hand or `from`, not both")
    if not fields["chance_of"]:
        hint = "write `evaluate chance of good …` or `evaluate chance of bad …`"
        raise SourceError(evaluate, "`thresholds from` needs to know what the score means", hint)
    kind, because = parts(found["thresholds"])
    if kind.data == "word":
        thresholds = LeastLoss(losses=lowering.names.require(parts(kind)[0], "losses")[1])
    else:
        thresholds = read_kind(lowering, kind, THRESHOLDS, "threshold method")
    return ScoredStage(
        **fields, thresholds=thresholds, reject_because=lowering.clause(because, TEXT)
    )


def _evaluate(lowering: Lowering, stage: str, line: Syntax) -> dict[str, Any]:
    chance, node = parts(line)
    side = parts(chance)[1].casefold() if chance else None
    score_type = lowering.names.score_types[stage]
    if kind := _evaluator_called(node):
        if side == "bad" and kind is not Imported:
            raise SourceError(chance, f"`{kind.keyword}` gives the chance of good")
        expect(score_type, NUMBER, span_of(node))
        return {"evaluate": _evaluator(lowering, stage, node, side), "chance_of": side or "good"}
    score = lowering.typed(node)
    if side or not score.type.settled.levels:
        expect(score.type, NUMBER, score.at)
    unify(score_type, score.type, score.at)
    return {"evaluate": lowering.attribute(score.expr), "chance_of": side}


def _evaluator_called(node: Syntax) -> type[Evaluator] | None:
    return EVALUATORS.get(keyword_of(node)) if node.data == "call" else None


def _evaluator(lowering: Lowering, stage: str, call: Syntax, side: str | None) -> Evaluator:
    if _evaluator_called(call) is Imported:
        from threeway_dsl.lowering.model_files import read_imported

        return read_imported(lowering, stage, call, side)
    evaluator: Evaluator = read_kind(lowering, call, EVALUATORS, "evaluator")
    require_only_columns(lowering, (evaluator, evaluator.case_weight), call)
    if isinstance(evaluator, LearnedScore) and evaluator.pinned is not None:
        from threeway_dsl.lowering.model_files import with_pinned_model

        return with_pinned_model(lowering, stage, call, evaluator)
    return evaluator


def _by_hand(lowering: Lowering, stage: str, lines: dict[str, Syntax]) -> dict[str, Any]:
    bounds, reasons = {}, {}
    for action, line in lines.items():
        _, operator, node, because = parts(line)
        if operator not in ("<", "<=", ">", ">="):
            raise SourceError(operator, "a threshold takes <, <=, > or >=", "or write a rule stage")
        value = lowering.typed(node)
        unify(lowering.names.score_types[stage], value.type, value.at)
        bounds[action] = Bound(operator=operator.value, value=lowering.attribute(value.expr))
        reasons[f"{action}_because"] = lowering.clause(because, TEXT)
        lowering.names.places["bound", stage] = span_of(line)
    return {"thresholds": ByHand(**bounds), **reasons}


def read_resolution(lowering: Lowering, node: Syntax) -> Resolution:
    """One line of `resolve`: its wait, its guard, its strategy and its reason."""
    guards, kind, because = parts(node)
    lowering = lowering.with_context({"reason": TEXT})
    clauses = {clause.data: clause for clause in (parts(guards) if guards else ()) if clause}
    after, since = None, None
    if "after" in clauses:
        duration, start = parts(clauses["after"])
        after = read_wait(lowering, duration)
        since = lowering.expr(start, TIMESTAMP) if start else None
    strategy = read_kind(lowering, kind, STRATEGIES, "strategy")
    if isinstance(strategy, LearnedStrategy):
        require_only_columns(lowering, strategy, kind)
        if strategy.history == COMMITTED and lowering.names.places.get(("history", COMMITTED)):
            message = "`committed` means the items already decided, but a history has that name"
            raise SourceError(kind, message, "rename the history")
    if because and not strategy.settles:
        raise SourceError(because, f"`{strategy.keyword}` settles nothing, so it gives no reason")
    return Resolution(
        after=after,
        since=since,
        when=lowering.clause(clauses.get("when"), BOOLEAN),
        strategy=strategy,
        because=lowering.clause(because, TEXT),
    )


def read_wait(lowering: Lowering, node: Syntax) -> timedelta | Months:
    """The value of a constant duration, or of some calendar months."""
    if lowering.typed(node).type.settled != MONTHS:
        return read_duration(lowering, node)
    months = lowering.constant(node)
    if not isinstance(months, Months) or not 0 <= months.count <= MOST_MONTHS:
        raise SourceError(node, "expected some months, such as `6 months`")
    return months if months.count else timedelta(0)


def read_duration(lowering: Lowering, node: Syntax) -> timedelta:
    """The value of a constant duration, from 0 to 365,000 days."""
    duration = lowering.constant(node, DURATION)
    if not isinstance(duration, timedelta) or not 0 <= duration.days <= 365_000:
        raise SourceError(node, "expected a duration, such as `7 days`")
    return duration
