"""The process that reads sources' headers for the server: one JSON line in, one out.

Unless it is asked to read every source, it opens only local files, and runs no query.
"""

import json
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from threeway.authoring.headers import Headers
from threeway.authoring.surroundings import among_specs, under_profiles
from threeway.language_server.source_checks import (
    DataFinding,
    HeaderRequest,
    HeaderSurvey,
    is_local_file,
)
from threeway.sources.connectors.listing import matching_files
from threeway.sources.feeds import resolver_for
from threeway.sources.formats.files import open_file
from threeway.sources.parts import Part, completed
from threeway.specs import folder_of
from threeway_core.errors import ThreewayError
from threeway_core.model.expressions import Column
from threeway_core.model.sources import File, Source
from threeway_core.policy import Feed
from threeway_core.sql.database import Database
from threeway_dsl import Diagnostic, Spec
from threeway_dsl.editing.analysis import SpecAnalysis

_SLOW_SECONDS = 0.5

# By folder and source: the state of its files, and its parts. A quick one is read again instead,
# as the columns that the spec names help to find its header.
_Kept = dict[tuple[Path, str], tuple[object, list[Part]]]


def _local_files(folder: Path, source: Source) -> list[Path] | None:
    """A source's files, or None if it is anything but local files."""
    if not is_local_file(source):
        return None
    return [folder / path for path in matching_files(folder, source.path)]


class _EditorHeaders(Headers):
    """The check of `check`, on only the sources that may be opened unasked."""

    def __init__(self, spec: Spec, database: Database, kept: _Kept, reads_all: bool) -> None:
        self._kept, self._reads_all = kept, reads_all
        super().__init__(spec, resolver_for(spec, database, None))

    def columns(self) -> dict[str, list[str]]:
        return {name: _names(parts) for name, parts in self._parts.items()}

    def _open(self, feed: Feed, columns: list[Column]) -> list[Part]:
        folder = self._resolver.folder
        files, key = _local_files(folder, feed.source), (folder, repr(feed.source))
        state = [(path, path.stat().st_mtime_ns, path.stat().st_size) for path in files or ()]
        if not self._reads_all:
            if key in self._kept and self._kept[key][0] == state:
                return completed(self._kept[key][1], [column.name for column in columns])
            if files is None:
                return []
        started = time.monotonic()
        parts = super()._open(feed, columns)
        if files is None or time.monotonic() - started > _SLOW_SECONDS:
            self._kept[key] = state, parts
        return parts


def _names(parts: list[Part]) -> list[str]:
    names = (heading.name.strip() for part in parts for heading in part.columns())
    return list(dict.fromkeys(filter(None, names)))


def survey(request: HeaderRequest, kept: _Kept) -> HeaderSurvey:
    """The columns of a spec's sources, and what `check` would say once it had read them."""

    def read(path: Path) -> str:
        if (text := request.texts.get(str(path))) is None:
            raise ThreewayError(f"{path} cannot be read")
        return text

    text = read(Path(request.path))
    analysis = SpecAnalysis(text, request.path, read)
    spec, folder, found = analysis.spec, Path(request.path).parent, HeaderSurvey()
    with Database({"threads": "1"}) as database:
        if spec:
            around: list[Diagnostic] = []
            if not analysis.errors:
                spec, around = among_specs(spec, {})
                around += under_profiles(spec, text, read)
            headers = _EditorHeaders(spec, database, kept, request.reads_all)
            found.columns.update(headers.columns())
            found.findings.extend(
                _findings(spec, [*around, *headers.errors, *headers.unwatchable()])
            )
        for name, source in analysis.sources().items():
            if name not in found.columns and is_local_file(source):
                found.columns[name] = _columns_of_last_file(database, folder, source)
    return found


def _findings(spec: Spec, diagnostics: list[Diagnostic]) -> Iterator[DataFinding]:
    """One that is in another kind of file, such as a profile, goes on the `decision` line."""
    keys, folder = {span: key for key, span in spec.places.items()}, f"{folder_of(spec)}{os.sep}"
    for one in diagnostics:
        message = one.message if one.place in keys else f"{one.place.path}: {one.message}"
        about = repr(keys.get(one.place, ("decision", 1)))
        yield DataFinding(about, message.replace(folder, ""), one.hint, one.severity)


def _columns_of_last_file(database: Database, folder: Path, source: File) -> list[str]:
    """For a spec that is too unfinished to say which columns it wants."""
    with suppress(ThreewayError, OSError):
        for path in (_local_files(folder, source) or [])[-1:]:
            if part := open_file(database, path, str(path), source, []):
                return _names([part])
    return []


def main() -> None:
    """Answer each request on standard input, until that ends."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that copies of data are deleted
    kept: _Kept = {}
    for line in sys.stdin:
        try:
            found = survey(HeaderRequest(**json.loads(line)), kept)
        except ThreewayError:
            found = HeaderSurvey()
        print(json.dumps(asdict(found)), flush=True)


if __name__ == "__main__":
    main()
