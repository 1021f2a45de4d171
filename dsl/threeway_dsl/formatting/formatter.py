"""The one layout of a spec. It works on tokens, so it cannot lose a comment or a bracket."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

from lark import Token

from threeway_core.errors import ThreewayError
from threeway_dsl.diagnostics import Findings, SourceError, SpecError, SpecFile, display_width
from threeway_dsl.formatting.unparse import MONTHS_IN, SECONDS_IN
from threeway_dsl.parsing.parser import is_too_large, tokens_of
from threeway_dsl.parsing.recovery import parse_around_errors

_INDENT = "    "
_WIDEST_ALIGNED = 60  # a wider cell sticks out, so that it does not stretch every row

_NAMES = {"NAME", "QUOTED_NAME", "CHANCE"}
_CALLED = _NAMES | {"REQUESTS"}
_VERBATIM = _NAMES | {"STRING", "NUMBER"}
_UNITS = {unit.upper() + s for unit in (*SECONDS_IN, *MONTHS_IN) for s in ("", "S")}
_OPENERS, _CLOSERS = {"LPAR", "LSQB", "LBRACE"}, {"RPAR", "RSQB", "RBRACE"}
_ENDS_VALUE = _VERBATIM | _UNITS | _CLOSERS | {"TRUE", "FALSE", "NULL", "END"}
_SOURCES = {"ITEMS", "EVIDENCE", "HISTORY", "OUTCOMES"}


@dataclass
class _OutputLine:
    """A line of the result, as cells that are not yet aligned."""

    depth: int = 0
    cells: list[str] = field(default_factory=lambda: [""])
    comment: str = ""
    table: int | str | None = None  # lines next to each other with the same one are aligned

    @property
    def is_blank(self) -> bool:
        return self.cells == [""] and not self.comment


def formatted(text: str, path: str = "<spec>") -> str:
    """A spec's text in the standard layout. Raises `SpecError`, for errors of syntax only."""
    file = SpecFile(path, text)
    try:
        tokens = tokens_of(file)
    except SourceError:
        findings = Findings()
        parse_around_errors(file, findings)
        raise SpecError(findings.errors) from None
    lines = _Writer(text).lines(tokens)
    rows = [row for _, run in groupby(lines, lambda line: line.table) for row in _aligned(run)]
    result = "".join(f"{row}\n" for row in rows)
    if is_too_large(result):
        raise ThreewayError(f"{path} would be over 1 MB once formatted", "move data to a source")
    return result


class _Writer:
    """Lays tokens out in lines. It keeps the author's breaks, and breaks at a block's braces."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._lines = [_OutputLine()]
        self._brackets: list[int] = []  # the depth of the line on which each open one stands
        self._in_block = False
        self._statement: Token | None = None
        self._previous: Token | None = None
        self._is_glued = False  # the next token follows with no space
        self._must_break = False

    def lines(self, tokens: list[Token]) -> list[_OutputLine]:
        end = 0
        for token in tokens:
            self._gap(self._text[end : token.start_pos])
            self._add(token)
            end = token.end_pos or 0
        self._gap(self._text[end:])
        self._drop_blanks()
        return self._lines

    def _gap(self, gap: str) -> None:
        """Between two tokens there is only white space and comments."""
        for index, comment in enumerate(gap.split("\n")):
            if index:
                self._break()
            self._lines[-1].comment = comment.strip()

    def _break(self) -> None:
        *before, last = self._lines[-2:]
        follows_text = before and not before[0].is_blank and not before[0].cells[-1].endswith("{")
        if last.is_blank and not follows_text:
            self._lines.pop()
        depth = self._brackets[-1] + 1 if self._brackets else int(self._in_block)
        is_table = self._in_block and self._is_in("LOSSES", "TABLE", "TEST")
        table = self._statement.start_pos if is_table and self._statement else None
        self._lines.append(_OutputLine(depth, table=table))
        self._must_break = False

    def _drop_blanks(self) -> None:
        while self._lines and self._lines[-1].is_blank:
            self._lines.pop()

    def _is_in(self, *statements: str) -> bool:
        return self._statement is not None and self._statement.type in statements

    def _add(self, token: Token) -> None:
        kind = token.type
        if kind == "RBRACE" and not self._brackets:
            self._drop_blanks()
            self._lines.append(_OutputLine(cells=["}"]))
            self._in_block = self._must_break = False
            return
        if self._must_break:
            self._break()
        line = self._lines[-1]
        is_first = line.cells == [""]
        if is_first and not (self._in_block or self._brackets):
            self._statement = token
            line.table = "sources" if kind in _SOURCES else None
        if kind == "VBAR" and is_first and self._is_in("TABLE", "TEST"):
            return
        if kind == "VBAR" or self._starts_cell(token, line):
            line.cells.append("")
        if kind != "VBAR":
            space = " " if line.cells[-1] and self._is_spaced(token) else ""
            line.cells[-1] += space + (token if kind in _VERBATIM else _keyword(token))
        self._track(token, line, is_first)

    def _starts_cell(self, token: Token, line: _OutputLine) -> bool:
        """A source's line has three cells: its keyword, its name, and the rest."""
        return line.table == "sources" and token is not self._statement and len(line.cells) < 3

    def _is_spaced(self, token: Token) -> bool:
        if self._is_glued or token.type in _CLOSERS | {"COMMA", "COLON", "DOT"}:
            return False
        return not (token.type == "LPAR" and self._previous and self._previous.type in _CALLED)

    def _track(self, token: Token, line: _OutputLine, is_first: bool) -> None:
        kind = token.type
        follows_value = self._previous is not None and self._previous.type in _ENDS_VALUE
        starts_row = is_first and not self._brackets
        is_sign = kind in ("MINUS", "PLUS") and (starts_row or not follows_value)
        self._is_glued = is_sign or kind in _OPENERS or kind == "DOT"
        self._previous = token
        if kind == "LBRACE" and not self._brackets:
            self._in_block = self._must_break = True
        elif kind in _OPENERS:
            self._brackets.append(line.depth)
        elif kind in _CLOSERS:
            depth = self._brackets.pop()
            line.depth = depth if is_first else line.depth


def _keyword(token: Token) -> str:
    return "!=" if token == "<>" else token.lower()


def _aligned(run: Iterator[_OutputLine]) -> Iterator[str]:
    lines = list(run)
    widths: dict[int, int] = {}
    for line in lines:
        if line.cells[1:] and not line.cells[-1]:  # the row ended in a bar
            line.cells.pop()
        for index, width in enumerate(map(display_width, line.cells[:-1])):
            widths[index] = max(widths.get(index, 0), width if width <= _WIDEST_ALIGNED else 0)
    for line in lines:
        *cells, last = line.cells
        padded = [cell + " " * (widths[n] - display_width(cell)) for n, cell in enumerate(cells)]
        code = (" " if line.table == "sources" else " | ").join([*padded, last]).rstrip()
        code = code if widths.get(0) else code.removeprefix(" ")
        row = "  ".join(filter(None, [code, line.comment]))
        yield _INDENT * line.depth + row if row else ""
