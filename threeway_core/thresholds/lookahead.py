"""`lookahead`: pass an item only where what the later stages would learn is worth its price.

This is optimal stopping. The model says what becomes of an item that is passed on, by its chance
here: how likely each ending is, and each purchase. Its own losses and prices then value that.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import ClassVar

from threeway_core import sql
from threeway_core.expression_sql.compiler import ExpressionCompiler
from threeway_core.expression_sql.expected_loss import cheaper_action
from threeway_core.expression_sql.missing import Need
from threeway_core.expression_sql.terms import Term, compare
from threeway_core.model import subjects
from threeway_core.model.expressions import Node
from threeway_core.model.kinds import HistoryName, LossesName, Model
from threeway_core.model.losses import LossTable
from threeway_core.thresholds.base import Regions, Scored, Thresholds
from threeway_core.values import ACTIONS, NUMBER

_COMMITMENTS = ACTIONS[:2]
# How a case can end, in the order of `LossTable.cells()`.
ENDINGS = [f"{action} {side}" for action in _COMMITMENTS for side in ("good", "bad")]


class CheaperAction(Thresholds):
    """The cheaper of accept and reject, which passes no item that has a chance. A tie accepts."""

    losses: LossesName

    def regions(self, scored: Scored) -> Regions:
        assert scored.chance, "the checker requires a chance"
        action, risk = cheaper_action(scored.scope, scored.losses[self.losses], scored.chance)
        [action] = scored.scope.query.step("cheaper action", {"action": action})
        return Regions(f"{action} = 'accept'", f"{action} = 'reject'", risk.needs, risk.notes)

    def describe(
        self, lets: Mapping[str, Node], losses: Mapping[str, LossTable], model: Model | None
    ) -> str:
        return f"the cheaper of accept and reject by {self.losses}"


class Lookahead(CheaperAction):
    """The cheaper of accept and reject, unless the evidence ahead is expected to be worth buying.

    Its model has a curve over the chances `knots` for each of `endings` and `buys`. What later
    stages do may depend on the item's losses, so each curve is there once for each of `profiles`,
    end to end. `next` is the evidence that a passed item needs first.
    """

    keyword = "lookahead"
    positional = ("history", "losses")
    knows_arrivals: ClassVar[bool] = True

    history: HistoryName

    def regions(self, scored: Scored) -> Regions:
        scope, model, cheaper = scored.scope, scored.model, super().regions(scored)
        if model is None:
            return Regions("false /* not fitted */", "false /* not fitted */", cheaper.needs)
        table = scored.losses[self.losses]
        terms = later_terms(model["tables"], model["prices"], scored.losses, scored.prices)
        terms = terms if len(model["profiles"]) > 1 else []
        chances = _Curves(scored, model, _nearest_profile(scope, table, terms, model["profiles"]))

        # Ending as this stage would end it gains nothing, and is left to cancel out.
        cells = (scope.term(cell, "loss", NUMBER).sql for cell in table.cells(_COMMITMENTS))
        loss, savings = dict(zip(ENDINGS, cells, strict=True)), []
        for ending, curve in model["endings"].items():
            side = ending.split()[1]
            now = sql.case([(cheaper.accept, loss[f"accept {side}"])], loss[f"reject {side}"])
            savings.append(f"{chances.at(curve)} * ({now} - {loss[ending]})")
        fees = []
        for name, curve in model["buys"].items():
            fee = f"{chances.at(curve)} * {scope.term(scored.prices[name], 'price', NUMBER)}"
            fees.append(sql.case([(self._lacks(name), fee)], "0e0"))
        gain, price = scope.numbers(
            "lookahead", {"gain": " + ".join(savings), "price": " + ".join(fees)}
        )
        # Evidence that is in hand costs nothing more, and is never left unread.
        is_to_buy = sql.any_of(map(self._lacks, model["next"]))
        commits = sql.all_of([is_to_buy, compare(gain, "<=", price)])
        needs = [
            Need(expr, f"({value} IS NULL AND {is_to_buy})")
            for expr in (*(scored.prices[name] for name in model["buys"]), *terms)
            if (value := scope.term(expr, "loss", NUMBER)).constant is None
        ]
        evidence = ", ".join(model["buys"])
        notes = {
            f"expected gain from {evidence}": gain.sql,
            f"price of {evidence}": sql.case([(is_to_buy, price.sql)]),
            "in hand, so at no price": sql.case(
                [(f"NOT {is_to_buy}", sql.literal(", ".join(model["next"])))]
            ),
        }
        return Regions(
            sql.all_of([commits, cheaper.accept]),
            sql.all_of([commits, cheaper.reject]),
            cheaper.needs + needs,
            cheaper.notes | notes,
        )

    def _lacks(self, evidence: str) -> str:
        return subjects.lacks(evidence) if self.knows_arrivals else "true"

    def describe(
        self, lets: Mapping[str, Node], losses: Mapping[str, LossTable], model: Model | None
    ) -> str:
        evidence = " and ".join(model["next"]) if model else "the evidence ahead"
        return f"{super().describe(lets, losses, model)}, unless {evidence} is worth its price"


class LookaheadBeforeBuying(Lookahead):
    """`lookahead` for past cases, whose evidence is in the history but was not yet in hand."""

    knows_arrivals = False


def later_terms(
    tables: Sequence[str],
    evidence: Sequence[str],
    losses: Mapping[str, LossTable],
    prices: Mapping[str, Node],
) -> list[Node]:
    """The losses and prices that later stages decide by, in the order of a profile's numbers."""
    cells = [cell for name in tables for cell in losses[name].cells()]
    return cells + [prices[name] for name in evidence]


