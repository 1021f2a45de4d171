"""Which files a path or glob names, and what it means when it names none."""

import glob
import os
import re
import stat
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from enum import IntEnum
from itertools import takewhile
from pathlib import Path, PurePath

from threeway.sources.connectors.partitions import partitioned
from threeway.sources.connectors.series import restates
from threeway.sources.formats.files import unreadable
from threeway.sources.parts import SourceFile
from threeway_core.errors import DataError

_DATA_ENDING = re.compile(
    r"(?i)\.(csv|tsv|txt|parquet|pq|jsonl?|ndjson|xls[xm]?|ods|duckdb|db)(\.gz)?$"
)
_TEMPORARY = re.compile(r"(?i)^[.~]|[\W_](te?mp|part(ial)?|bak|old|new|copy)(?![a-z])")
_OF_A_LEDGER = re.compile(r"\.(segments(-stray-\d+)?[/\\]\d+-|threeway-tmp[/\\])")
_URL = re.compile(r"[A-Za-z][\w+.-]+://")
_LEAST_LIKENESS = 0.8


class Presence(IntEnum):
    """How much of a source is there."""

    NO_FOLDER = 0
    NO_FILE = 1
    FOUND = 2  # it has files, or is a glob over an empty folder


class NoFileError(DataError):
    """A source that must be there is not."""


@dataclass(frozen=True)
class Listing:
    """What a source stands for today: its files, or what it lacks."""

    origins: list[SourceFile]
    presence: Presence = Presence.FOUND
    lacking: str = ""  # the path that is not there
    is_glob: bool = False
    copies: list[str] = field(default_factory=list)  # files left out, as another is identical
    inputs: list[SourceFile] = field(default_factory=list)  # of a query

    def may_be_blank(self, origin: SourceFile) -> bool:
        """Whether a file can have no columns and yet be whole, as JSON with no records does."""
        return all(_is_empty_json(one) for one in self.inputs or [origin])


def listing_of(files: Iterable[SourceFile], is_glob: bool, columns: Collection[str]) -> Listing:
    """The listing of files, from which `columns` will be read.

    Of identical files the one with the shortest name counts, or the last of a series.
    """
    origins = [partitioned(file, columns) for file in files]
    counted: dict[str, SourceFile] = {}
    for origin in sorted(origins, key=lambda one: len(one.label)):
        twin = counted.setdefault(origin.sha256, origin)
        if twin is not origin and restates(origin.label, twin.label):
            counted[origin.sha256] = origin
    return Listing(
        [origin for origin in origins if counted[origin.sha256] is origin],
        is_glob=is_glob,
        copies=[origin.label for origin in origins if counted[origin.sha256] is not origin],
    )


def _is_empty_json(origin: SourceFile) -> bool:
    name = origin.label.lower().removesuffix(".gz")
    return name.endswith((".jsonl", ".ndjson")) or (name.endswith(".json") and origin.size > 1)


@contextmanager
def blaming_path(path: Path) -> Iterator[None]:
    """Turn an OSError into a DataError about the file that it names, or else about `path`."""
    try:
        yield
    except OSError as error:
        raise unreadable(str(error.filename or path), error) from None


def unmatched(
    name: str, folder: Path, pattern: str, required: bool, named: Collection[Path]
) -> Listing:
    """The listing of a path or glob that names no file, unless it is required or looks misspelt."""
    near = _near_name(folder, pattern, named)
    if near or required:
        hint = f"did you mean `{near.name}`?" if near else None
        message = f"`{name}`: there is no file {folder / pattern}"
        raise NoFileError(message, hint or "paths in a spec are relative to the spec")
    presence = presence_of_unmatched(folder, pattern)
    return Listing([], presence, str(folder / pattern), glob.has_magic(pattern))


