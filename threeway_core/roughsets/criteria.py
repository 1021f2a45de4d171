"""Ordered attributes. Every kind of criterion becomes axes on which higher is better."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from threeway_core.errors import DataError, ThreewayError
from threeway_core.roughsets.rule import Condition
from threeway_core.roughsets.table import DecisionTable, Integers, Numbers, require_known

Valued = Literal["interval", "set", "fuzzy"]

MAX_SET_ELEMENTS = 200


@dataclass(frozen=True, eq=False)
class Axis:
    """One ordered dimension of a criterion, on which higher is better.

    `ranks` has each case's index among the ascending `values`, or NaN where it is missing.
    """

    attribute: str
    ranks: Numbers
    values: Sequence[Any]
    part: str | None = None
    is_element: bool = False
    sign: int = 1

    def mirrored(self) -> "Axis":
        """The same axis in the opposite direction."""
        return replace(self, sign=-self.sign)

    def at_least(self, height: float) -> Condition:
        """The condition that a case is at least that high on this axis."""
        if self.is_element:
            return Condition(self.attribute, "includes" if self.sign > 0 else "excludes", self.part)
        value = self.values[int(height * self.sign)]
        return Condition(self.attribute, ">=" if self.sign > 0 else "<=", value, self.part)


def heights(axes: Sequence[Axis], cases: int) -> Numbers:
    """The signed rank of each case on each axis, with one row an axis."""
    return np.array([axis.ranks * axis.sign for axis in axes], np.float32).reshape(-1, cases)


class OrderedTable:
    """Cases whose attributes and classes are ordered.

    More of a `gain` is better and more of a `cost` is worse; with neither, every other column is
    a gain. `order` lists a column's values from lowest to highest, which for the decision is from
    worst to best. `valued` names the criteria whose cells are intervals, sets or fuzzy degrees.
    """

    def __init__(
        self,
        data: Any,
        decision: str,
        gain: Iterable[str] = (),
        cost: Iterable[str] = (),
        order: Mapping[str, Sequence[Any]] | None = None,
        valued: Mapping[str, Valued] | None = None,
    ) -> None:
        gain, cost, order, valued = list(gain), list(cost), order or {}, valued or {}
        for name in gain:
            if name in cost:
                raise ThreewayError(f"`{name}` cannot be both a gain and a cost")
        table = DecisionTable(data, decision, gain + cost or None)
        require_known(order, [*table.attributes, decision], "an order is given for no criterion:")
        require_known(valued, table.attributes, "there is no criterion")
        require_known(valued.values(), _PARTS, "a criterion's cells cannot be of the kind")
        self.decision = decision
        self.attributes = table.attributes
        self.axes: list[Axis] = []
        for name in table.attributes:
            if name in valued:
                axes = _compound_axes(table, name, valued[name])
            else:
                axes = [_simple_axis(table, name, order.get(name))]
            self.axes += [axis.mirrored() if name in cost else axis for axis in axes]
        outcome = _simple_axis(table, decision, order.get(decision))
        self.classes = list(outcome.values)
        self.labels: Integers = outcome.ranks.astype(np.intp)

    def __len__(self) -> int:
        return len(self.labels)


def _simple_axis(table: DecisionTable, name: str, order: Sequence[Any] | None) -> Axis:
    codes, values = table.coded(name)
    keys: list[Any] = values
    if order is not None:
        indices = {value: index for index, value in enumerate(order)}
        if len(indices) < len(order):
            raise ThreewayError(f"the order of `{name}` lists a value twice")
        for value in values:
            if value is not None and value not in indices:
                raise DataError(f"`{name}` has the value {value!r}, which its order does not list")
        keys = [indices.get(value) for value in values]
    elif any(isinstance(value, str) for value in values):
        hint = f"give the order of the values of `{name}`, from lowest to highest"
        return _numeric_axis(name, table.numbers(name, hint))
    ascending = sorted(
        (code for code, key in enumerate(keys) if key is not None), key=keys.__getitem__
    )
    ranks = np.full(len(values), np.nan, np.float32)
    ranks[ascending] = np.arange(len(ascending))
    return Axis(name, ranks[codes], [values[code] for code in ascending])


def _numeric_axis(name: str, numbers: Numbers, part: str | None = None) -> Axis:
    values, ranks = np.unique(numbers, return_inverse=True)
    known = np.where(np.isnan(numbers), np.nan, ranks).astype(np.float32)
    return Axis(name, known, values[~np.isnan(values)].tolist(), part)


def _compound_axes(table: DecisionTable, name: str, kind: Valued) -> list[Axis]:
    """One axis for each end of an interval, element of a set, or label of a fuzzy set."""
    read, expected = _PARTS[kind]
    column = table.column(name)
    cells: list[dict[Any, float] | None] = []
    for row, cell in enumerate(column.to_pylist(), start=1):
        try:
            cells.append(None if cell is None else read(cell))
        except (TypeError, ValueError) as error:
            raise DataError(f"`{name}` of case {row} is {cell!r}; expected {expected}") from error
    parts = list(dict.fromkeys(part for cell in cells for part in cell or ()))
    if len(parts) > MAX_SET_ELEMENTS:
        raise DataError(
            f"the sets in `{name}` have {len(parts):,} different elements,"
            f" and the limit is {MAX_SET_ELEMENTS}"
        )
    axes = []
    for part in parts:
        numbers = np.array([np.nan if cell is None else cell.get(part, 0.0) for cell in cells])
        axes.append(replace(_numeric_axis(name, numbers, part), is_element=kind == "set"))
    return axes


def _items(cell: Any) -> list[Any]:
    """The items of a list, or of its text such as `[1, 3]` or `{a; b}`."""
    if not isinstance(cell, str):
        return cell if isinstance(cell, list) else [cell]
    inner = cell.strip().strip("[]{}")
    return [item.strip() for item in inner.split(";" if ";" in inner else ",") if item.strip()]


def _interval(cell: Any) -> dict[Any, float]:
    ends = [float(end) for end in _items(cell)]
    if len(ends) not in (1, 2) or not -math.inf < ends[0] <= ends[-1] < math.inf:
        raise ValueError(cell)
    return {"low": ends[0], "high": ends[-1]}


def _set(cell: Any) -> dict[Any, float]:
    return {str(element): 1.0 for element in _items(cell)}


def _fuzzy(cell: Any) -> dict[Any, float]:
    if isinstance(cell, str) and ":" in cell:
        cell = [[side.strip() for side in item.split(":")] for item in _items(cell)]
    pairs = dict(cell) if isinstance(cell, dict | list) else {None: cell}
    degrees = {label: float(degree) for label, degree in pairs.items() if degree is not None}
    if not all(0 <= degree <= 1 for degree in degrees.values()):
        raise ValueError(cell)
    return degrees


_PARTS: dict[str, tuple[Callable[[Any], dict[Any, float]], str]] = {
    "interval": (_interval, "an interval such as [1, 3], with its low end first"),
    "set": (_set, "a set such as {a, b}"),
    "fuzzy": (_fuzzy, "a degree from 0 to 1, or degrees such as {fair: 0.2, good: 0.8}"),
}
