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
    cache = user_cache_path("threeway") / "checksums" / _digest(str(pattern.absolute()))
    known: dict[str, str] = {}
    with suppress(OSError, ValueError):
        known = json.loads(cache.read_bytes())
    now, kept, found = time.time_ns(), {}, []
    for path, stamp in stamps.items():
        version = _digest(f"{path}\0{stamp}")  # so that the cache holds no name
        found.append(known.get(version) or sha256_of_file(path))
        # A second write within one tick of the file system's clock would leave the stamp as it is.
        changed = stamp[2]
        if now - changed > (_SECOND // 20 if changed % _SECOND else 2 * _SECOND):
            kept[version] = found[-1]
    if kept != known:
        with suppress(OSError):
            cache.parent.mkdir(parents=True, exist_ok=True)
            with replacing(cache) as pending:
                pending.write_text(json.dumps(kept))
    return found


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:32]
