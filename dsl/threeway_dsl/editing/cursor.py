"""Where the cursor is in the grammar: the word under it, and what the parser would take there."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace

from lark import Token, UnexpectedInput
from lark.parsers.lalr_interactive_parser import InteractiveParser

from threeway_dsl.diagnostics import Span
from threeway_dsl.editing.analysis import NAME_TYPES
from threeway_dsl.parsing.parser import BracketError, lalr_parser, unquoted
from threeway_dsl.parsing.recovery import logical_lines

# A comment, a text or a word, any of which may be unfinished.
LEXEME = re.compile(
    r'''(?P<comment>#.*)|(?P<text>"""[\s\S]*?(?:"""(?!")|\Z)|"(?:[^"\n]|"")*"?|'(?:[^'\n]|'')*'?)'''
    r"|(?P<word>`(?:[^`\n]|``)*`?|[^\s!-/:-@\[-^`{-~]+)"
)
_OPENS_BLOCK = re.compile(r"(?m)^[^#\n{]*\{(?=[ \t]*(?:#|$))")


@dataclass(frozen=True)
class OpenCall:
    """A call whose closing bracket is still to come."""

    name: str  # in lower case
    is_outermost: bool
    position: int = 0  # of the argument that the cursor is in
    option: str | None = None  # that argument's name
    given: tuple[str, ...] = ()  # the names of the arguments before it
    is_at_start: bool = True  # of that argument


@dataclass(frozen=True)
class Cursor:
    """A place in a spec, as the lines before it and the grammar describe it."""

    word: Span  # which a completion replaces; it may be empty
    block: str | None  # the keyword of the block that it is in
    before: list[Token]  # on its line
    accepted: set[str]  # the terminals that may stand here
    after_name: set[str]  # and those that may follow, if a name does

    @property
    def statement(self) -> str:
        """The keyword of the statement that it is in, if that has been written."""
        return self.block or "".join(self.before[:1]).casefold()

    @property
    def keywords(self) -> list[str]:
        """The keywords that may stand here."""
        known = keywords()
        return sorted(known[terminal] for terminal in self.accepted if terminal in known)

    @property
    def qualifiers(self) -> list[str]:
        """The names before it that a dot joins it to."""
        found, rest = list[str](), self.before
        while len(rest) > 1 and rest[-1].type == "DOT":
            found, rest = [unquoted(rest[-2]), *found], rest[:-2]
        return found

    @property
    def call(self) -> OpenCall | None:
        """The innermost call that it is in."""
        opened: list[OpenCall | None] = []  # None for any other bracket
        for previous, token in zip([Token("", ""), *self.before], self.before, strict=False):
            if opened and (call := opened[-1]):
                opened[-1] = _after(call, previous, token)
            if token.type == "LPAR" and previous.type in NAME_TYPES:
                opened.append(OpenCall(unquoted(previous).casefold(), not opened))
            elif token.type in ("LPAR", "LSQB", "LBRACE"):
                opened.append(None)
            elif token.type in ("RPAR", "RSQB", "RBRACE"):
                del opened[-1:]
        return next(filter(None, reversed(opened)), None)


def _after(call: OpenCall, previous: Token, token: Token) -> OpenCall:
    if token.type == "COMMA":
        given = (*call.given, call.option) if call.option else call.given
        return OpenCall(call.name, call.is_outermost, call.position + 1, given=given)
    option = unquoted(previous).casefold() if token.type == "COLON" else call.option
    return replace(call, option=option, is_at_start=False)


def keywords() -> dict[str, str]:
    """The grammar's keywords, by the names of their terminals."""
    patterns = {terminal.name: terminal.pattern.value for terminal in lalr_parser().terminals}
    return {name: word for name, word in patterns.items() if word.isidentifier()}


def cursor_at(at: Span) -> Cursor | None:
    """None in a comment, a text or a number, or after a syntax error on the same line."""
    text, rows = at.file.text, at.file.text.split("\n")
    line_start = sum(len(row) + 1 for row in rows[: at.line - 1])
    start = end = line_start + at.column - 1
    found = next((match for match in LEXEME.finditer(text) if match.end() >= start), None)
    if found and found.start() <= start:
        if not found["word"] or found[0][0].isdigit():
            return None
        is_unclosed = found[0].count("`") % 2
        start, end = found.start(), end if is_unclosed else found.end()
    word = Span(at.file, at.line, start - line_start + 1, end - start)
    *earlier, line = logical_lines(text[:start], at.file)
    own = text[line_start:start]
    joined = "\n".join([*rows[line.first - 1 : at.line - 1], own])
    header = ""
    if line.block:
        opener = next(one for one in reversed(earlier) if not one.block)
        header = "\n".join(rows[opener.first - 1 : opener.last]) + "\n"
    # A bracket or a block that was left open further up may not be meant to reach this far.
    nearest = [f"{row}\n" for row in _OPENS_BLOCK.findall(text, 0, line_start)[-1:]]
    for prefix in dict.fromkeys([header + joined, header + own, own, "".join(nearest) + own]):
        with suppress(UnexpectedInput):
            return _after_prefix(word, prefix)
    return None


def _after_prefix(word: Span, prefix: str) -> Cursor:
    parser = lalr_parser().parse_interactive(prefix, start="start")
    block, line, depth = None, list[Token](), 0
    with suppress(BracketError):  # one that is still open
        for token in parser.iter_parse():
            depth += (token.type in ("LPAR", "LSQB")) - (token.type in ("RPAR", "RSQB"))
            if token.type == "LBRACE" and not depth:
                block, line = line[0].casefold() if line else None, []
            else:
                line = [] if token.type == "_NL" else [*line, token]
    accepted = _accepted(parser)
    if "NAME" not in accepted:
        return Cursor(word, block, line, accepted, set())
    parser.feed_token(Token("NAME", "name"))
    return Cursor(word, block, line, accepted, _accepted(parser))


def _accepted(parser: InteractiveParser) -> set[str]:
    return set(parser.accepts())  # type: ignore[no-untyped-call]
