"""A spec as an editor sees it: its diagnostics, and what each name in it stands for."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from lark import Token, Tree

from threeway_core.model.expressions import Column
from threeway_core.model.sources import SOURCES, Source
from threeway_core.values import fold
from threeway_dsl.checks.lints import warnings_in
from threeway_dsl.diagnostics import Diagnostic, SourceError, Span, Syntax, span_of
from threeway_dsl.lowering.calls import read_kind
from threeway_dsl.lowering.expressions import Lowering
from threeway_dsl.lowering.references import words_of
from threeway_dsl.lowering.symbols import Declarations
from threeway_dsl.lowering.type_inference import Inference
from threeway_dsl.parsing.includes import Reader, SpecFiles
from threeway_dsl.parsing.line_cache import LineCache
from threeway_dsl.parsing.parser import parse_tree, parts, unquoted
from threeway_dsl.reader import read_draft

# A key of `Spec.places`: a column, or a declared name after its sort, such as ("let", "burden").
Symbol = tuple[str, str] | Column

SOURCE_SORTS = ("items", "evidence", "history", "outcomes")
NAME_TYPES = ("NAME", "QUOTED_NAME", "CHANCE")
_SOURCE_LINE = re.compile(rf"(?i)\s*(?:{'|'.join(SOURCE_SORTS)})\s+(\w+)\s*=\s*(.*?\))\s*(?:key|$)")


@dataclass(frozen=True)
class Mention:
    """A name where it is written, and what it stands for."""

    span: Span
    symbol: Symbol


class SpecAnalysis:
    """One reading of a spec and its included files, by the parser and the checks of `check`."""

    def __init__(self, text: str, path: str, read: Reader, cache: LineCache | None = None) -> None:
        """`cache` makes it quicker to read the same spec after an edit."""
        self.path = path
        files = SpecFiles(text, path, read, cache.parse if cache else None)
        self._draft = draft = read_draft(files, {})
        self.spec, self.errors = draft.spec, draft.findings.errors
        self.names = draft.names or Declarations(files)
        self.statements: list[Syntax] = parts(draft.tree) if draft.tree else []

    @cached_property
    def diagnostics(self) -> list[Diagnostic]:
        """Its errors, or with none its warnings. Those that need its data are not among them."""
        return warnings_in(self.spec) if self.spec and not self.errors else self.errors

    def declared(self, *sorts: str) -> list[tuple[str, str]]:
        """The symbols of those sorts, in the order of the sorts."""
        return [symbol for sort in sorts for symbol in self._declared.get(sort, {}).values()]

    def lookup(self, name: str, *sorts: str) -> tuple[str, str] | None:
        """The first symbol of those sorts that has the name."""
        found = (self._declared.get(sort, {}).get(fold(name)) for sort in sorts)
        return next(filter(None, found), None)

    def mention_at(self, at: Span) -> Mention | None:
        """The name that starts at, ends at or surrounds a place."""
        on_line = (s for s in self.statements if span_of(s).file == at.file)
        for token, parent in (pair for node in on_line for pair in _names_in(node, at.line)):
            span = span_of(token)
            is_there = span.line == at.line and 0 <= at.column - span.column <= span.width
            if is_there and (symbol := self._symbol_of(token, parent)):
                return Mention(span, symbol)
        return None

    def mentions_of(self, symbol: Symbol) -> list[Span]:
        """Each place where a symbol is written, its declaration among them."""
        pairs = (pair for statement in self.statements for pair in _names_in(statement))
        return sorted(span_of(token) for token, up in pairs if self._symbol_of(token, up) == symbol)

    def definition_of(self, symbol: Symbol) -> Span | None:
        """Where a name is declared. For a column, that is its `column` line, or else its source."""
        if isinstance(symbol, Column) and symbol not in self.names.declared_types:
            return self.names.places.get(self.lookup(symbol.source, *SOURCE_SORTS))
        return self.names.places.get(symbol)

    def included_at(self, at: Span) -> str | None:
        """The path that an `include` on that line gives, as it is written."""
        with suppress(SourceError):
            for statement in parts(parse_tree(at.whole_line)):
                return unquoted(parts(statement)[0]) if statement.data == "include" else None
        return None

    def sources(self) -> dict[str, Source]:
        """Each source by its name, even where the spec, or the rest of its line, is unfinished."""
        found = {feed.name: feed.source for feed in self.spec.policy.feeds} if self.spec else {}
        calls = {
            unquoted(parts(s)[0]): parts(s)[1] for s in self.statements if s.data in SOURCE_SORTS
        }
        for skipped in self._draft.findings.skipped_lines:
            with suppress(SourceError):
                if line := _SOURCE_LINE.match(skipped.whole_line):
                    calls[line[1]] = parse_tree(line[2], "expr")
        lowering = Lowering(self.names, Inference())
        for name, call in calls.items():
            with suppress(SourceError):
                if name not in found and call.data == "call":
                    found[name] = read_kind(lowering, call, SOURCES, "source")
        return found

    @cached_property
    def _declared(self) -> dict[str, dict[str, tuple[str, str]]]:
        found: dict[str, dict[str, tuple[str, str]]] = {}
        for key in self.names.places:
            match key:
                case (str(sort), str(name)):
                    found.setdefault(sort, {})[fold(name)] = sort, name
        return found

    @cached_property
    def _resolved(self) -> dict[Span, Symbol]:
        return {_start_of(token): symbol for token, symbol in self.names.mentions}

    def _symbol_of(self, token: Token, parent: Syntax) -> Symbol | None:
        """What the lowering took it for. One that it passed over goes by its spelling.

        Those are terms, a table's own heading, the keys of `monotone`, a history before a dot,
        and the names that follow an error on their line.
        """
        if symbol := self._resolved.get(_start_of(token)):
            return symbol
        if parent.data == "term":
            return self.lookup(unquoted(token), "term")
        if parent.data != "reference":
            return None
        if token is not parent.children[0]:  # a step on the path to a nested field
            starts = (self._resolved.get(_start_of(word)) for word in words_of(parent))
            return next((found for found in starts if isinstance(found, Column)), None)
        sorts = (*SOURCE_SORTS, "stage") if any(parent.children[1:]) else ("term", "let")
        return self.lookup(unquoted(token), *sorts)


def _start_of(token: Token) -> Span:
    return replace(span_of(token), width=0)


def _names_in(node: Syntax, line: int | None = None) -> Iterator[tuple[Token, Syntax]]:
    """Each name under a node, with its parent. With `line`, only under the nodes that reach it."""
    if line is None or node.meta.line <= line <= node.meta.end_line:
        for child in node.children:
            if isinstance(child, Tree):
                yield from _names_in(child, line)
            elif child is not None and child.type in NAME_TYPES:
                yield child, node
