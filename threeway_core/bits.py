"""An integer as a set of small numbers."""

from collections.abc import Iterator


def bits_of(number: int) -> Iterator[int]:
    """The places of an integer's set bits, from the lowest."""
    while number:
        lowest = number & -number
        yield lowest.bit_length() - 1
        number ^= lowest
