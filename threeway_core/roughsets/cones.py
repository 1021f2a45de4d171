"""Counts the cases in many cones at once. Dominance, tolerance and intervals all reduce to this."""

import numpy as np

from threeway_core.roughsets.table import Integers, Numbers

CASES_A_TILE = 2_048
CONES_A_TILE = 2_048


def cone_counts(cases: Numbers, labels: Integers, corners: Numbers) -> Integers:
    """For each corner and label, how many cases are at least as high as the corner on every axis.

    `cases` and `corners` have one row an axis. NaN on either side passes the comparison.

    On one axis, the cases above a corner are a prefix of the cases in descending order. So a tile
    of cases gets a bit set for each prefix, and a cone is one look-up an axis, 64 cases a word.
    """
    depths = -np.where(np.isnan(cases), np.inf, cases)
    floors = -np.where(np.isnan(corners), -np.inf, corners)
    ranks = [np.unique(axis, return_inverse=True) for axis in floors]
    counts = np.zeros((corners.shape[1], int(labels.max()) + 1), np.intp)
    for label in range(counts.shape[1]):
        own = np.flatnonzero(labels == label)
        for start in range(0, len(own), CASES_A_TILE):
            counts[:, label] += _tile_counts(depths[:, own[start : start + CASES_A_TILE]], ranks)
    return counts


def _tile_counts(depths: Numbers, ranks: list[tuple[Numbers, Integers]]) -> Integers | int:
    size = depths.shape[1]
    if not ranks:
        return int(size)
    lookups = []
    for axis, (floors, floor_of_corner) in zip(depths, ranks, strict=True):
        order = np.argsort(axis)
        prefixes = np.zeros((size + 1, (size + 63) // 64), np.uint64)
        prefixes[np.arange(1, size + 1), order // 64] = np.uint64(1) << (order % 64).astype("u8")
        np.bitwise_or.accumulate(prefixes, out=prefixes)
        lookups.append((prefixes, np.searchsorted(axis[order], floors, "right")[floor_of_corner]))
    counts = np.empty(len(ranks[0][1]), np.intp)
    for start in range(0, len(counts), CONES_A_TILE):
        tile = slice(start, start + CONES_A_TILE)
        inside, *others = (prefixes.take(lengths[tile], axis=0) for prefixes, lengths in lookups)
        for other in others:
            inside &= other
        counts[tile] = np.bitwise_count(inside).sum(axis=1, dtype=np.uint16)
    return counts


def both_ways(axes: Numbers) -> Numbers:
    """Each axis and its mirror image, on which a cone is a box."""
    return np.concatenate([axes, -axes])
