"""Loss tables, and the thresholds that a constant one implies (Yao's decision-theoretic model)."""

from dataclasses import dataclass

from threeway_core.model.expressions import Expr, Node
from threeway_core.rounding import slack
from threeway_core.values import ACTIONS, Action, Frozen


class LossTable(Frozen):
    """What each action costs for a good case and for a bad one."""

    name: str
    accept: tuple[Expr, Expr]
    reject: tuple[Expr, Expr]
    defer: tuple[Expr, Expr]

    def cells(self, actions: tuple[Action, ...] = ACTIONS) -> list[Node]:
        """The loss for a good case and then for a bad one, of each action in turn."""
        return [cell for action in actions for cell in getattr(self, action)]


@dataclass(frozen=True)
class Cuts:
    """Thresholds on the chance of good: accept from `alpha` up, and reject from `beta` down.

    `gamma` is where accepting and rejecting cost the same. The others are None where deferring
    costs less than a right decision, as two cuts then do not describe the regions.
    """

    alpha: float | None
    beta: float | None
    gamma: float
    deferring_pays: bool

    def __str__(self) -> str:
        if not self.deferring_pays:
            return f"one cut at γ = {self.gamma:.4g}, as deferring never pays"
        if self.alpha is None or self.beta is None:
            return f"γ = {self.gamma:.4g}; no α or β, as deferring costs less than a right decision"
        return f"α = {self.alpha:.4g}, β = {self.beta:.4g}, γ = {self.gamma:.4g}"


def cuts_of(cells: list[float]) -> Cuts:
    """The cuts for `LossTable.cells()`, in which each mistake costs more than the right action."""
    accept_good, accept_bad, reject_good, reject_bad, defer_good, defer_bad = cells
    gamma = _crossing(accept_bad - reject_bad, reject_good - accept_good)
    if defer_good < accept_good or defer_bad < reject_bad:
        return Cuts(None, None, gamma, deferring_pays=True)
    deciding = gamma * accept_good + (1 - gamma) * accept_bad
    deferring = gamma * defer_good + (1 - gamma) * defer_bad
    if deciding - deferring <= slack(deciding):
        return Cuts(gamma, gamma, gamma, deferring_pays=False)
    alpha = _crossing(accept_bad - defer_bad, defer_good - accept_good)
    beta = _crossing(defer_bad - reject_bad, reject_good - defer_good)
    return Cuts(alpha, beta, gamma, deferring_pays=True)


def _crossing(extra_if_bad: float, saving_if_good: float) -> float:
    """The chance of good at which the bolder of two actions starts to cost no more."""
    return extra_if_bad / (extra_if_bad + saving_if_good)
