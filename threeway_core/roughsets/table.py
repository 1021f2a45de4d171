"""A table of past cases, with its columns coded as small integers."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from threeway_core.errors import DataError, ThreewayError, suggestion

Integers = NDArray[np.intp]
Flags = NDArray[np.bool_]
Numbers = NDArray[np.floating[Any]]

MAX_CLASSES = 1_000


class Coded(NamedTuple):
    """A column as `codes`, one a case, which index its distinct `values`."""

    codes: Integers
    values: list[Any]


class DecisionTable:
    """Cases described by attributes, each with the class that it turned out to have.

    `data` is a pandas or Polars DataFrame, an Arrow table or a dict of columns. The attributes
    are those in `on`, or every column but the decision. None, NaN and infinities are missing.
    """

    def __init__(self, data: Any, decision: str, on: Iterable[str] | None = None) -> None:
        self._data = _columns(data)
        self.decision = decision
        others = [name for name in self._data if name != decision]
        self.attributes = tuple(others if on is None else dict.fromkeys(on))
        require_known([decision, *self.attributes], self._data, "the table has no column")
        if decision in self.attributes:
            raise ThreewayError(f"`{decision}` is the decision, so it cannot also be an attribute")
        self.labels, self.classes = self.coded(decision)
        self._check_classes()

    def __len__(self) -> int:
        return len(self.labels)

    def column(self, name: str) -> pa.Array:
        """The column's cells, in which every kind of missing value is null."""
        cells = self._data[name]
        try:
            cells = pa.chunked_array(cells if _is_arrow_stream(cells) else [_array(cells)])
        except (pa.ArrowException, TypeError, OverflowError) as error:
            raise DataError(f"`{name}` is not a column of one type: {error}") from error
        if name != self.decision and len(cells) != len(self):
            raise DataError(f"`{name}` has {len(cells)} values, and the decision has {len(self)}")
        return _plain(cells.combine_chunks())

    def coded(self, name: str) -> Coded:
        """The column coded in order of first appearance. Missing is a value like any other."""
        cells = self.column(name)
        if pa.types.is_nested(cells.type):
            raise DataError(
                f"`{name}` holds lists or records, which only a dominance analysis can compare"
            )
        encoded = cells.dictionary_encode(null_encoding="encode")
        return Coded(encoded.indices.to_numpy().astype(np.intp), encoded.dictionary.to_pylist())

    def numbers(self, name: str, hint: str | None = None) -> Numbers:
        """The column as floats, with NaN where it is missing."""
        try:
            cells = _plain(self.column(name).cast(pa.float64(), safe=False))
        except pa.ArrowException as error:
            raise DataError(f"`{name}` must hold numbers: {error}", hint) from error
        return np.asarray(cells.to_numpy(zero_copy_only=False))

    @cached_property
    def columns(self) -> list[Coded]:
        """Each attribute's coded column, in order."""
        return [self.coded(name) for name in self.attributes]

    def names(self, indices: Iterable[int]) -> tuple[str, ...]:
        """The attributes at those indices, in the table's order."""
        return tuple(self.attributes[index] for index in sorted(indices))

    def _check_classes(self) -> None:
        if not len(self):
            raise DataError("the table has no cases")
        if None in self.classes:
            row = int(np.argmax(self.labels == self.classes.index(None))) + 1
            raise DataError(
                f"case {row} has no `{self.decision}`", "leave out the cases that have no decision"
            )
        if len(self.classes) > MAX_CLASSES:
            raise DataError(
                f"`{self.decision}` has {len(self.classes):,} different values,"
                f" and a decision can have at most {MAX_CLASSES:,}",
                "group its values into classes",
            )


def require_known(names: Iterable[str], known: Iterable[str], message: str) -> None:
    """Raise `ThreewayError`, with a suggestion, for the first name that is not in `known`."""
    choices = list(known)
    for name in names:
        if name not in choices:
            raise ThreewayError(f"{message} `{name}`", suggestion(name, choices))


def _columns(data: Any) -> dict[str, Any]:
    """Each column under its name, unconverted: one that is never used may hold anything."""
    if isinstance(data, Mapping):
        names = list(data)
    elif hasattr(data, "columns"):
        names = list(getattr(data, "column_names", data.columns))
    else:
        raise ThreewayError(
            f"expected a DataFrame, an Arrow table or a dict of columns, not {type(data).__name__}"
        )
    for name in names:
        if names.count(name) > 1:
            raise DataError(f"the table has two columns named `{name}`")
    return {str(name): data[name] for name in names}


def _is_arrow_stream(cells: Any) -> bool:
    return hasattr(cells, "__arrow_c_stream__")


def _array(cells: Any) -> pa.Array:
    return cells if isinstance(cells, pa.Array) else pa.array(cells, from_pandas=True)


def _plain(cells: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(cells.type):
        cells = _plain(cells.dictionary).take(cells.indices)
    if pa.types.is_null(cells.type) or pa.types.is_string_view(cells.type):
        return cells.cast(pa.large_string())
    if pa.types.is_floating(cells.type):
        # Adding zero makes -0.0 and 0.0 one value.
        return pc.if_else(pc.is_finite(cells), pc.add(cells, 0.0), None)
    return cells
