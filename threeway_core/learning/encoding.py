"""Numbers and categories as the arrays that scikit-learn fits on, and the same reading in SQL."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from threeway_core import sql
from threeway_core.errors import DataError
from threeway_core.learning.training_set import TrainingSet
from threeway_core.model.expressions import Attribute

MOST_LEVELS = 1000
_LARGEST = 1e38  # scikit-learn's trees hold numbers in 32 bits
_MOST_DENSE_COLUMNS = 64


@dataclass(frozen=True)
class Encoded:
    """Past cases as arrays. An empty cell is NaN among the numbers, and -1 among the codes."""

    good: Any
    numbers: Any  # a column for each number
    levels: list[list[str]]  # of each category, sorted
    codes: list[Any]  # for each category, the index of each case's level
    weights: Any = None  # None where all count the same

    def relative_weights(self) -> Any:
        """The weights, scaled to add up to the number of equal cases that tell as much (Kish)."""
        import numpy as np

        if self.weights is None:
            return np.ones(len(self.good))
        relative = self.weights / self.weights.max()
        return relative * relative.sum() / (relative**2).sum()

    def standardised(self, count: int) -> tuple[Any, Any, Any]:
        """The z-scores of the first `count` numbers, then their means and their spreads."""
        import numpy as np

        numbers = self.numbers[:, :count]
        varies = numbers.min(axis=0) < numbers.max(axis=0)

        def weighted(values: Any) -> Any:
            weights = self.weights
            return values if weights is None else values * (weights / weights.mean())[:, None]

        means = np.where(varies, weighted(numbers).mean(axis=0), numbers[0])
        standard = numbers - means
        spreads = np.sqrt(np.einsum("ij,ij->j", weighted(standard), standard) / len(standard))
        spreads[spreads < 1e-150] = 1  # a constant
        standard /= spreads
        return standard, means, spreads

    def beside_indicators(self, numbers: Any) -> Any:
        """A matrix of `numbers`, and then a one-hot column for each level of each category."""
        import numpy as np
        from scipy import sparse

        if not self.levels:
            return numbers
        cases, pairs = len(self.good), list(zip(self.codes, map(len, self.levels), strict=True))
        if sum(count for _, count in pairs) <= _MOST_DENSE_COLUMNS:
            return np.hstack([numbers, *(codes[:, None] == np.arange(n) for codes, n in pairs)])
        starts = np.arange(cases + 1, dtype=np.int32)
        blocks = [
            sparse.csr_array((np.ones(cases), codes.astype(np.int32), starts), shape=(cases, count))
            for codes, count in pairs
        ]
        return sparse.hstack([sparse.csr_array(numbers), *blocks], format="csr")


def encode(
    cases: TrainingSet,
    numbers: Sequence[Attribute],
    categories: Sequence[Attribute],
    with_empty: bool = False,
) -> Encoded:
    """The complete cases, or else all. Their columns are the numbers, and then the categories."""
    import numpy as np

    plain, named = cases.columns[: len(numbers)], cases.columns[len(numbers) :]
    among = cases.table if with_empty else cases.complete
    levels = [_levels(cases, among, *pair) for pair in zip(named, categories, strict=True)]
    filled = [f"coalesce({column}, 'NaN'::DOUBLE)" for column in plain]
    coded = [f"coalesce({level_number(*pair)}, 0) - 1" for pair in zip(named, levels, strict=True)]
    outcome = ["good", "weight"] if cases.is_weighted else ["good"]
    order = f"hash(hash({', '.join([*cases.columns, *outcome])}))"
    good, *arrays = cases.arrays([*outcome, *filled, *coded], order, among)
    weights = arrays.pop(0) if cases.is_weighted else None
    for attribute, values in zip(numbers, arrays, strict=False):
        if (np.abs(values) > _LARGEST).any():
            message = f"`{attribute.label}` has a value past {_LARGEST:g}, too large to learn from"
            raise DataError(message, "if it stands for an empty cell, list it in `nulls`")
    matrix = np.array(arrays[: len(plain)], dtype=float).reshape(len(plain), len(good)).T
    return Encoded(good, matrix, levels, arrays[len(plain) :], weights)


def level_number(value: str, levels: Sequence[str]) -> str:
    """SQL for the position of a value in `levels`, from 1; null for one that is not there."""
    text = f"{value}::VARCHAR"
    if not levels or any("\0" in level for level in levels):  # which an ENUM cannot hold
        return f"list_position({sql.literal(levels)}::VARCHAR[], {text})"
    enum = f"ENUM({', '.join(map(sql.literal, levels))})"
    return f"(enum_code(TRY_CAST({text} AS {enum}))::INTEGER + 1)"


def require_distinct(attributes: Sequence[Attribute], fields: str) -> None:
    """Raise ValueError, for a kind's validator, if there is no attribute or one is repeated."""
    if not attributes:
        raise ValueError(f"it needs something to learn from, in {fields}")
    for index, attribute in enumerate(attributes):
        if attribute in attributes[:index]:
            raise ValueError(f"`{attribute.label}` is listed twice")


def _levels(cases: TrainingSet, among: str, column: str, attribute: Attribute) -> list[str]:
    rows = cases.database.rows(
        f"SELECT DISTINCT {column}::VARCHAR FROM {among} WHERE {column} IS NOT NULL"
        f" LIMIT {MOST_LEVELS + 1}"
    )
    if len(rows) > MOST_LEVELS:
        raise DataError(
            f"`{attribute.label}` has more than {MOST_LEVELS:,} different values,"
            " too many for a category",
            "leave it out if it is an identifier, or list it under `numbers`",
        )
    return sorted(level for (level,) in rows)