def matching_files(folder: Path, pattern: str) -> list[str]:
    """The files that a path or glob names, sorted, and relative to `folder` as the pattern is.

    A file with the very name wins over a glob.
    """
    path = folder / pattern
    if _URL.match(pattern):
        scheme = pattern.partition(":")[0]  # the rest may hold a password
        hint = "only `file(…)` reads one, of s3:// or gs://; copy any other to a file first"
        raise DataError(f"{scheme}://… is a URL, which cannot be read", hint)
    if path.is_dir():
        raise DataError(f"{path} is a folder", f'write "{pattern.rstrip("/")}/*.csv"')
    if path.is_fifo():
        raise DataError(f"{path} is a pipe, which can be read only once", "save it first")
    if os.path.lexists(path):
        return [pattern]
    if not glob.has_magic(pattern):
        return []
    # A glob passes over a folder that it cannot open, as if that were empty.
    for inner in _glob(f"{os.path.dirname(pattern) or '.'}/", folder):  # noqa: PTH120
        os.scandir(folder / inner).close()
    return sorted(
        name
        for name in _glob(with_any_case_ending(pattern), folder)
        # `~$…` is the lock file of a workbook that someone has open.
        if not name.rpartition(os.sep)[2].startswith("~$")
        and not _OF_A_LEDGER.search(name)
        and stat.S_ISREG(os.stat(os.path.join(folder, name)).st_mode)  # noqa: PTH116, PTH118
    )


def _glob(pattern: str, folder: Path) -> list[str]:
    return glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207


def with_any_case_ending(pattern: str) -> str:
    """The glob with its ending in any letter case, so that `*.csv` also takes `B.CSV`."""
    ending = re.search(r"(\.[A-Za-z0-9]+)+$", pattern)
    if not (ending and glob.has_magic(pattern)):
        return pattern
    letters = (f"[{c.lower()}{c.upper()}]" if c.isalpha() else c for c in ending[0])
    return pattern[: ending.start()] + "".join(letters)


def presence_of_unmatched(folder: Path, pattern: str) -> Presence:
    """How much is there of a path or glob that names no file."""
    is_glob = glob.has_magic(pattern)
    home = _fixed_part(folder, pattern) if is_glob else (folder / pattern).parent
    if not home.is_dir():
        return Presence.NO_FOLDER
    # Among other files, at any depth, a glob that matches nothing may just be wrong.
    return Presence.FOUND if is_glob and _is_empty(home) else Presence.NO_FILE


def _is_empty(folder: Path) -> bool:
    return all(
        is_no_data(path.name) or (path.is_dir() and not path.is_symlink() and _is_empty(path))
        for path in folder.iterdir()
    )


def is_no_data(name: str) -> bool:
    """Whether a name is that of something hidden, on its way, or a note to people."""
    return bool(_TEMPORARY.search(name)) or name.casefold().startswith("readme")


def is_slip_for(wanted: str, found: str) -> bool:
    """Whether the name `wanted` was probably meant to be that of the data file `found`."""
    return bool(_DATA_ENDING.search(found)) and _is_near(wanted, found)


def _near_name(folder: Path, pattern: str, taken: Collection[Path]) -> Path | None:
    """What a path that names nothing was probably meant to be, unless that is `taken`."""
    path = folder / pattern
    missing = next(step for step in (path, *path.parents) if step.parent.is_dir())
    if missing == path:
        siblings = _data_files(missing.parent)
    else:
        siblings = [one for one in missing.parent.iterdir() if one.is_dir()]
    used = {step for one in taken for step in (one.absolute(), *one.absolute().parents)}
    near = (one for one in siblings if _is_near(missing.name, one.name))
    return min((one for one in near if one.absolute() not in used), default=None)


def _fixed_part(folder: Path, pattern: str) -> Path:
    return folder.joinpath(*takewhile(lambda p: not glob.has_magic(p), PurePath(pattern).parts))


def _data_files(folder: Path) -> list[Path]:
    return [
        path
        for path in folder.iterdir()
        if _DATA_ENDING.search(path.name) and not _TEMPORARY.search(path.name) and path.is_file()
    ]


def _is_near(wanted: str, found: str) -> bool:
    stems = [_DATA_ENDING.sub("", wanted).casefold(), _DATA_ENDING.sub("", found).casefold()]
    if stems[1] in (stems[0], PurePath(wanted).stem.casefold()):
        return True
    first, second = (re.sub(r"[\W\d_]", "", stem) for stem in stems)
    has_other_digits = re.findall(r"\d+", stems[0]) != re.findall(r"\d+", stems[1])
    is_dated = has_other_digits and (first == second or not glob.has_magic(wanted))
    if is_dated or _TEMPORARY.search(found) or min(len(first), len(second)) < 3:
        return False
    is_shuffled = sorted(first) == sorted(second) and first[0] == second[0]
    return is_shuffled or SequenceMatcher(None, first, second).ratio() >= _LEAST_LIKENESS
