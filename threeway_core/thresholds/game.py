"""`game` (Herbert, Azam and Yao): accuracy and coverage bargain over the two cuts."""

from collections.abc import Sequence
from itertools import product
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from threeway_core.model.kinds import Model
from threeway_core.rounding import slack
from threeway_core.thresholds.learned import LearnedThresholds

if TYPE_CHECKING:
    from threeway_core.thresholds.grid import ThresholdGrid

Pair = tuple[float, float]
Payoffs = Sequence[Sequence[Pair]]  # by the first player's move, then by the second's

# By how many steps each move lowers α and raises β.
_MOVES = {"lower α": (1, 0), "raise β": (0, 1), "both": (1, 1)}
_TIE = 1e-12


def equilibria(payoffs: Payoffs) -> list[tuple[int, int]]:
    """The pure Nash equilibria: cells from which neither player gains by moving alone."""
    return [
        (row, column)
        for row, cells in enumerate(payoffs)
        for column, (first, second) in enumerate(cells)
        if first >= max(other[column][0] for other in payoffs) - _TIE
        and second >= max(cell[1] for cell in cells) - _TIE
    ]


def played(payoffs: Payoffs) -> tuple[int, int]:
    """The cell that is played: the first equilibrium with the highest sum of payoffs.

    Where there is no equilibrium, every cell is a candidate.
    """
    cells = equilibria(payoffs) or list(product(range(len(payoffs)), range(len(payoffs[0]))))
    return max(cells, key=lambda cell: round(sum(payoffs[cell[0]][cell[1]]), 12))


class Game(LearnedThresholds):
    """The thresholds that a repeated game reaches, moving in from (1, 0) by `step`."""

    keyword = "game"

    step: Annotated[float, Field(ge=0.005, le=0.25, description="such as 0.05")] = 0.05
    min_accuracy: Annotated[float, Field(ge=0, le=1, description="such as 0.9")] = 0

    @property
    def marks(self) -> list[float]:
        betas = [n * self.step for n in range(int(0.5 / self.step) + 1)]
        alphas = [0.5, *(1 - beta for beta in betas)]
        return sorted([b + slack(b) for b in betas] + [a - slack(a) for a in alphas])

    def choose(self, grid: "ThresholdGrid") -> Model:
        cuts, rounds = (1.0, 0.0), list[Model]()
        while True:
            offers = [[self._moved(cuts, a, b) for b in _MOVES.values()] for a in _MOVES.values()]
            payoffs = [[_payoffs(grid, offer) for offer in row] for row in offers]
            row, column = played(payoffs)
            offer = offers[row][column]
            if all(cell == cuts for cells in offers for cell in cells):
                ending = "the cuts met at 0.5"
                break
            if offer == cuts:  # one cut has arrived, and moving the other suits nobody
                ending = "neither player would move further"
            else:
                ending = self._objection(_payoffs(grid, cuts), payoffs[row][column])
            rounds.append({"from": cuts, "payoffs": payoffs, "played": (row, column)})
            if ending:
                break
            cuts = offer
        accuracy, coverage = _payoffs(grid, cuts)
        how = (
            f"accuracy {accuracy:.1%} and coverage {coverage:.1%} in round {len(rounds)},"
            f" when {ending}; {grid.record(*_on_grid(grid, cuts))}"
        )
        return {"accept": cuts[0], "reject": cuts[1], "how": how, "rounds": rounds}

    def workings(self, model: Model) -> dict[str, str]:
        notes, names = {}, list(_MOVES)
        for number, one in enumerate(model["rounds"], 1):
            (alpha, beta), (row, column) = one["from"], one["played"]
            table = " | ".join(
                " ".join(f"{accuracy:.3f}/{coverage:.3f}" for accuracy, coverage in cells)
                for cells in one["payoffs"]
            )
            moves = f"accuracy plays {names[row]}, coverage plays {names[column]}"
            notes[f"round {number} from ({alpha:g}, {beta:g})"] = f"{table}; {moves}"
        return notes

    def _moved(self, cuts: Pair, first: tuple[int, int], second: tuple[int, int]) -> Pair:
        """The cuts after both players' moves, which add up as far as β < 0.5 ≤ α allows."""
        alpha, beta = cuts
        alpha = max(round(alpha - self.step * (first[0] + second[0]), 12), 0.5)
        for _ in range(first[1] + second[1]):
            raised = round(beta + self.step, 12)
            beta = raised if raised < 0.5 else beta
        return alpha, beta

    def _objection(self, before: Pair, after: Pair) -> str:
        if after[0] < self.min_accuracy - _TIE:
            return f"accuracy would fall below {100 * self.min_accuracy:g}%"
        # While nothing is committed, there is no accuracy to lose.
        if before[1] and after[1] - before[1] < before[0] - after[0] - _TIE:
            return "coverage would gain less than accuracy lost"
        return ""


def _on_grid(grid: "ThresholdGrid", cuts: Pair) -> tuple[int, int]:
    alpha, beta = cuts
    return grid.cut_below(beta + slack(beta)), grid.cut_below(alpha - slack(alpha))


def _payoffs(grid: "ThresholdGrid", cuts: Pair) -> Pair:
    """Accuracy, the share of commitments that are right, and coverage, the share committed."""
    low, high = _on_grid(grid, cuts)
    committed = int(grid.cases[low] + grid.size - grid.cases[high])
    wrong = int(grid.good[low] + grid.bad[-1] - grid.bad[high])
    return 1 - wrong / max(committed, 1), committed / grid.size
