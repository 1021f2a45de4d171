"""What the thresholds that are learned from a history share: two cuts on the chance of good."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar

from threeway_core import sql
from threeway_core.errors import DataError
from threeway_core.expression_sql.operations import constant
from threeway_core.expression_sql.terms import compare
from threeway_core.learning.training_set import TrainingSet
from threeway_core.model.expressions import Node
from threeway_core.model.kinds import HistoryName, Model
from threeway_core.model.losses import LossTable
from threeway_core.thresholds.base import Regions, Scored, Thresholds

if TYPE_CHECKING:
    from threeway_core.thresholds.grid import ThresholdGrid

_SIDES = {
    "accept": (">=", "accept from a chance of good of"),
    "reject": ("<=", "reject up to a chance of good of"),
}


def realised(cells: Sequence[str]) -> list[str]:
    """SQL for what each action costs a case whose `good` is known, from `LossTable.cells()`."""
    return [sql.case([("good", a)], b) for a, b in zip(cells[::2], cells[1::2], strict=True)]


class LearnedThresholds(Thresholds):
    """Two cuts on the chance of good, which are learned from a history.

    Its model has the cuts `accept` and `reject`, each None for an empty region, and `how`.
    """

    positional: ClassVar[tuple[str, ...]] = ("history",)
    fewest_cases: ClassVar[int] = 20

    history: HistoryName

    @property
    def held_out(self) -> float:
        """The share of the history that it keeps for itself, where other kinds learn from it too.

        With none, it gets every case, each scored by models that were fitted without it.
        """
        return 0

    @property
    def marks(self) -> list[float]:
        """The chances at which it must be able to count cases exactly, in rising order."""
        return []

    def cells(self, losses: Mapping[str, LossTable]) -> list[Node]:
        """The cells of the loss table that it weighs cases by, if any."""
        return []

    @abstractmethod
    def choose(self, grid: "ThresholdGrid") -> Model:
        """Pick the two cuts for the cases in `grid`, and return them as a model."""

    def workings(self, model: Model) -> dict[str, str]:
        """More lines for `explain`, by label."""
        return {}

    def fit(self, cases: TrainingSet) -> Model:
        """Learn the cuts from cases whose columns are the chance of good, and then `cells`."""
        from threeway_core.thresholds.grid import ThresholdGrid

        score, *cells = cases.columns
        good, chance, *losses = cases.arrays(["good", score, *realised(cells)], order="ALL")
        count, good_count = len(good), int(good.sum())
        if self.fewest_cases and (count < self.fewest_cases or good_count in (0, count)):
            raise DataError(
                f"`{self.keyword}` needs {self.fewest_cases} cases, some good and some bad, but"
                f" of `{self.history}`, {good_count:,} good and {count - good_count:,} bad cases"
                " reach the stage and get a score",
                "add cases, or set the thresholds by hand or from a loss table",
            )
        return self.choose(ThresholdGrid.of(chance, good, losses, self.marks)) | {"cases": count}

    def regions(self, scored: Scored) -> Regions:
        chance, model = scored.chance, scored.model
        assert chance, "the checker requires a chance"
        inside = dict.fromkeys(_SIDES, "false /* not fitted */")
        notes: dict[str, str] = {}
        if model is None:
            return Regions(inside["accept"], inside["reject"])
        for action, (operator, label) in _SIDES.items():
            inside[action] = "false"
            if model[action] is not None:
                cut = constant(float(model[action]))
                inside[action] = compare(chance, operator, cut)
                notes |= {label: cut.sql, f"distance to {action}": f"abs({chance} - {cut})"}
        told = {f"learned by {self.keyword}": model["how"]} | self.workings(model)
        notes |= {label: sql.literal(text) for label, text in told.items()}
        return Regions(inside["accept"], inside["reject"], notes=notes)

    def describe(
        self, lets: Mapping[str, Node], losses: Mapping[str, LossTable], model: Model | None
    ) -> str:
        if model is None:
            return f"learned from {self.history} by {self.keyword}"
        cuts = ", ".join(
            f"{action} nothing"
            if model[action] is None
            else f"{action} {operator} {model[action]:.6g}"
            for action, (operator, _) in _SIDES.items()
        )
        return f"chance of good: {cuts}, by {self.keyword}: {model['how']}"
