"""Private copies of objects, each fetched when it is first needed and gone with its command.

Nothing of an object's content is cached. Only its SHA-256 is, by its version, which lets a later
run know it without fetching it.
"""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from threeway.sources.connectors.checksums import ChecksumCache, sha256_of_file
from threeway.sources.connectors.file_readiness import UnfinishedFileError
from threeway.sources.connectors.object_listing import ObjectPattern
from threeway.sources.connectors.object_stores import Bucket, StoredObject, StoreError
from threeway.sources.connectors.protocol import OutageError, SourceLookup
from threeway.sources.leftovers import guard_scratch
from threeway_core.errors import DataError

_AT_ONCE = 8


@contextmanager
def blaming_url(url: str) -> Iterator[None]:
    """Turn a store's failure into a DataError about a source."""
    try:
        yield
    except StoreError as error:
        kind = OutageError if isinstance(error, ConnectionError) else DataError
        raise kind(f"{url} cannot be read: {error.strerror}", error.hint) from None


class ObjectCopies:
    """The objects of one listing: the SHA-256 of each, and a copy of those that are opened."""

    def __init__(
        self,
        pattern: ObjectPattern,
        bucket: Bucket,
        objects: Mapping[str, StoredObject],
        lookup: SourceLookup,
    ) -> None:
        self._pattern, self._bucket, self._database = pattern, bucket, lookup.database
        self._copies: dict[str, Path] = {}
        cache = ChecksumCache(pattern.url(pattern.key), lookup.checksums)
        versions = {
            key: f"{pattern.url(key)}\0{one.size} {one.version}" for key, one in objects.items()
        }
        known = {key: cache.get(version) for key, version in versions.items()}
        fetched = self._fetch([key for key in objects if not known[key]])
        if fetched:  # a download may resume, and would then join two versions
            now = bucket.list(pattern.prefix)
            if changed := [key for key in fetched if now.get(key) != objects[key]]:
                raise self._changed(changed[0])
        self.sha256 = {key: known[key] or fetched[key] for key in objects}
        if not lookup.is_sample:
            cache.keep({versions[key]: self.sha256[key] for key in objects})

    def copy_of(self, key: str) -> Path:
        """A local file with the bytes that the object had when it was listed."""
        if key not in self._copies and self._fetch([key])[key] != self.sha256[key]:
            del self._copies[key]
            raise self._changed(key)
        return self._copies[key]

    def _fetch(self, keys: list[str]) -> dict[str, str]:
        """Download these, and give the SHA-256 of each."""
        if not keys:
            return {}
        guard_scratch(self._database)
        paths = {key: self._database.scratch_file(_endings(key)) for key in keys}

        def fetch(key: str) -> str:
            with blaming_url(self._pattern.url(key)):
                self._bucket.download(key, paths[key])
            return sha256_of_file(paths[key])

        with ThreadPoolExecutor(_AT_ONCE) as pool:
            found = dict(zip(keys, pool.map(fetch, keys), strict=True))
        self._copies |= paths
        return found

    def _changed(self, key: str) -> UnfinishedFileError:
        return UnfinishedFileError(self._pattern.url(key), "changed while it was being read")


def _endings(key: str) -> str:
    """Those that name the format, such as `.csv.gz`. No other part of a key goes into a path."""
    endings = PurePosixPath(key).suffixes[-2:]
    return "".join(one if one[1:].isalnum() and len(one) < 12 else "._" for one in endings)
