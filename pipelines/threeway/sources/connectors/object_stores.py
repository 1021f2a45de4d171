"""S3 and Google Cloud Storage, through s3fs and gcsfs: list, get and put, and how each fails.

Both libraries find the credentials, page their listings, and retry what may pass. Neither's `glob`
or `exists` is used, as those take a missing bucket, or some refusals, for no object.
"""

import errno
import logging
import os
import re
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

from threeway.extras import import_extra

_READ_AHEAD = 2**16
_CLIENT_SECONDS = 300
# Among the stores' codes, and the names of the errors of botocore, aiohttp and requests.
_MAY_PASS = re.compile(
    r"(?i)connect|timeout|payload|incomplete|client\w*error|proxy|slowdown|internal|unavailable"
    r"|^(408|429|5\d\d)$"
)


class StoreError(OSError):
    """A request failed. Its text is our own, since a library's or a server's may quote a key."""

    def __init__(self, cause: str, hint: str | None = None) -> None:
        super().__init__(errno.EIO, cause)
        self.hint = hint


class StoreOutageError(StoreError, ConnectionError):
    """A request failed in a way that may pass."""


@dataclass(frozen=True)
class StoredObject:
    """An object, as a listing shows it."""

    size: int
    version: str  # changes with every write that changes its bytes


class Bucket:
    """One bucket. Its keys are taken as they are, never as patterns."""

    scheme: str
    credentials: str  # where they are looked for
    _one_stream: dict[str, int]  # a download that holds little in memory, and is retried

    def __init__(self, name: str) -> None:
        self.name, self.url = name, f"{self.scheme}://{name}"
        library = self._library()
        with self._request():
            self._files = library(use_listings_cache=False, skip_instance_cache=True)

    def _library(self) -> Any:
        raise NotImplementedError

    def _version(self, entry: dict[str, Any]) -> str:
        raise NotImplementedError

    def list(self, prefix: str) -> dict[str, StoredObject]:
        """Every object whose key has this start, by key."""
        with self._request():
            entries = self._files.find(self.name, prefix=prefix, detail=True)
        return {
            path.partition("/")[2]: StoredObject(entry["size"], self._version(entry))
            for path, entry in entries.items()
        }

    def find(self, key: str) -> StoredObject | None:
        """The object with this very key, if there is one."""
        return self.list(key).get(key)

    def download(self, key: str, copy: Path) -> None:
        """Copy an object to a local file."""
        with self._request("it was removed while it was being read"):
            self._files.get_file(self._path(key), str(copy), **self._one_stream)

    @contextmanager
    def open(self, key: str) -> Iterator[BinaryIO]:
        """An object as a file, of which only what is read is fetched, and into memory."""
        with (
            self._request("it was removed while it was being read"),
            self._files.open(self._path(key), block_size=_READ_AHEAD, cache_type="bytes") as file,
        ):
            yield file

    def upload(self, file: Path, key: str, replaces: bool = True) -> None:
        """Store a file as an object, which appears whole or not at all."""
        mode = "overwrite" if replaces else "create"
        with self._request():
            self._files.put_file(str(file), self._path(key), mode=mode)

    def store(self, key: str, content: bytes) -> None:
        """Store a small object."""
        with self._request():
            self._files.pipe_file(self._path(key), content)

    def remove(self, key: str) -> None:
        """Remove an object."""
        with self._request():
            self._files.rm_file(self._path(key))

    def _path(self, key: str) -> str:
        return f"{self.name}/{key}"

    @contextmanager
    def _request(self, if_absent: str | None = None) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError as error:
            cause = f"there is no file {error.filename}" if error.filename else if_absent
            raise StoreError(cause or f"there is no bucket {self.url}") from None
        except FileExistsError:
            raise StoreError("another object has taken its name") from None
        except Exception as error:  # each library lets through those of the ones under it
            _connected.cache_clear()  # so that credentials which are mended are read
            raise self._described(error) from None

    def _described(self, error: Exception) -> StoreError:
        answer = getattr(error.__cause__, "response", None)
        code = answer["Error"].get("Code") if isinstance(answer, dict) else None
        code = str(code or getattr(error, "code", None) or "")
        code = "403" if str(error).startswith("Forbidden") else code  # as gcsfs has it
        code = code if re.fullmatch(r"[A-Za-z]{1,50}|\d{3}", code) else type(error).__name__
        if isinstance(error, PermissionError) or code in ("401", "403"):
            return StoreError(f"the store refused ({code})", f"check {self.credentials}")
        if re.search("Credential|Profile|Token|Refresh", code):
            return StoreError(f"no credentials could be had ({code})", f"check {self.credentials}")
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            return StoreError("there is no room on this machine for a copy")
        if _MAY_PASS.search(code):
            return StoreOutageError(f"the store did not answer in full ({code})")
        return StoreError(f"the request failed ({code})")


class S3Bucket(Bucket):
    """A bucket of S3, or of whatever `AWS_ENDPOINT_URL` names."""

    scheme = "s3"
    credentials = "AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and their rights"
    _one_stream = {"max_concurrency": 1}  # noqa: RUF012

    def _library(self) -> Any:
        return import_extra("s3fs", "s3", "s3://").S3FileSystem

    def _version(self, entry: dict[str, Any]) -> str:
        return f"{entry.get('ETag')} {entry.get('LastModified')}"


class GoogleBucket(Bucket):
    """A bucket of Google Cloud Storage."""

    scheme = "gs"
    credentials = "GOOGLE_APPLICATION_CREDENTIALS, or gcloud's default login, and their rights"
    _one_stream = {"concurrency": 1}  # noqa: RUF012

    def _library(self) -> Any:
        os.environ.setdefault("GCSFS_NO_TELEMETRY", "1")
        logging.getLogger("gcsfs").setLevel(logging.CRITICAL)  # it logs each failure's traceback
        # The package's default class also calls a second, gRPC service, which needs more rights.
        return import_extra("gcsfs.core", "gcs", "gs://").GCSFileSystem

    def _version(self, entry: dict[str, Any]) -> str:
        return f"{entry.get('generation')} {entry.get('crc32c')} {entry.get('updated')}"


_BUCKETS = {kind.scheme: kind for kind in (S3Bucket, GoogleBucket)}


def connect(scheme: str, name: str) -> Bucket:
    """A bucket. Finding credentials can be slow, so a client is kept for a few minutes."""
    period = time.monotonic() // _CLIENT_SECONDS
    return _connected(scheme, name, (period, os.getpid(), hash(frozenset(os.environ.items()))))


@lru_cache(16)
def _connected(scheme: str, name: str, circumstances: Hashable) -> Bucket:
    return _BUCKETS[scheme](name)
