"""The SHA-256 of files. Those of a large source are cached, so old files are not read daily."""

import hashlib
import json
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from threeway.atomic import replacing
from threeway.sources.connectors.file_readiness import Stamp

_FEWEST_CACHED_FILES, _FEWEST_CACHED_BYTES = 20, 50_000_000
_SECOND = 10**9


def sha256_of_file(path: Path) -> str:
    """The SHA-256 of a file's bytes, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def checksums(stamps: Mapping[Path, Stamp], pattern: Path) -> list[str]:
    """The SHA-256 of each file, in the order of `stamps`.

    They are cached only on POSIX, which alone has a time of change that a writer cannot set.
    """
    is_large = len(stamps) >= _FEWEST_CACHED_FILES or (
        sum(path.stat().st_size for path in stamps) >= _FEWEST_CACHED_BYTES
    )
    if not is_large or os.name != "posix":
        return list(map(sha256_of_file, stamps))
    cache, now = ChecksumCache(str(pattern.absolute())), time.time_ns()
    kept, found = {}, []
    for path, stamp in stamps.items():
        version = f"{path}\0{stamp}"
        found.append(cache.get(version) or sha256_of_file(path))
        # A second write within one tick of the file system's clock would leave the stamp as it is.
        changed = stamp[2]
        if now - changed > (_SECOND // 20 if changed % _SECOND else 2 * _SECOND):
            kept[version] = found[-1]
    cache.keep(kept)
    return found


class ChecksumCache:
    """The SHA-256 of each version of one source's files. It holds no name, and may be lost."""

    def __init__(self, source: str, folder: Path | None = None) -> None:
        self._path = (folder or user_cache_path("threeway") / "checksums") / _digest(source)
        self._known: dict[str, str] = {}
        with suppress(OSError, ValueError):
            self._known = json.loads(self._path.read_bytes())

    def get(self, version: str) -> str | None:
        """The checksum of a version, which is any text that changes when the file does."""
        return self._known.get(_digest(version))

    def keep(self, checksums: Mapping[str, str]) -> None:
        """Remember these, by version, and forget the others."""
        kept = {_digest(version): checksum for version, checksum in checksums.items()}
        if kept != self._known:
            with suppress(OSError), replacing(self._path) as pending:
                pending.write_text(json.dumps(kept))


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:32]
