"""Hive folders, such as `day=2026-03-01`, as columns of the files in them."""

import hashlib
import json
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import PurePath
from urllib.parse import unquote

from threeway.sources.headings import Heading
from threeway.sources.parts import Part, SourceFile
from threeway_core import sql
from threeway_core.values import fold

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def with_partitions(part: Part | None, path: str) -> Part | None:
    """The part, with a column for each Hive folder in its path."""
    if part is None:
        return None
    headings = [
        Heading.empty(name) if value == _NO_VALUE else Heading(name, sql.literal(value))
        for name, value in _folders(path)
    ]
    return replace(part, partitions=headings)


def partitioned(origin: SourceFile, read: Collection[str]) -> SourceFile:
    """The file with its folders' columns, of which those that are `read` join its fingerprint.

    So two files with the same bytes are no copies where their folders give them other rows.
    """
    if not (folders := _folders(origin.label)):
        return origin

    def open_part(wanted: Sequence[str]) -> Part | None:
        return with_partitions(origin.open(wanted), origin.label)

    sha256, names = origin.sha256, set(map(fold, read))
    if values := [(fold(name), value) for name, value in folders if fold(name) in names]:
        sha256 = hashlib.sha256(json.dumps([sha256, values]).encode()).hexdigest()
    return replace(origin, sha256=sha256, open=open_part)


def _folders(path: str) -> list[tuple[str, str]]:
    steps = (step.partition("=") for step in PurePath(path).parts[:-1]) if "=" in path else ()
    return [(unquote(name), unquote(value)) for name, sign, value in steps if name and sign]
