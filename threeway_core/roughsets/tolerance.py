"""Tolerance rough sets: cases are alike when each attribute is near enough, or missing."""

import math
from collections.abc import Mapping
from typing import Literal, get_args

import numpy as np

from threeway_core.errors import ThreewayError
from threeway_core.roughsets.approximations import Approximations, by_share
from threeway_core.roughsets.cones import both_ways, cone_counts
from threeway_core.roughsets.table import DecisionTable, Integers, Numbers, require_known
from threeway_core.rounding import slack

Granule = Literal["class", "block"]

MAX_BLOCKS = 50_000
MAX_BLOCK_MEMBERS = 20_000_000


def approximate_tolerance(
    table: DecisionTable,
    within: Mapping[str, float] | None = None,
    granule: Granule = "class",
    alpha: float = 1,
    beta: float = 0,
) -> Approximations:
    """Each class approximated by tolerance classes, or by maximal consistent blocks.

    Attributes that `within` gives no distance must be equal. A case can be in several blocks, and
    it is in an approximation when one of them is.
    """
    require_known([granule], get_args(Granule), "tolerance has no granule")
    space = _Space(table, within or {})
    if granule == "class":
        counts = space.alike(space.cells, space.cells, table.labels)
        sizes = counts.sum(axis=1)
        return by_share(table, lambda label: counts[:, label] / sizes, alpha, beta)

    blocks = space.blocks()
    cases, sizes = np.concatenate(blocks), np.array([len(block) for block in blocks])

    def best_share(label: int) -> Numbers:
        hits = np.add.reduceat(table.labels[cases] == label, np.cumsum(sizes) - sizes, dtype=int)
        shares = np.zeros(len(table))
        np.maximum.at(shares, cases, np.repeat(hits / sizes, sizes))
        return shares

    return by_share(table, best_share, alpha, beta)


def tolerance_class(
    table: DecisionTable, case: int, within: Mapping[str, float] | None = None
) -> list[int]:
    """The cases, counted from 0, that are like this one."""
    space = _Space(table, within or {})
    apart = np.abs(space.cells - space.cells[:, [case]]) > space.reach
    return np.flatnonzero(~apart.any(axis=0)).tolist()


def consistent_blocks(
    table: DecisionTable, within: Mapping[str, float] | None = None
) -> list[list[int]]:
    """The largest sets of cases, counted from 0, in which every two are alike."""
    return sorted(sorted(block.tolist()) for block in _Space(table, within or {}).blocks())


class _Space:
    """The cases as points, with one row of `cells` an attribute and NaN where it is missing."""

    def __init__(self, table: DecisionTable, within: Mapping[str, float]) -> None:
        require_known(within, table.attributes, "a distance is given, but there is no attribute")
        self.cells = np.empty((len(table.attributes), len(table)))
        self.reach = np.zeros((len(table.attributes), 1))
        for index, name in enumerate(table.attributes):
            if name not in within:
                codes = table.coded(name).codes
                self.cells[index] = np.where(table.column(name).is_valid(), codes, np.nan)
                continue
            if not 0 <= within[name] < math.inf:
                raise ThreewayError(f"the distance of `{name}` must be 0 or more: {within[name]}")
            self.cells[index] = table.numbers(name)
            if distance := within[name]:
                # With room for rounding, 0.8 is within 0.1 of 0.7, as it is on paper.
                largest = np.nanmax(abs(self.cells[index]), initial=0)
                self.reach[index] = distance + slack(largest + distance)

    def alike(self, lowest: Numbers, highest: Numbers, labels: Integers) -> Integers:
        """For each box and label, how many cases are like all of the box, on the first axes."""
        cells, distances = self.cells[: len(lowest)], self.reach[: len(lowest)]
        corners = np.concatenate([highest - distances, -lowest - distances])
        return cone_counts(both_ways(cells), labels, corners)

    def blocks(self) -> list[Integers]:
        """The maximal consistent blocks, found by splitting on one attribute after another."""
        blocks = [np.arange(self.cells.shape[1])]
        for index in range(len(self.cells)):
            pieces: dict[bytes, Integers] = {}
            whole, members = [], 0
            for block in blocks:
                windows = self._windows(block, index)
                if len(windows) == 1:
                    whole.append(block)
                    members += len(block)
                    continue
                missing = block[np.isnan(self.cells[index, block])]
                members += sum(len(window) + len(missing) for window in windows)
                _check_size(len(whole) + len(pieces) + len(windows), members)
                for window in windows:
                    piece = np.sort(np.concatenate([window, missing]))
                    pieces[piece.tobytes()] = piece
            blocks = whole + self._maximal(list(pieces.values()), index + 1)
        return blocks

    def _windows(self, block: Integers, index: int) -> list[Integers]:
        """The longest runs of the block's known values that lie within the distance."""
        values = self.cells[index, block]
        if not np.fmax.reduce(values) > np.fmin.reduce(values) + self.reach[index, 0]:
            return [block]
        order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
        ends = np.searchsorted(values[order], values[order] + self.reach[index], "right")
        cases = block[order]
        return [cases[start : ends[start]] for start in np.flatnonzero(np.diff(ends, prepend=0))]

    def _maximal(self, pieces: list[Integers], axes: int) -> list[Integers]:
        """The pieces that no other case could join."""
        if not pieces:
            return []
        sizes = np.array([len(piece) for piece in pieces])
        cases, starts = np.concatenate(pieces), np.cumsum(sizes) - sizes
        lowest, highest = (
            np.array([extreme.reduceat(axis[cases], starts) for axis in self.cells[:axes]])
            for extreme in (np.fmin, np.fmax)
        )
        alike = self.alike(lowest, highest, np.zeros(self.cells.shape[1], np.intp))[:, 0]
        return [pieces[index] for index in np.flatnonzero(alike <= sizes)]


def _check_size(blocks: int, members: int) -> None:
    if blocks > MAX_BLOCKS or members > MAX_BLOCK_MEMBERS:
        raise ThreewayError(
            f"finding the maximal consistent blocks takes more than {MAX_BLOCKS:,} blocks,"
            f" or more than {MAX_BLOCK_MEMBERS:,} places in them",
            "use tolerance classes, or name fewer attributes",
        )
