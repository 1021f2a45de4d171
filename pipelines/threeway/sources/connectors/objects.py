"""The connector for `file(…)` in s3:// and gs://: an object, or all that a glob matches."""

import hashlib
import re
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from itertools import accumulate
from pathlib import Path, PurePosixPath

from threeway.atomic import remove_durably
from threeway.sources.connectors.checksums import sha256_of_file
from threeway.sources.connectors.listing import Listing, listing_of
from threeway.sources.connectors.object_copies import ObjectCopies, blaming_url
from threeway.sources.connectors.object_listing import ObjectPattern, unmatched_objects
from threeway.sources.connectors.object_stores import Bucket, StoredObject, StoreError
from threeway.sources.connectors.protocol import (
    HeadingsReader,
    PreparedRows,
    RemoteConnector,
    SourceLookup,
)
from threeway.sources.formats.files import open_file
from threeway.sources.parts import SourceFile
from threeway_core.model.sources import DATE, RUN, File

_SAMPLE_OBJECTS, _SAMPLE_BYTES = 50, 100_000_000
_PROBE = ".threeway-probe"


class ObjectConnector(RemoteConnector[File]):
    """Objects in a bucket. The fingerprint is of an object's bytes, and a write is one upload."""

    def list_files(self, location: File, lookup: SourceLookup) -> Listing:
        pattern = ObjectPattern.of(location.path)
        with blaming_url(location.path):
            bucket = pattern.connect()
            if not (objects := pattern.matching(bucket)):
                beside = bucket.list(pattern.folder)
                return unmatched_objects(lookup.name, pattern, beside, lookup.required, lookup.urls)
            objects = _last_few(objects) if lookup.is_sample else objects
            copies = ObjectCopies(pattern, bucket, objects, lookup)
        conventions = lookup.conventions()

        def origin(key: str) -> SourceFile:
            url = pattern.url(key)
            return SourceFile(
                url,
                objects[key].size,
                copies.sha256[key],
                lambda wanted: open_file(
                    lookup.database, copies.copy_of(key), url, location, wanted
                ),
                conventions=conventions,
            )

        return listing_of(map(origin, objects), list(objects) != [pattern.key], lookup.columns)

    def watch(self, location: File, folder: Path) -> Callable[[], Hashable]:
        def look() -> Hashable:
            pattern = ObjectPattern.of(location.path)
            bucket = pattern.connect()
            objects = pattern.matching(bucket)
            return tuple(objects.items()) or (pattern.presence(bucket.list(pattern.folder)),)

        return look

    def ending(self, location: File) -> str:
        return PurePosixPath(location.path).suffix.lower()

    def exists(self, location: File, folder: Path) -> bool:
        bucket, key = _reach(location)
        return bucket.find(key) is not None

    def headings(self, location: File, folder: Path, of_file: HeadingsReader) -> list[str] | None:
        bucket, key = _reach(location)
        if not ((found := bucket.find(key)) and found.size):
            return []
        with bucket.open(key) as file:
            return of_file(file)

    def rehearse(self, location: File, folder: Path, rows: PreparedRows) -> None:
        """Only a write shows whether one is allowed."""
        bucket, key = _reach(location)
        probe = key[: key.rfind("/") + 1] + _PROBE
        bucket.store(probe, b"")
        with suppress(StoreError):  # an output needs no right to remove
            bucket.remove(probe)

    def write(self, location: File, folder: Path, rows: PreparedRows) -> None:
        bucket, key = _reach(location)
        if not rows.once:
            bucket.upload(rows.file, key)
        elif not _has_arrived(bucket, key, rows.file):
            try:
                bucket.upload(rows.file, key, replaces=False)
            except StoreError:  # if only its answer was lost, the retry met our own object
                if not _has_arrived(bucket, key, rows.file):
                    raise
        remove_durably(rows.file)

    def series(self, pattern: File) -> str:
        parsed = ObjectPattern.of(pattern.path)
        return parsed.url(parsed.key)

    def read_marker(self, pattern: File, folder: Path) -> str | None:
        bucket, key = _reach(pattern)
        if bucket.find(marker := _marker_key(key)) is None:
            return None
        with bucket.open(marker) as file:
            content = file.read()
        return content.decode() or None

    def write_marker(self, pattern: File, folder: Path, text: str | None) -> None:
        bucket, key = _reach(pattern)
        bucket.store(_marker_key(key), (text or "").encode())

    def covers(self, location: File, output: File, folder: Path) -> bool:
        ours, theirs = ObjectPattern.of(output.path), ObjectPattern.of(location.path)
        return ours.url("") == theirs.url("") and theirs.names(ours.key)


def _reach(location: File) -> tuple[Bucket, str]:
    pattern = ObjectPattern.of(location.path)
    return pattern.connect(), pattern.key


def _marker_key(key: str) -> str:
    """Beside the output, or in the last folder of its path that is the same at every run."""
    start = re.split(f"{re.escape(RUN)}|{re.escape(DATE)}", key)[0].rfind("/") + 1
    return f"{key[:start]}.{key[start:].replace('/', '+')}.owner"


def _has_arrived(bucket: Bucket, key: str, file: Path) -> bool:
    """Whether the object is this very file. Raises if it is another."""
    if (found := bucket.find(key)) is None:
        return False
    if found.size == file.stat().st_size:
        digest = hashlib.sha256()
        with bucket.open(key) as stored:
            while block := stored.read(2**23):
                digest.update(block)
        if digest.hexdigest() == sha256_of_file(file):
            return True
    raise StoreError("another object has taken its name")


def _last_few(objects: Mapping[str, StoredObject]) -> dict[str, StoredObject]:
    keys = list(objects)[::-1][:_SAMPLE_OBJECTS]
    totals = accumulate(objects[key].size for key in keys)
    count = max(1, sum(total <= _SAMPLE_BYTES for total in totals))
    return {key: objects[key] for key in sorted(keys[:count])}
