"""Finds the rules and stages that no item can reach.

A condition is taken as a union of boxes, each of which gives some expressions a range. What is not
a comparison with a constant is a yes-or-no question of its own. So a finding is always true, though
not all that is true is found.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product

from threeway_core.expression_sql.comparisons import MIRRORED, OPPOSITE
from threeway_core.expression_sql.constants import constant_values
from threeway_core.model.expressions import Apply, Attribute, Constant, Let, Node
from threeway_core.model.losses import cuts_of
from threeway_core.policy import Policy, RuleStage, ScoredStage
from threeway_core.thresholds.by_hand import ByHand
from threeway_core.thresholds.least_loss import LeastLoss

# A point lies just before (0) or just after (1) its number. A range runs between two points.
_Point = tuple[float, int]
_Box = dict[int, tuple[_Point, _Point]]  # by the number that `_Boxes` gives each expression

_LOWEST, _HIGHEST = (-math.inf, 0), (math.inf, 1)
_MOST_BOXES = 64
_MOST_REMEMBERED = 200  # keeps the time in step with the number of rules


@dataclass(frozen=True)
class Unreachable:
    """A rule, or a whole stage, that no item can reach."""

    stage: str
    rule: int | None  # None for the whole stage
    is_contradiction: bool  # its own condition is never true


class _Boxes:
    """Turns conditions into unions of boxes."""

    def __init__(self, lets: Mapping[str, Node]) -> None:
        self._lets = lets
        self._numbers: dict[object, int] = {}

    def where(self, expr: Node, truth: bool = True) -> list[_Box]:
        """The boxes in which `expr` has that truth."""
        found = self._logic(expr, truth)
        if found is None or len(found) > _MOST_BOXES:
            return self._ranges(expr, ">" if truth else "<=", 0)
        return found

    def _logic(self, expr: Node, truth: bool) -> list[_Box] | None:
        match expr:
            case Constant(value=value):
                return [{}] if value is truth else []
            case Apply(function="not", operands=(operand,)):
                return self.where(operand, not truth)
            case Apply(function="and" | "or" as joiner, operands=operands):
                sides = [self.where(operand, truth) for operand in operands]
                if (joiner == "or") == truth:
                    return [box for side in sides for box in side]
                return _intersection(sides)
            case Apply(function="between", operands=(value, low, high)):
                ends = _apply(">=", value, low), _apply("<=", value, high)
                return self._logic(_apply("and", *ends), truth)
            case Apply(function="in", operands=(value, *options)) if len(options) < _MOST_BOXES:
                return self._logic(_apply("or", *(_apply("=", value, o) for o in options)), truth)
            case Apply(function=operator, operands=(left, right)) if operator in OPPOSITE:
                return self._comparison(left, operator if truth else OPPOSITE[operator], right)
        return None

    def _comparison(self, left: Node, operator: str, right: Node) -> list[_Box] | None:
        for subject, sign, bound in ((left, operator, right), (right, MIRRORED[operator], left)):
            bound = self._lets[bound.name] if isinstance(bound, Let) else bound
            value = bound.value if isinstance(bound, Constant) else None
            if isinstance(value, float):
                return self._ranges(subject, sign, value)
            # Any number will do for a text, but one date has many spellings.
            if isinstance(value, str) and sign in ("=", "!=") and not value[:4].isdigit():
                return self._ranges(subject, sign, self._number(value))
        return None

    def _ranges(self, subject: Node, operator: str, value: float) -> list[_Box]:
        before, after = (value, 0), (value, 1)
        ranges = {
            "<": [(_LOWEST, before)],
            "<=": [(_LOWEST, after)],
            "=": [(before, after)],
            "!=": [(_LOWEST, before), (after, _HIGHEST)],
            ">=": [(before, _HIGHEST)],
            ">": [(after, _HIGHEST)],
        }
        return [{self._number(subject): span} for span in ranges[operator]]

    def _number(self, thing: object) -> int:
        return self._numbers.setdefault(thing, len(self._numbers))


def _apply(function: str, *operands: Node) -> Apply:
    return Apply(function=function, operands=operands)


def _intersection(unions: list[list[_Box]]) -> list[_Box] | None:
    found: list[_Box] = [{}]
    for union in unions:
        found = [box for a, b in product(found, union) if (box := _overlap(a, b)) is not None]
        if len(found) > _MOST_BOXES or any(len(box) > _MOST_BOXES for box in found):
            return None
    return found


def _overlap(first: _Box, second: _Box) -> _Box | None:
    box = dict(first)
    for subject, (low, high) in second.items():
        least, most = box.get(subject, (low, high))
        box[subject] = max(low, least), min(high, most)
        if box[subject][0] >= box[subject][1]:
            return None
    return box


def _outside(box: _Box, cover: _Box) -> Iterator[_Box]:
    if _overlap(box, cover) is None:
        yield box
        return
    for subject, (low, high) in cover.items():
        for side in ((_LOWEST, low), (high, _HIGHEST)):
            if (piece := _overlap(box, {subject: side})) is not None:
                yield piece
        box = _overlap(box, {subject: (low, high)}) or box


def _is_covered(box: _Box, covers: list[_Box]) -> bool:
    left = [box]
    for cover in covers:
        left = [piece for part in left for piece in _outside(part, cover)]
        if not 0 < len(left) <= _MOST_BOXES:
            break
    return not left


def _is_shadowed(boxes: list[_Box], earlier: list[_Box]) -> bool:
    # A rule that reads something more may be unknown, and then a later one can still win.
    return all(_is_covered(box, _within(earlier, set(box))) for box in boxes)


def _within(boxes: list[_Box], subjects: set[int]) -> list[_Box]:
    return list(filter(subjects.issuperset, boxes))


def reach(policy: Policy) -> tuple[list[Unreachable], bool]:
    """The unreachable rules and stages, and whether an item may pass the last stage."""
    boxes, found = _Boxes(policy.lets), []
    stopped: list[_Box] = []  # where an earlier stage commits or holds every item
    is_open = True
    for stage in policy.stages:
        entry = boxes.where(stage.guard) if stage.guard else [{}]
        if not is_open or _is_shadowed(entry, stopped):
            found.append(Unreachable(stage.name, None, not entry))
            continue
        earlier = list(stopped)
        if isinstance(stage, RuleStage):
            for number, rule in enumerate(stage.rules, 1):
                region = boxes.where(rule.when.expr)
                if _is_shadowed(region, earlier):
                    found.append(Unreachable(stage.name, number, not region))
                elif len(earlier) < _MOST_REMEMBERED:
                    earlier += region
        else:
            earlier += [box for region in _regions(policy, stage) for box in boxes.where(region)]
        if not stage.guard:
            stopped, is_open = earlier, not _is_covered({}, earlier)
    return found, is_open


def _regions(policy: Policy, stage: ScoredStage) -> list[Node]:
    """The conditions under which a scored stage is certain to commit."""
    score, thresholds = stage.evaluate, stage.thresholds
    if not isinstance(score, Attribute):
        return []  # a learned evaluator passes the items that it knows nothing of
    if isinstance(thresholds, ByHand):
        return [_apply(b.operator, score.expr, b.value.expr) for b in thresholds.bounds.values()]
    if isinstance(thresholds, LeastLoss):
        cells = constant_values(
            policy.losses[thresholds.losses].cells(), policy.lets, policy.dialect
        )
        return [Constant(value=True)] if cells and not cuts_of(cells).deferring_pays else []
    return []
