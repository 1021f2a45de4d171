"""Cut points that turn a numeric attribute into a few bands, chosen to separate the classes."""

import numpy as np

from threeway_core.errors import ThreewayError
from threeway_core.roughsets.table import DecisionTable, require_known

DEFAULT_BANDS = 4
SMALLEST_BAND = 0.05  # As a share of the cases that have a value.


def cut_points(table: DecisionTable, attribute: str, bands: int = DEFAULT_BANDS) -> list[float]:
    """At most `bands` - 1 ascending cuts: the splits of scikit-learn's entropy tree.

    Each is the roundest number between two neighbouring values, so no case lies on a cut.
    """
    from sklearn.tree import DecisionTreeClassifier

    require_known([attribute], table.attributes, "there is no attribute")
    if bands < 2:
        raise ThreewayError(f"an attribute needs at least 2 bands; got {bands}")
    numbers = table.numbers(attribute)
    known = ~np.isnan(numbers)
    values, ranks = np.unique(numbers[known], return_inverse=True)
    if len(values) < 2:
        return []
    tree = DecisionTreeClassifier(
        criterion="entropy",
        max_leaf_nodes=bands,
        min_samples_leaf=SMALLEST_BAND,
        min_impurity_decrease=1e-9,
        random_state=0,
    )
    # The tree works in 32-bit floats, which keep ranks apart but would merge large values.
    nodes = tree.fit(ranks[:, None], table.labels[known]).tree_
    below = np.sort(nodes.threshold[nodes.feature >= 0]).astype(int)
    return [_roundest(float(values[rank]), float(values[rank + 1])) for rank in below]


def _roundest(low: float, high: float) -> float:
    middle = low / 2 + high / 2
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
    return next((cut for cut in rounded if low < cut < high), high)
