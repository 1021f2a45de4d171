"""Parses a file again after an edit, without parsing the lines that it has seen before."""

import re
from collections.abc import Iterator
from typing import Any

from lark import Token, Tree
from lark.tree import Meta

from threeway_dsl.diagnostics import SpecFile, Syntax
from threeway_dsl.parsing.parser import FileToken, parse_tree, parts
from threeway_dsl.parsing.recovery import logical_lines

_MOST_LINES = 10_000
_NOWHERE = SpecFile("", "")  # or each kept line would keep a whole old text alive
_FIRST_WORD = re.compile(r"\s*(\w*)")

# The keyword of the block that a line is in, if any, and its text. They settle how it parses.
_Key = tuple[str | None, str]


class LineCache:
    """The syntax of single lines. `parse` gives the same trees and errors as `parse_tree`."""

    def __init__(self) -> None:
        self._known: dict[_Key, Syntax] = {}

    def parse(self, text: str, file: SpecFile) -> Syntax:
        """Parse `text` with the known lines blanked, then put their syntax in its place."""
        if len(self._known) > _MOST_LINES:
            self._known.clear()
        rows = text.split("\n")
        keys = dict(_keys(text, rows, file))
        known = {number: self._known[key] for number, key in keys.items() if key in self._known}
        known.pop(text.rstrip().count("\n") + 1, None)  # an error at the end is put on this line
        rest = "\n".join("" if number in known else row for number, row in enumerate(rows, 1))
        tree = parse_tree(rest, file=file)
        for statement in parts(tree):
            self._learn(statement, keys, is_in_block=False)
            for line in statement.children:
                self._learn(line, keys, is_in_block=True)
            inside = range(statement.meta.line + 1, statement.meta.end_line)
            _insert(statement, {n: known.pop(n) for n in inside if n in known}, file)
        _insert(tree, known, file)
        return tree

    def _learn(self, node: object, keys: dict[int, _Key], is_in_block: bool) -> None:
        if not isinstance(node, Tree) or not (key := keys.get(node.meta.line)):
            return
        block, row = key
        around = row[: node.meta.column - 1] + row[node.meta.end_column - 1 :].partition("#")[0]
        is_whole_line = node.meta.end_line == node.meta.line and not around.strip()
        if is_whole_line and is_in_block == (block is not None):
            self._known[key] = _moved(node, _NOWHERE, 1)


def _keys(text: str, rows: list[str], file: SpecFile) -> Iterator[tuple[int, _Key]]:
    keyword = ""
    for line in logical_lines(text, file):
        row = rows[line.first - 1]
        if not line.block:
            keyword = _FIRST_WORD.findall(row)[0]
        if line.first == line.last:
            yield line.first, (keyword if line.block else None, row)


def _insert(parent: Syntax, lines: dict[int, Syntax], file: SpecFile) -> None:
    if lines:
        parent.children += [_moved(node, file, number) for number, node in lines.items()]
        parent.children.sort(key=lambda child: child.meta.line if isinstance(child, Tree) else 0)


def _moved(node: Any, file: SpecFile, line: int) -> Any:
    """A copy of some syntax that has one line, on another."""
    if isinstance(node, Token):
        token = str.__new__(FileToken, node)  # Lark's own constructor is much slower
        token.type, token.value, token.file = node.type, node.value, file
        token.line = token.end_line = line
        token.column, token.end_column = node.column, node.end_column
        token.start_pos = token.end_pos = None
        return token
    meta = Meta()  # type: ignore[no-untyped-call]
    meta.__dict__ = {**vars(node.meta), "line": line, "end_line": line, "file": file}
    children = [None if child is None else _moved(child, file, line) for child in node.children]
    return Tree(node.data, children, meta)
