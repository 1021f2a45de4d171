"""Reducts: minimal sets of attributes that keep the positive region."""

from itertools import islice
from typing import Literal

import numpy as np

from threeway_core.bits import bits_of
from threeway_core.errors import ThreewayError
from threeway_core.roughsets.approximations import cases_lost_without
from threeway_core.roughsets.bitsets import to_bits
from threeway_core.roughsets.discernibility import frequent_attributes
from threeway_core.roughsets.partitions import Confusion, DistinctRows
from threeway_core.roughsets.table import DecisionTable, require_known

ReductMethod = Literal["significance", "discernibility"]

MAX_REDUCTS = 10_000
MAX_SEARCH_STEPS = 100_000
ROWS_A_STEP = 4_000  # Splitting this many rows costs about as much as visiting a subset.
PAIRS_SAMPLED = 16
SETS_COMPARED = 32


def reduct(table: DecisionTable, method: ReductMethod = "significance") -> tuple[str, ...]:
    """One reduct, found greedily. It is minimal, though another may be smaller."""
    methods = {"significance": _significant_attributes, "discernibility": frequent_attributes}
    require_known([method], methods, "a reduct has no method")
    rows = DistinctRows.of(table)
    chosen = methods[method](rows)
    for index in chosen[::-1]:
        others = [other for other in chosen if other != index]
        if not rows.confusion(others):
            chosen = others
    return table.names(chosen)


def _core(rows: DistinctRows) -> list[int]:
    return [index for index, lost in enumerate(cases_lost_without(rows)) if lost]


def _significant_attributes(rows: DistinctRows) -> list[int]:
    chosen = _core(rows)
    confusion = rows.confusion(chosen)
    while confusion:
        unused = (index for index in range(len(rows.attributes)) if index not in chosen)
        trials = {index: confusion.adding(index) for index in unused}
        lost = {index: trial.lost_cases() for index, trial in trials.items()}
        fewest = min(lost.values())
        # Where no attribute raises the dependency, as in XOR, the pairs told apart still lead on.
        tied = [index for index in trials if lost[index] == fewest]
        chosen.append(min(tied, key=lambda index: trials[index].pair_count()))
        confusion = trials[chosen[-1]]
    return chosen


def all_reducts(table: DecisionTable, limit: int = MAX_REDUCTS) -> list[tuple[str, ...]]:
    """Every reduct, the smallest first. A table with more than `limit` of them is refused."""
    found = _ReductSearch(DistinctRows.of(table), limit).run()
    ordered = sorted((list(bits_of(each)) for each in found), key=lambda each: (len(each), each))
    return [table.names(indices) for indices in ordered]


class _ReductSearch:
    """The minimal hitting sets of the discernibility sets, without comparing all pairs.

    It enumerates the minimal hitting sets of the few sets that it knows (Murakami and Uno's MMCS).
    One that leaves rows confused yields new sets. When a whole pass learns none, every minimal
    hitting set of the known sets hits all the others too, so the two families have the same ones.
    """

    def __init__(self, rows: DistinctRows, limit: int) -> None:
        self.rows = rows
        self.limit = limit
        self.steps_left = float(MAX_SEARCH_STEPS * max(1, limit / MAX_REDUCTS))
        self.sets: list[int] = []
        self.sets_with = [0] * len(rows.attributes)  # Bits that index `sets`.
        self.found: set[int] = set()
        self.cells = np.array([each.blocks for each in rows.attributes]).T

    def run(self) -> set[int]:
        core = _core(self.rows)
        for index in core:
            self._learn(1 << index)
        start = self.rows.confusion(core)
        everything = (1 << len(self.rows.attributes)) - 1
        known = None
        while known != len(self.sets):
            known = len(self.sets)
            self._extend(core, everything, [start])
        return self.found

    def _extend(self, chosen: list[int], allowed: int, trail: list[Confusion | int]) -> None:
        """`trail` is the confusion at each step to here, or the attribute not yet added to it."""
        self._spend(1)
        hit = self._hit_by_minimal(chosen)
        if hit is None:
            return
        if hit == (1 << len(self.sets)) - 1:
            attributes = sum(1 << index for index in chosen)
            if attributes in self.found or not (confusion := self._resolve(trail)):
                self._record(attributes)
                return
            self._learn_from(confusion)
        missed = bits_of(~hit & ((1 << len(self.sets)) - 1))
        options = (self.sets[index] & allowed for index in islice(missed, SETS_COMPARED))
        branches = min(options, key=int.bit_count)
        allowed &= ~branches
        for index in bits_of(branches):
            trail.append(index)
            self._extend([*chosen, index], allowed, trail)
            trail.pop()
            allowed |= 1 << index

    def _hit_by_minimal(self, chosen: list[int]) -> int | None:
        """The known sets that `chosen` hits, or None if it would hit them all with one less."""
        hit = hit_twice = 0
        for index in chosen:
            hit_twice |= hit & self.sets_with[index]
            hit |= self.sets_with[index]
        hit_once = hit ^ hit_twice
        return hit if all(self.sets_with[index] & hit_once for index in chosen) else None

    def _resolve(self, trail: list[Confusion | int]) -> Confusion:
        for depth, step in enumerate(trail):
            if isinstance(step, Confusion):
                confusion = step
            else:
                self._spend(1 + len(confusion.rows) / ROWS_A_STEP)
                trail[depth] = confusion = confusion.adding(step)
        return confusion

    def _learn_from(self, confusion: Confusion) -> None:
        """Learns the shortest sets in a sample, because short sets rule out the most."""
        left, right = (rows[:ROWS_A_STEP] for rows in confusion.some_pairs())
        differences = self.cells[left] != self.cells[right]
        shortest = np.argsort(differences.sum(axis=1), kind="stable")[:PAIRS_SAMPLED]
        learned: list[int] = []
        for attributes in map(to_bits, differences[shortest]):
            if all(shorter & ~attributes for shorter in learned):
                learned.append(attributes)
                self._learn(attributes)

    def _learn(self, attributes: int) -> None:
        for index in bits_of(attributes):
            self.sets_with[index] |= 1 << len(self.sets)
        self.sets.append(attributes)

    def _record(self, attributes: int) -> None:
        self.found.add(attributes)
        if len(self.found) > self.limit:
            raise _too_many(f"the table has more than {self.limit:,} reducts")

    def _spend(self, steps: float) -> None:
        self.steps_left -= steps
        if self.steps_left < 0:
            raise _too_many(
                f"the search for all reducts reached its limit of steps with {len(self.found):,}"
                " of them found"
            )


def _too_many(message: str) -> ThreewayError:
    return ThreewayError(message, "ask for one reduct, name fewer attributes, or raise the limit")
