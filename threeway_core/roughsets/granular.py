"""Minimal certain rules by granular computing: from coarse blocks of cases to fine ones."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from math import comb

import numpy as np

from threeway_core.errors import ThreewayError
from threeway_core.roughsets.bitsets import to_bits, to_flags
from threeway_core.roughsets.partitions import DistinctRows, Partition
from threeway_core.roughsets.rule import Condition, Rule, require_support
from threeway_core.roughsets.table import DecisionTable, Flags
from threeway_core.roughsets.target import Target

Subset = tuple[int, ...]

MAX_RULES = 100_000
MAX_WORK = 400_000_000  # Subsets of attributes, times the distinct rows and an overhead for each.
SUBSET_OVERHEAD = 3_000


def minimal_rules(table: DecisionTable, min_support: int = 1) -> list[Rule]:
    """Certain rules, none with a needless condition, that cover the positive region.

    Each case gets one of its shortest rules while there are few enough subsets to try them all.
    A case that is left after that gets a rule made from its own values, which is minimal too.
    """
    search = _Granules(table, min_support)
    uncovered = search.certain.copy()
    rules: list[Rule] = []
    for length in range(len(table.attributes) + 1):
        if search.work(length) > MAX_WORK:
            return rules + list(search.rules_of_single_rows(uncovered))
        for subset in search.ranked_subsets(length, uncovered):
            partition = search.rows.partition(subset)
            fresh = search.ruled(partition) & uncovered
            rules += search.rules(subset, partition, fresh)
            uncovered &= ~fresh
    return rules


def all_minimal_rules(
    table: DecisionTable, min_support: int = 1, max_length: int | None = None
) -> list[Rule]:
    """Every certain rule that has no needless condition, the shortest first."""
    search = _Granules(table, min_support)
    count = len(table.attributes)
    longest = count if max_length is None else min(max_length, count)
    if search.work(longest) > MAX_WORK:
        possible = sum(search.work(length) <= MAX_WORK for length in range(1, count))
        raise ThreewayError(
            f"{count} attributes have too many subsets to list every rule of {len(table):,} cases",
            f"name fewer attributes, or limit the rules' length to {possible}",
        )
    rules: list[Rule] = []
    shorter: dict[Subset, int] = {}
    for length in range(longest + 1):
        ruled = {}
        for subset, partition in search.subsets(length, search.certain):
            ruled[subset] = fresh = to_bits(search.ruled(partition))
            for index in range(length):
                fresh &= ~shorter.get(subset[:index] + subset[index + 1 :], 0)
            if fresh:
                rules += search.rules(subset, partition, to_flags(fresh, len(search.rows)))
            if len(rules) > MAX_RULES:
                raise ThreewayError(
                    f"the table has more than {MAX_RULES:,} minimal rules",
                    "raise the minimum support, or limit the rules' length",
                )
        shorter = ruled
    return rules


class _Granules:
    """The blocks that subsets of attributes make of a table's rows, and their rules."""

    def __init__(self, table: DecisionTable, min_support: int) -> None:
        require_support(min_support)
        self.table = table
        self.min_support = min_support
        self.rows = DistinctRows.of(table)
        self.certain: Flags = self.rows.labels != self.rows.boundary
        self.class_sizes = np.bincount(table.labels)

    def work(self, longest: int) -> int:
        """An estimate of the cost of trying every subset of up to `longest` attributes."""
        subsets = sum(comb(len(self.rows.attributes), length) for length in range(longest + 1))
        return subsets * (len(self.rows) + SUBSET_OVERHEAD)

    def supported(self, partition: Partition, rows: Flags) -> Flags:
        """Those of `rows` whose block is large enough for a rule."""
        if self.min_support == 1:
            return rows
        return rows & (partition.totals(self.rows.weights) >= self.min_support)

    def ruled(self, partition: Partition) -> Flags:
        """The rows whose block is a rule."""
        return self.supported(partition, partition.pure(self.rows.labels) & self.certain)

    def subsets(self, length: int, wanted: Flags) -> Iterator[tuple[Subset, Partition]]:
        """The subsets of that length which could give a rule to a wanted row."""
        attributes = self.rows.attributes

        def extend(subset: Subset, partition: Partition) -> Iterator[tuple[Subset, Partition]]:
            if len(subset) == length:
                yield subset, partition
            elif self.supported(partition, wanted).any():
                last = len(attributes) - length + len(subset)
                for index in range(subset[-1] + 1 if subset else 0, last + 1):
                    yield from extend((*subset, index), partition.split(attributes[index]))

        return extend((), Partition.whole(len(self.rows)))

    def ranked_subsets(self, length: int, uncovered: Flags) -> Iterator[Subset]:
        """Subsets with a rule for a row that is still uncovered when their turn comes.

        Those whose rules make up a whole class come first, then those that cover the most cases.
        """
        ranked = []
        for subset, partition in self.subsets(length, uncovered):
            ruled = self.ruled(partition)
            if (ruled & uncovered).any():
                labels, weights = self.rows.labels[ruled], self.rows.weights[ruled]
                covered = np.bincount(labels, weights, len(self.class_sizes))
                whole_class = (covered == self.class_sizes).any()
                ranked.append((not whole_class, -covered.sum(), subset, to_bits(ruled)))
        return (subset for *_, subset, rows in sorted(ranked) if rows & to_bits(uncovered))

    def rules(self, subset: Subset, partition: Partition, rows: Flags) -> list[Rule]:
        """The rules of the blocks that those rows are in, the best supported first."""
        indices = np.flatnonzero(rows)
        samples = np.sort(indices[np.unique(partition.blocks[indices], return_index=True)[1]])
        supports = partition.totals(self.rows.weights)
        samples = samples[np.argsort(-supports[samples], kind="stable")]
        return [self._rule(subset, row, int(supports[row])) for row in samples.tolist()]

    def rules_of_single_rows(self, uncovered: Flags) -> Iterable[Rule]:
        """Rules made from each uncovered row's own values. It updates `uncovered`."""
        rows = self.rows
        partitions: Sequence[Partition] = [*rows.attributes, Partition(rows.labels, rows.boundary)]
        everything = (1 << len(rows)) - 1

        @lru_cache(maxsize=4_096)
        def having(index: int, code: int) -> int:
            return to_bits(partitions[index].blocks == code)

        for row in np.flatnonzero(uncovered).tolist():
            if not uncovered[row]:
                continue
            *conditions, inside = (
                having(index, each.blocks[row]) for index, each in enumerate(partitions)
            )
            target = Target(inside, everything ^ inside)
            subset = target.needed(conditions)
            matched = target.matched(conditions[index] for index in subset)
            covered = np.flatnonzero(to_flags(matched, len(rows)))
            if (support := int(rows.weights[covered].sum())) >= self.min_support:
                uncovered[covered] = False
                yield self._rule(subset, row, support)

    def _rule(self, subset: Iterable[int], row: int, support: int) -> Rule:
        table = self.table
        conditions = tuple(
            Condition(
                table.attributes[index],
                "=",
                table.columns[index].values[self.rows.attributes[index].blocks[row]],
            )
            for index in subset
        )
        conclusion = Condition(table.decision, "=", table.classes[self.rows.labels[row]])
        return Rule(conditions, conclusion, support, support)