def profile_of(scope: ExpressionCompiler, table: LossTable, terms: Sequence[Node]) -> list[str]:
    """SQL for each of `terms` in proportion to what is at stake, on a nearly logarithmic scale."""
    accept_good, accept_bad, reject_good, reject_bad = (
        scope.term(cell, "loss", NUMBER) for cell in table.cells(_COMMITMENTS)
    )
    stake = f"greatest(abs({accept_bad} - {reject_bad} + {reject_good} - {accept_good}), 1e-9)"
    return [f"asinh(100 * {scope.term(term, 'loss', NUMBER)} / {stake})" for term in terms]


def _nearest_profile(
    scope: ExpressionCompiler, table: LossTable, terms: Sequence[Node], profiles: list[list[float]]
) -> str:
    """SQL for the index of the profile that is most like the item's own."""
    if not terms:
        return "0"
    own = profile_of(scope, table, terms)
    own = scope.query.step("profile", {f"term {n}": value for n, value in enumerate(own, 1)})
    distances = {
        f"distance {number}": " + ".join(
            f"({mine} - {sql.literal(theirs)}) * ({mine} - {sql.literal(theirs)})"
            for mine, theirs in zip(own, profile, strict=True)
        )
        for number, profile in enumerate(profiles, 1)
    }
    names = scope.query.step("distances", distances)
    [least] = scope.query.step("least distance", {"least": f"least({', '.join(names)})"})
    return sql.case((f"{name} = {least}", str(index)) for index, name in enumerate(names))


class _Curves:
    """Reads a model's curves at the item's chance: straight between knots, and level beyond."""

    def __init__(self, scored: Scored, model: Model, profile: str) -> None:
        knots, chance = model["knots"], scored.chance
        assert isinstance(chance, Term)
        spans = [
            (
                f"{chance} < {sql.literal(high)}",
                f"{index} + ({chance} - {sql.literal(low)}) / {sql.literal(high - low)}",
            )
            for index, (low, high) in enumerate(pairwise(knots))
        ]
        ends = (f"{chance} <= {sql.literal(knots[0])}", "0e0"), ("true", f"{len(knots) - 1}e0")
        query = scored.scope.query
        place = sql.case([(f"{chance} IS NULL", "NULL"), ends[0], *spans, ends[1]])
        [place] = query.step("knot", {"knot": f"1 + {len(knots)} * {profile} + {place}"})
        self._below, self._above, self._part = query.step(
            "between knots",
            {
                "below": f"floor({place})::INTEGER",
                "above": f"ceil({place})::INTEGER",
                "part": f"{place} - floor({place})",
            },
        )

    def at(self, curve: Sequence[float]) -> str:
        """SQL for the curve's value."""
        if len(set(curve)) == 1:
            return sql.literal(float(curve[0]))
        values = sql.literal([float(value) for value in curve])
        return (
            f"({values}[{self._below}] * (1 - {self._part})"
            f" + {values}[{self._above}] * {self._part})"
        )
