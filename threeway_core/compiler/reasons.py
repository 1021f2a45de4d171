"""What `reason` is to a line of `resolve`, where no `because` may pass for a built-in reason."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from threeway_core import sql
from threeway_core.compiler.exits import Exits
from threeway_core.expression_sql.functions import definition
from threeway_core.model.causes import Cause
from threeway_core.model.expressions import Apply, Arithmetic, Constant, Context, Node
from threeway_core.policy import Policy
from threeway_core.values import BOOLEAN

REASON = Context(name="reason")

BUILT_IN = r"(?is)\s*({})\s*".format("|".join(cause.pattern for cause in Cause))


def looks_built_in(text: str) -> bool:
    """Whether a user's text could be taken for the text of a `Cause`."""
    return re.fullmatch(BUILT_IN, text) is not None


def tested_reason(exits: Exits, number: str, shown: str) -> str:
    """SQL for the reason as conditions see it: empty where a `because` looks built in."""
    imitations = []
    for exit_number, one in enumerate(exits, 1):
        if one.because is None:
            continue
        if (fixed := sql.fixed_text(one.because)) is None:
            matches = f"regexp_full_match({one.because}, {sql.literal(BUILT_IN)})"
            imitations.append(f"{number} = {exit_number} AND {matches}")
        elif looks_built_in(fixed):
            imitations.append(f"{number} = {exit_number}")
    return sql.case(((is_imitation, "''") for is_imitation in imitations), shown)


def own_codes(policy: Policy) -> set[str]:
    """The spec's literal reasons that only look built in, as they name nothing that it reads."""
    leaves = policy.reader.leaves((policy.stages, tuple(policy.losses.values())))
    labels = {policy.label(leaf) for leaf in leaves if not isinstance(leaf, Context)}
    rules = policy.stage_rules
    reasons = [part.because for part in rules] + [line.because for line in policy.resolve]
    texts = (str(reason.value) for reason in reasons if isinstance(reason, Constant))
    return {
        text
        for text in filter(looks_built_in, texts)
        if (names := text.partition(": ")[2]) and labels.isdisjoint([names, *names.split(", ")])
    }


@dataclass(frozen=True)
class ReasonBinding:
    """The two values of `reason`: the text as it is `shown`, and as it is `tested`."""

    shown: Context
    tested: Context
    own_codes: Collection[str]

    def bind(self, expr: Node, is_tested: bool = False) -> Node:
        """`expr` with each `reason` replaced by the value that it has there."""
        if expr == REASON:
            return self.tested if is_tested else self.shown
        if isinstance(expr, Arithmetic):
            return self._with_operands(expr, is_tested)
        if not isinstance(expr, Apply):
            return expr
        if REASON in expr.operands and any(map(self._is_own_code, expr.operands)):
            if expr.function in ("=", "!="):
                return self._with_operands(expr, is_tested=False)
            if expr.function == "in":
                value, *options = expr.operands
                each = (self.bind(Apply(function="=", operands=(value, one))) for one in options)
                return Apply(function="or", operands=(Constant(value=False), *each))
        return self._with_operands(expr, is_tested or definition(expr.function).returns == BOOLEAN)

    def _with_operands(self, call: Apply | Arithmetic, is_tested: bool) -> Node:
        operands = tuple(self.bind(operand, is_tested) for operand in call.operands)
        return call.model_copy(update={"operands": operands})

    def _is_own_code(self, expr: Node) -> bool:
        return isinstance(expr, Constant) and expr.value in self.own_codes
