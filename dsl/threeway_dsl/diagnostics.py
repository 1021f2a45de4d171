"""What is wrong with a spec, and where."""

import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal

from lark import Token, Tree

from threeway_core.errors import ThreewayError
from threeway_core.secrets import masked

Syntax = Tree[Token]
_WIDEST_EXCERPT = 160


@dataclass(frozen=True, order=True)
class SpecFile:
    """A file of spec text, known by its path."""

    path: str
    text: str = field(compare=False, repr=False)

    def span(self, node: Syntax | Token) -> "Span":
        """Where a node of this file stands. One that runs over lines is marked at its start."""
        at = node if isinstance(node, Token) else node.meta
        line, column = at.line or 1, at.column or 1
        return Span(self, line, column, (at.end_column or 1) - column if at.end_line == line else 1)


@dataclass(frozen=True, order=True)
class Span:
    """Some characters on one line of a file. Lines and columns count from 1."""

    file: SpecFile
    line: int
    column: int
    width: int = 1

    @property
    def path(self) -> str:
        """The path of the file that it is in."""
        return self.file.path

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"

    def seen_from(self, other: "Span") -> str:
        """Its line in words, with its file unless that is the `other`'s too."""
        return f"line {self.line}" + ("" if self.file == other.file else f" of {self.path}")

    @property
    def whole_line(self) -> str:
        """The text of the line that it is on."""
        return _lines_of(self.file.text)[self.line - 1]

    @property
    def text(self) -> str:
        """The characters that it marks."""
        return self.whole_line[self.column - 1 :][: self.width]


def span_of(node: Syntax | Token | Span) -> Span:
    """Where a node stands, in the file that the parser marked it with."""
    if isinstance(node, Span):
        return node
    marked: Any = node.meta if isinstance(node, Tree) else node
    file: SpecFile = marked.file
    return file.span(node)


@dataclass(frozen=True)
class Diagnostic:
    """An error or a warning about a spec: where it is, what is wrong, and what to try."""

    place: Span
    message: str
    hint: str | None = None
    severity: Literal["error", "warning"] = "error"

    def render(self) -> str:
        """The message, the marked line and the hint, as a compiler prints them."""
        line, column = self.place.line, self.place.column
        lines = _lines_of(self.place.file.text)
        source = masked(lines[line - 1]).replace("\t", " ") if line <= len(lines) else ""
        start = max(0, column - _WIDEST_EXCERPT // 2) if len(source) > _WIDEST_EXCERPT else 0
        excerpt = "".join(c if c.isprintable() else " " for c in source[start:][:_WIDEST_EXCERPT])
        before = excerpt[: column - 1 - start]
        marked = excerpt[len(before) :][: self.place.width]
        margin = " " * len(str(line))
        parts = [
            f"{self.place.path}:{line}:{column}: {self.severity}: {self.message}",
            f"  {line} | {excerpt}",
            f"  {margin} | {' ' * display_width(before)}{'^' * max(1, display_width(marked))}",
        ]
        return "\n".join([*parts, f"  hint: {self.hint}"] if self.hint else parts)


@lru_cache(maxsize=1)
def _lines_of(text: str) -> list[str]:
    return text.split("\n")


def display_width(text: str) -> int:
    """The columns that a terminal gives to `text`."""
    if text.isascii():
        return len(text)
    visible = (c for c in text if unicodedata.category(c) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in visible)


class SpecError(ThreewayError):
    """An error that lists everything wrong with a spec, in the order of its lines."""

    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        self.diagnostics = sorted(dict.fromkeys(diagnostics), key=lambda found: found.place)
        shown = [found.render() for found in self.diagnostics[:50]]
        if more := len(self.diagnostics) - len(shown):
            shown.append(f"… and {more:,} more")
        super().__init__("\n\n".join(shown))


class SourceError(Exception):
    """A mistake that abandons the line being read. `Findings.collecting` records it."""

    def __init__(self, at: Syntax | Token | Span, message: str, hint: str | None = None) -> None:
        self.diagnostic = Diagnostic(span_of(at), message, hint)


class UndefinedNameError(SourceError):
    """A mistake of omission, which a line with a syntax error may have been meant to supply."""


@dataclass
class Findings:
    """The errors found so far in reading a spec."""

    errors: list[Diagnostic] = field(default_factory=list)
    skipped_lines: list[Span] = field(default_factory=list)  # for their syntax errors

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Record a `SourceError` that the block raises, and go on after the block."""
        try:
            yield
        except SourceError as mistake:
            if not (self.skipped_lines and isinstance(mistake, UndefinedNameError)):
                self.errors.append(mistake.diagnostic)
