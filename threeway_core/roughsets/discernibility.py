"""The discernibility frequency heuristic, over a matrix that is only ever seen a tile at a time."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from threeway_core.roughsets.partitions import DistinctRows
from threeway_core.roughsets.table import Integers, Numbers

# For each pair of rows, the set of attributes on which they differ. Attribute a is bit a % 8 of
# byte a // 8, and the shape is (bytes, pairs).
Sets = NDArray[np.uint8]

TILE_ROWS, TILE_COLUMNS = 16, 8_192  # Small enough to stay in the processor's cache.
SHORTEST_KEPT = 100_000


def frequent_attributes(table: DistinctRows) -> list[int]:
    """Attributes that tell every pair apart, the highest score first. Some may be redundant."""
    scores, sets = _scan(table, np.arange(len(table)), [])
    chosen: list[int] = []
    while sets.size:
        differing = np.flatnonzero(np.unpackbits(sets[:, 0], bitorder="little"))
        chosen.append(int(differing[np.argmax(scores[differing])]))
        sets = sets[:, _lacking(sets, chosen[-1])]
        if not sets.size:
            _, sets = _scan(table, table.confusion(chosen).rows, chosen)
    return sorted(chosen, key=lambda index: -scores[index])


def _scan(table: DistinctRows, rows: Integers, chosen: list[int]) -> tuple[Numbers, Sets]:
    """Each attribute's score, and the shortest sets, in order, that `chosen` does not cover."""
    count = len(table.attributes)
    width = (count + 7) // 8
    frequency = np.zeros((width, (count + 1) * 256), np.int64)  # By byte, set length and value.
    kept, kept_count, too_long = [np.empty((width, 0), np.uint8)], 0, count + 1
    for sets in _tiles(table, rows):
        for index in chosen:
            sets = sets[:, _lacking(sets, index)]
        lengths = _lengths(sets)
        offsets = lengths.astype(np.intp) << 8
        for tally, values in zip(frequency, sets, strict=True):
            tally += np.bincount(offsets + values, minlength=len(tally))
        kept.append(sets[:, np.flatnonzero(lengths < too_long)])
        kept_count += kept[-1].shape[1]
        if kept_count > 2 * SHORTEST_KEPT:
            kept, kept_count = [_shortest(kept)], SHORTEST_KEPT
            too_long = int(_lengths(kept[0]).max())
    return _scores(frequency, count), _shortest(kept)


def _scores(frequency: NDArray[np.int64], count: int) -> Numbers:
    """A set c gives |C| / |c| to each of its attributes."""
    bits = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
    by_length = frequency.reshape(-1, count + 1, 256)[:, 1:] @ bits
    weighted = by_length * (count / np.arange(1, count + 1))[:, None]
    return np.asarray(weighted.sum(axis=1).ravel()[:count])


def _tiles(table: DistinctRows, rows: Integers) -> Iterator[Sets]:
    """The sets of all pairs of `rows` that have different labels."""
    narrow = [each.blocks.astype(np.min_scalar_type(each.size)) for each in table.attributes]
    labels = table.labels[rows]
    for label in np.unique(labels)[:-1]:
        own, later = rows[labels == label], rows[labels > label]
        for start in range(0, len(later), TILE_COLUMNS):
            columns = later[start : start + TILE_COLUMNS]
            across = [codes[columns] for codes in narrow]
            height = TILE_ROWS * TILE_COLUMNS // len(columns)
            for top in range(0, len(own), height):
                down = own[top : top + height, None]
                sets = np.zeros(((len(narrow) + 7) // 8, len(down), len(columns)), np.uint8)
                for index in reversed(range(len(narrow))):
                    byte = sets[index // 8]
                    byte += byte
                    byte |= (narrow[index][down] != across[index]).view(np.uint8)
                yield sets.reshape(len(sets), -1)


def _lacking(sets: Sets, index: int) -> Integers:
    return np.flatnonzero(sets[index // 8] & (1 << index % 8) == 0)


def _lengths(sets: Sets) -> NDArray[np.uint16]:
    return np.asarray(np.bitwise_count(sets).sum(axis=0, dtype=np.uint16))


def _shortest(parts: list[Sets]) -> Sets:
    sets = np.concatenate(parts, axis=1)
    return sets[:, np.argsort(_lengths(sets), kind="stable")[:SHORTEST_KEPT]]
