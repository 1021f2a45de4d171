"""How long work says what it is doing. The command shows it, and a program may listen."""

import logging
from collections.abc import Collection, Iterator
from typing import TypeVar

T = TypeVar("T")

PROGRESS = logging.getLogger("threeway.progress")


def stepping(step: str, parts: Collection[T]) -> Iterator[T]:
    """Each of `parts`, after logging it as a step, such as "replay run 3 of 40"."""
    for number, part in enumerate(parts, 1):
        PROGRESS.info("%s %s of %s", step, f"{number:,}", f"{len(parts):,}")
        yield part
