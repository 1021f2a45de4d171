"""Sets of small numbers as the bits of a Python integer, which intersect a word at a time."""

import numpy as np

from threeway_core.roughsets.table import Flags


def to_bits(flags: Flags) -> int:
    """The bit set of the indices whose flag is true."""
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def to_flags(bits: int, size: int) -> Flags:
    """A bit set as an array of `size` flags."""
    packed = np.frombuffer(bits.to_bytes((size + 7) // 8, "little"), np.uint8)
    return np.unpackbits(packed, count=size, bitorder="little").view(np.bool_)
