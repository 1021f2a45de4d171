"""The statements of one file, for an editor's outline."""

from dataclasses import dataclass, field

from lark import Token

from threeway_dsl.diagnostics import Findings, Span, SpecFile, Syntax, span_of
from threeway_dsl.parsing.line_cache import LineCache
from threeway_dsl.parsing.parser import parts, unquoted
from threeway_dsl.parsing.recovery import parse_around_errors

_LONGEST_LABEL = 60


@dataclass(frozen=True)
class OutlineEntry:
    """A statement or a term: its keyword, and its name or else its first words."""

    keyword: str
    label: str
    name: Span
    start: Span
    end: Span
    children: list["OutlineEntry"] = field(default_factory=list)


def outline(file: SpecFile, cache: LineCache) -> list[OutlineEntry]:
    """An entry for each statement that parses."""
    tree = parse_around_errors(file, Findings(), cache.parse)
    return [_entry(statement) for statement in parts(tree)] if tree else []


def _entry(node: Syntax) -> OutlineEntry:
    start = span_of(node)
    end = Span(start.file, node.meta.end_line, node.meta.end_column, 0)
    first = parts(node)[1] if node.data == "term" else next(iter(parts(node)), None)
    if isinstance(first, Token) and node.data != "output" and unquoted(first).strip():
        label, name = unquoted(first), span_of(first)
    else:
        label, name = start.whole_line[start.column - 1 :].rstrip("{ "), start
    terms = [_entry(term) for term in parts(node)] if node.data == "terms" else []
    label = " ".join(label.split())[:_LONGEST_LABEL]
    return OutlineEntry(str(node.data), label, name, start, end, terms)
