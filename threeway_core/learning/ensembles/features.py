"""A model from a team's own file, and the features that its trees read."""

from collections.abc import Sequence
from dataclasses import dataclass

from threeway_core.learning.ensembles.nodes import TreeNode, splits_of
from threeway_core.learning.levels import ENTRY, KnownLevels
from threeway_core.model.kinds import Model

_MOST_LEVELS = 100_000


@dataclass(frozen=True)
class ImportedFeature:
    """An input of an imported model."""

    name: str
    saw_empty: bool  # the file shows that it was trained with missing values here
    levels: Sequence[str | float] | None = None  # of a category, in the order of their codes
    zero_is_empty: bool = False

    @property
    def type(self) -> str:
        """The name of the type that its column must have."""
        first = self.levels[0] if self.levels else 0
        return {str: "text", bool: "boolean"}.get(type(first), "number")

    def spelt_levels(self) -> list[str]:
        """Its levels, as SQL writes values of its type."""
        if len(self.levels or ()) > _MOST_LEVELS:
            raise ValueError(f"`{self.name}` has more than {_MOST_LEVELS:,} levels")
        if self.type == "number":
            return [repr(float(level)) for level in self.levels or ()]
        return [one if isinstance(one, str) else str(one).lower() for one in self.levels or ()]


@dataclass(frozen=True)
class ImportedTrees:
    """Trees whose values, with `base`, add up to the log-odds of the class that they predict."""

    library: str
    features: list[ImportedFeature]
    trees: list[TreeNode]
    base: float = 0

    def to_model(self) -> Model:
        """The stored form, which has only the features that a tree reads. It takes the trees."""
        used = sorted({split["on"] for split in splits_of(self.trees)})
        if not used:
            raise ValueError("no tree of it has a split")
        for split in splits_of(self.trees):
            if ("among" in split) != (self.features[split["on"]].levels is not None):
                raise ValueError("it splits a number as a category, or a category as a number")
            split["on"] = used.index(split["on"])
        features = [self.features[index] for index in used]
        levels = [feature.spelt_levels() if feature.levels else None for feature in features]
        return {
            "library": self.library,
            "features": [{"name": feature.name, "type": feature.type} for feature in features],
            "takes_empty": [feature.saw_empty for feature in features],
            "zero_is_empty": [n for n, feature in enumerate(features) if feature.zero_is_empty],
            "levels": levels,
            "base": self.base,
            "trees": self.trees,
            ENTRY: [
                KnownLevels(place=place, levels=own, keys=None)
                for place, own in enumerate(levels)
                if own
            ],
        }
