"""Which objects a URL or glob names, and what it means when it names none."""

import glob
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from threeway.sources.connectors.listing import (
    Listing,
    NoFileError,
    Presence,
    is_no_data,
    is_slip_for,
    with_any_case_ending,
)
from threeway.sources.connectors.object_stores import Bucket, StoredObject, connect
from threeway_core.errors import DataError
from threeway_core.model.sources import url_problem

# Hidden names, a workbook's lock, and what Spark has not yet committed.
_PASSED_OVER = re.compile(r"(^|/)(\.|~\$|_temporary/|_SUCCESS$)|(/|_\$folder\$)$")


@dataclass(frozen=True)
class ObjectPattern:
    """A URL such as `s3://bucket/loans/**/*.parquet`, in its three parts."""

    scheme: str
    bucket: str
    key: str

    @classmethod
    def of(cls, url: str) -> "ObjectPattern":
        """Split a URL. Stops at one that is malformed or holds credentials."""
        scheme, _, rest = url.partition("://")
        if problem := url_problem(url):
            raise DataError(f"{scheme}://…: {problem}")
        bucket, _, key = rest.partition("/")
        return cls(scheme.lower(), bucket, key)

    def url(self, key: str) -> str:
        """The URL of a key in the same bucket."""
        return f"{self.scheme}://{self.bucket}/{key}"

    def connect(self) -> Bucket:
        """Its bucket."""
        return connect(self.scheme, self.bucket)

    @cached_property
    def prefix(self) -> str:
        """What every key that it names starts with."""
        return re.split(r"[*?\[]", self.key)[0]

    @cached_property
    def folder(self) -> str:
        """The prefix, up to and with its last slash."""
        return self.prefix[: self.prefix.rfind("/") + 1]

    @cached_property
    def _expression(self) -> re.Pattern[str]:
        from fsspec.utils import glob_translate

        # As in a local glob, `**` is a plain `*` unless it is a whole step.
        steps = with_any_case_ending(self.key).split("/")
        plain = (step if step == "**" else re.sub(r"\*+", "*", step) for step in steps)
        return re.compile(glob_translate("/".join(plain)))

    def names(self, key: str) -> bool:
        """Whether it takes in this key."""
        if key == self.key or not glob.has_magic(self.key):
            return key == self.key
        return bool(self._expression.match(key)) and not _PASSED_OVER.search(
            key[len(self.folder) :]
        )

    def matching(self, bucket: Bucket) -> dict[str, StoredObject]:
        """The objects that it names, sorted by key. One with the very name wins over a glob."""
        listed = bucket.list(self.prefix)
        keys = [self.key] if self.key in listed else sorted(filter(self.names, listed))
        return {key: listed[key] for key in keys}

    def presence(self, beside: Collection[str]) -> Presence:
        """How much is there of one that names nothing, given the keys under its folder.

        A folder goes with its last object. That is no lost mount, as the bucket has answered, but
        neither does it say that a list is empty.
        """
        if self.folder and not beside:
            return Presence.NO_FILE
        steps = (key[len(self.folder) :].rpartition("/")[2] for key in beside)
        is_empty = all(not name or is_no_data(name) for name in steps)
        return Presence.FOUND if is_empty and glob.has_magic(self.key) else Presence.NO_FILE


def unmatched_objects(
    name: str,
    pattern: ObjectPattern,
    beside: Mapping[str, StoredObject],
    required: bool,
    named: Collection[str],
) -> Listing:
    """The listing of a URL that names no object, unless it is required or looks misspelt.

    `beside` has what is under its folder, and `named` the spec's other URLs.
    """
    url, start = pattern.url(pattern.key), len(pattern.folder)
    if any(key.startswith(f"{pattern.key}/") for key in beside):
        raise DataError(f"{url} is a folder", f'write "{url}/*.csv"')
    siblings = (key for key in beside if "/" not in key[start:] and pattern.url(key) not in named)
    near = min(
        (key for key in siblings if is_slip_for(pattern.key[start:], key[start:])), default=""
    )
    if near or required:
        hint = f"did you mean `{near[start:]}`?" if near else None
        raise NoFileError(f"`{name}`: there is no object {url}", hint)
    presence, is_glob = pattern.presence(beside), glob.has_magic(pattern.key)
    if is_glob and presence != Presence.FOUND and not beside:
        url += " (a bucket keeps an empty folder only while it has an object such as `.keep`)"
    return Listing([], presence, url, is_glob)
