"""Finds every syntax error, by blanking the line of each and parsing again."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from threeway_dsl.diagnostics import Diagnostic, Findings, SourceError, Span, SpecFile, Syntax
from threeway_dsl.parsing.parser import MAX_BYTES, is_too_large, parse_tree

_MOST_TRIES = 30
_BRACKETS = re.compile(
    r'''"""[\s\S]*?"""(?!")|"(?:[^"\n]|"")*+"|'[^'\n]*'|`[^`\n]*`|#.*|[][(){}\n]'''
)
_OPENS_BLOCK = re.compile(r"(?i)\s*(stage|table|losses|resolve|terms|test)\b")
_STATEMENT = re.compile(
    r"(?i)\s*(resolve|reconsider|terms\s*\{|(decision|items|evidence|history|outcomes|column|let"
    r"|losses|stage|retain|expect|monitor|challenger|audit"
    r"|include|table|timezone|output|schedule|test)\s+[^\s|])"
)


@dataclass(frozen=True)
class LogicalLine:
    """A line with those that continue it inside brackets. Lines count from 1."""

    first: int
    last: int
    block: Span | None  # the `{` of the block that it is in
    unclosed: Span | None = None  # a bracket that it never closes


# From a file's text, perhaps with some lines blanked, to its tree. It raises `SourceError`.
Parse = Callable[[str, SpecFile], Syntax]


def parse_around_errors(
    file: SpecFile, findings: Findings, parse: Parse | None = None
) -> Syntax | None:
    """The tree of the lines that are right; None if there are too many that are not."""
    text = file.text
    if is_too_large(text):
        with findings.collecting():
            return parse_tree(text, file=file)
        return None
    for _ in range(min(_MOST_TRIES, MAX_BYTES // (len(text) + 1) + 1)):
        try:
            return parse(text, file) if parse else parse_tree(text, file=file)
        except SourceError as mistake:
            error, text = _step_over(mistake.diagnostic, text)
            findings.errors.append(error)
            findings.skipped_lines.append(error.place)
    return None


def _step_over(error: Diagnostic, text: str) -> tuple[Diagnostic, str]:
    """The error as it is best told, and the text without what it spoils."""
    rows, at = text.split("\n"), error.place.line
    lines = list(logical_lines(text, error.place.file))
    line = next((line for line in lines if line.last >= at), lines[-1])
    first, last, kept = line.first, line.last, ""
    is_at_end = error.message.endswith("ends too soon")
    if line.unclosed and at > line.unclosed.line:
        bracket = rows[line.unclosed.line - 1][line.unclosed.column - 1]
        error, last = Diagnostic(line.unclosed, f"this `{bracket}` is never closed"), at - 1
    elif line.unclosed:
        last = at
    elif line.block and (is_at_end or _STATEMENT.match(rows[first - 1])):
        hint = "end the block with `}`" + ("" if is_at_end else f" before line {first}")
        error = replace(error, place=line.block, message="this `{` is not closed", hint=hint)
        return error, _blanked(rows, line.block.line, len(rows) if is_at_end else first - 1)
    spoilt = unicodedata.normalize("NFKC", "".join(rows[first - 1 : last]))
    marks = _BRACKETS.findall(spoilt)
    braces = marks.count("{") - marks.count("}")
    if line.block:
        kept = "}" if braces < 0 else ""
    elif braces > 0 or (_OPENS_BLOCK.match(spoilt) and "}" not in spoilt):
        ends = (n for n in range(last, len(rows)) if rows[n].lstrip().startswith("}"))
        last = next(ends, last - 1) + 1
    return error, _blanked(rows, first, last, kept)


def _blanked(rows: list[str], first: int, last: int, kept: str = "") -> str:
    return "\n".join([*rows[: first - 1], kept + "\n" * (last - first), *rows[last:]])


def logical_lines(text: str, file: SpecFile) -> Iterator[LogicalLine]:
    """The lines of a text, which need not parse, as its brackets join them."""
    opened: list[Span] = []
    block = starts_in = None
    first = row = 1
    for match in _BRACKETS.finditer(text):
        mark = match[0]
        if mark in "([{":
            span = Span(file, row, match.start() - text.rfind("\n", 0, match.start()))
            if mark != "{":
                opened.append(span)
            elif not opened:
                block = span
        elif mark in ")]":
            del opened[-1:]
        elif mark == "}" and not opened:
            block = None
        elif mark == "\n" and not opened:
            yield LogicalLine(first, row, starts_in)
            first, starts_in = row + 1, block
        row += mark.count("\n")
    yield LogicalLine(first, row, starts_in, opened[-1] if opened else None)
