"""Turns a diagnostic's hint into an edit, where the hint says just what to write."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from threeway_core.errors import suggestion
from threeway_core.values import fold
from threeway_dsl.diagnostics import Diagnostic, Span
from threeway_dsl.editing.cursor import LEXEME
from threeway_dsl.formatting.unparse import unparse_name, unparse_value

_NEAR_NAME = re.compile(r"did you mean `(.+?)`\?")
_FOR_THE_PLACE = re.compile(r"""write the ASCII form, `(.+)`$|text, write ("(?:[^"]|"")*")""")
_NAME = r"(?:\w+|`(?:[^`]|``)+`)"
_REFERENCE = re.compile(rf"{_NAME}(\.{_NAME})+")


@dataclass(frozen=True)
class Replacement:
    """Some text to put in the place of a span."""

    span: Span
    text: str


def fixes_for(diagnostic: Diagnostic) -> Iterator[Replacement]:
    """The edits that its hint suggests."""
    hint, place = diagnostic.hint or "", diagnostic.place
    if near := _NEAR_NAME.search(hint):
        name = near[1]
        for span in _suspects(place):
            written = span.text
            if _is_near(written.strip("\"'`"), name):
                yield Replacement(span, _spelt_like(written, name))
                break
    if given := _FOR_THE_PLACE.search(hint):
        yield Replacement(place, given[1] or given[2])


def _suspects(place: Span) -> list[Span]:
    """The marked text, then each word or text on its line: some errors mark only a neighbour."""
    found = (match for match in LEXEME.finditer(place.whole_line) if not match["comment"])
    words = [replace(place, column=match.start() + 1, width=len(match[0])) for match in found]
    words.sort(key=lambda word: abs(word.column - place.column))
    return [place, *words] if _REFERENCE.fullmatch(place.text) else words


def _is_near(written: str, name: str) -> bool:
    lacks_a_prefix = fold(name.rstrip("`")).endswith(tuple(c + fold(written) for c in "._`"))
    return written != name and bool(lacks_a_prefix or suggestion(written, [name]))


def _spelt_like(written: str, name: str) -> str:
    if written[0] in "\"'":
        return unparse_value(name)
    is_whole = name.isidentifier() or (_REFERENCE.fullmatch(name) and written[0] != "`")
    return name if is_whole or name.endswith("`") else unparse_name(name)
