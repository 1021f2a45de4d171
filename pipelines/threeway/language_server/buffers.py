"""The text of each file as the editor has it, and positions in the editor's own units."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lsprotocol import types
from pygls.uris import from_fs_path, to_fs_path
from pygls.workspace import PositionCodec

from threeway.specs import read_spec_text
from threeway_core.errors import ThreewayError
from threeway_dsl.diagnostics import Span, SpecFile

_LINE_END = re.compile(r"\r\n?|\n")  # the protocol's, which are those of a file read as text
_ELSEWHERE = re.compile(r"[/\\]{2}|[A-Za-z][\w+.-]+://")


def is_elsewhere(path: str | Path) -> bool:
    """Whether a path is a URL or a Windows share, which to open is to reach the network."""
    return bool(_ELSEWHERE.match(str(path)))


def real(path: str | Path) -> Path:
    """A file's one path, whatever links lead to it. Unlike `resolve`, it takes a loop of them."""
    return Path(os.path.realpath(path))


def is_file(path: Path) -> bool:
    """Whether there is a plain file, at a path that may be too long or out of bounds."""
    return os.path.isfile(path)  # noqa: PTH113 - it never raises


@dataclass(frozen=True)
class Buffer:
    """An open file. Its text has the line ends that the parser takes."""

    uri: str
    path: Path
    text: str
    line_end: str
    version: int


class Buffers:
    """The open files, in front of those on disk."""

    def __init__(self) -> None:
        self._open: dict[Path, Buffer] = {}  # by real path, as there may be several to one file

    def __iter__(self) -> Iterator[Buffer]:
        return iter(list(self._open.values()))

    def put(self, uri: str, text: str, version: int) -> None:
        """Take in a file's new text."""
        path, first_end = path_of(uri), _LINE_END.search(text)
        plain = _LINE_END.sub("\n", re.sub("^\ufeff", " ", text))
        self._open[real(path)] = Buffer(
            uri, path, plain, first_end[0] if first_end else "\n", version
        )

    def close(self, uri: str) -> None:
        """Go back to what the disk has of a file."""
        self._open.pop(real(path_of(uri)), None)

    def get(self, path: Path) -> Buffer | None:
        """The open file at a path, if there is one."""
        return self._open.get(real(path))

    def read(self, path: Path) -> str:
        """A spec file's text. Raises `ThreewayError`."""
        if is_elsewhere(path) and not any(one.path.anchor == path.anchor for one in self):
            raise ThreewayError(f"{path} is on the network, where the editor does not look")
        if buffer := self.get(path):
            return buffer.text
        if os.path.lexists(path) and not is_file(path):  # a pipe would never end
            raise ThreewayError(f"{path}: cannot read the spec: it is not a file")
        return read_spec_text(path)

    def uri_of(self, path: str | Path) -> str:
        """A file's URI, as the editor spelt it if it has the file open."""
        buffer = self.get(Path(path))
        return buffer.uri if buffer else str(from_fs_path(str(real(path))))


def path_of(uri: str) -> Path:
    """The path of a document. One that was never saved is taken to be in the working directory."""
    return Path(to_fs_path(uri) or re.sub(r"\W", "_", uri)).absolute()


class Positions:
    """Converts between spans and ranges. An editor may count in UTF-8, UTF-16 or UTF-32."""

    def __init__(self, codec: PositionCodec) -> None:
        self._codec = codec

    def span(self, file: SpecFile, position: types.Position) -> Span:
        """The place at a position, or the nearest one that the file has."""
        rows = file.text.split("\n")
        line = min(position.line, len(rows) - 1)
        units = min(position.character, self._codec.client_num_units(rows[line]))
        found = self._codec.position_from_client_units(rows, types.Position(line, units))
        return Span(file, line + 1, found.character + 1, 0)

    def range(self, span: Span, until: Span | None = None) -> types.Range:
        """The range of a span, or from its start to the end of another."""
        last = until or span
        return types.Range(self._at(span, 0), self._at(last, max(0, last.width)))

    def _at(self, span: Span, offset: int) -> types.Position:
        before = span.whole_line[: span.column - 1 + offset]
        return types.Position(span.line - 1, self._codec.client_num_units(before))
