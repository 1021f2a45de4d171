"""Blocks of cases that are equal on some attributes. Every step is linear in the cases."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from threeway_core.roughsets.table import Coded, DecisionTable, Flags, Integers


class Partition(NamedTuple):
    """A division of cases into blocks, which are numbered below `size` and may be empty."""

    blocks: Integers
    size: int

    @classmethod
    def whole(cls, cases: int) -> Self:
        """The partition that has every case in one block."""
        return cls(np.zeros(cases, np.intp), 1)

    def split(self, *others: "Partition") -> "Partition":
        """The blocks whose cases are together here and in each of the others."""
        blocks, size = self
        for other in others:
            if size * other.size >= 2**62:
                blocks, size = _renumbered(blocks, size)
            blocks, size = blocks * other.size + other.blocks, size * other.size
        return _renumbered(blocks, size)

    def take(self, cases: Integers | Flags) -> "Partition":
        """The partition of only those cases."""
        return Partition(self.blocks[cases], self.size)

    def members(self) -> Integers:
        """One case of each block, and 0 for an empty block."""
        member = np.zeros(self.size, np.intp)
        member[self.blocks] = np.arange(len(self.blocks))
        return member

    def pure(self, labels: Integers) -> Flags:
        """For each case, whether its whole block has its label."""
        sample = np.empty(self.size, labels.dtype)
        sample[self.blocks] = labels
        pure = np.ones(self.size, np.bool_)
        pure[self.blocks[sample[self.blocks] != labels]] = False
        return pure[self.blocks]

    def totals(self, weights: Integers | Flags | None = None) -> Integers:
        """For each case, the summed weight of its block."""
        return np.bincount(self.blocks, weights)[self.blocks].astype(np.intp, copy=False)


def _renumbered(blocks: Integers, size: int) -> Partition:
    """Keeps block numbers small enough to index an array, by the cheapest means."""
    if size <= 2 * len(blocks) + 256:
        return Partition(blocks, size)
    if size <= 16 * len(blocks) + 4096:
        used = np.zeros(size, np.bool_)
        used[blocks] = True
        kept = np.flatnonzero(used)
        numbers = np.empty(size, np.intp)
        numbers[kept] = np.arange(len(kept))
        return Partition(numbers[blocks], len(kept))
    hashed = pa.array(blocks).dictionary_encode()
    return Partition(hashed.indices.to_numpy().astype(np.intp), len(hashed.dictionary))


def by_value(columns: Iterable[Coded]) -> list[Partition]:
    """For each column, the partition of the cases by their value in it."""
    return [Partition(column.codes, len(column.values)) for column in columns]


def indiscernible(table: DecisionTable) -> Partition:
    """The blocks of cases that are equal on every attribute."""
    return Partition.whole(len(table)).split(*by_value(table.columns))


@dataclass(frozen=True)
class DistinctRows:
    """A table with equal cases merged into one weighted row.

    Rows whose cases disagree get the extra label `boundary`. That makes the table consistent:
    attributes keep the positive region exactly when they tell all of these labels apart.
    """

    attributes: Sequence[Partition]
    labels: Integers
    weights: Integers
    boundary: int

    @classmethod
    def of(cls, table: DecisionTable) -> Self:
        """The distinct rows of a table, in order of first appearance."""
        equal = indiscernible(table)
        cases = np.sort(np.unique(equal.blocks, return_index=True)[1])
        boundary = len(table.classes)
        labels = np.where(equal.pure(table.labels), table.labels, boundary)
        attributes = [attribute.take(cases) for attribute in by_value(table.columns)]
        return cls(attributes, labels[cases], equal.totals()[cases], boundary)

    def __len__(self) -> int:
        return len(self.labels)

    def partition(self, indices: Iterable[int]) -> Partition:
        """The blocks of rows that are equal on the attributes at those indices."""
        return Partition.whole(len(self)).split(*(self.attributes[index] for index in indices))

    def confusion(self, indices: Iterable[int] = ()) -> "Confusion":
        """The rows that the attributes at those indices cannot classify."""
        return Confusion.among(self, np.arange(len(self)), self.partition(indices))


@dataclass(frozen=True)
class Confusion:
    """The rows that some attributes leave in a block with another label.

    Rows drop out as attributes are added, so a search gets cheaper as it goes deeper.
    """

    table: DistinctRows
    rows: Integers
    partition: Partition

    @classmethod
    def among(cls, table: DistinctRows, rows: Integers, partition: Partition) -> Self:
        """The confusion of those `rows` whose block in `partition` has more than one label."""
        mixed = np.flatnonzero(~partition.pure(table.labels[rows]))
        return cls(table, rows[mixed], partition.take(mixed))

    def __bool__(self) -> bool:
        return len(self.rows) > 0

    def adding(self, index: int) -> "Confusion":
        """The confusion that is left once the attribute at `index` is used too."""
        attribute = self.table.attributes[index].take(self.rows)
        return self.among(self.table, self.rows, self.partition.split(attribute))

    def lost_cases(self) -> int:
        """How many cases of the full positive region are outside this one."""
        certain = self.table.labels[self.rows] != self.table.boundary
        return int(self.table.weights[self.rows[certain]].sum())

    def pair_count(self) -> int:
        """How many pairs of rows are still to be told apart."""
        labels = Partition(self.table.labels[self.rows], self.table.boundary + 1)
        return int((self.partition.totals() - self.partition.split(labels).totals()).sum()) // 2

    def some_pairs(self) -> tuple[Integers, Integers]:
        """Pairs of rows that are still to be told apart, at least one from each block."""
        partners = self.rows[self.partition.members()[self.partition.blocks]]
        differ = self.table.labels[self.rows] != self.table.labels[partners]
        return self.rows[differ], partners[differ]
