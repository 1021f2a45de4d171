"""Text to a syntax tree, within the limits on size and nesting."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken
from lark.lark import PostLex
from platformdirs import user_cache_path

from threeway_dsl.diagnostics import SourceError, Span, SpecFile, Syntax, span_of
from threeway_dsl.parsing.errors import bad_character, bad_token

MAX_BYTES = 1_000_000
MAX_NESTING = 100

_NESTING = {"group", "call", "case", "not_", "negative", "list", "dict", "is_in"}
_SURROGATE = re.compile("[\ud800-\udfff]")
_TOO_DEEP = f"this is nested more than {MAX_NESTING} deep", "name its parts with `let`"


class FileToken(Token):
    """A token that knows its file. Lark's own has no room for one."""

    __slots__ = ("file",)
    file: SpecFile


class BracketError(Exception):
    """A token, a message and perhaps a hint, from the lexer, which does not know the file."""


class _Lines(PostLex):
    """Joins lines inside brackets, drops empty ones, and holds names to Unicode's rules."""

    # Were NAME not always accepted, `letter` could be split into `let` and `ter`.
    always_accept = ("NAME", "_NL")

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        opened: list[Token] = []
        at_line_start = True
        for token in stream:
            if token.type == "NAME" and not token.isidentifier():
                raise _bad_name(token)
            if token.type in ("LPAR", "LSQB"):
                opened.append(token)
                if len(opened) > MAX_NESTING:
                    raise BracketError(token, *_TOO_DEEP)
            elif token.type in ("RPAR", "RSQB") and opened:
                opened.pop()
            if token.type != "_NL" or not (opened or at_line_start):
                yield token
                at_line_start = token.type == "_NL"
        if opened:
            raise BracketError(opened[-1], f"this `{opened[-1]}` is never closed")


def _bad_name(token: Token) -> UnexpectedCharacters:
    offset = next(i for i, c in enumerate(token) if not ("_" + c if i else c).isidentifier())
    line, column = token.line or 1, (token.column or 1) + offset
    return UnexpectedCharacters(token, offset, line, column)  # type: ignore[no-untyped-call]


@cache
def lalr_parser() -> Lark:
    """Lark's parser for the grammar, with its tables from the user's cache."""
    stored: str | bool = False
    with suppress(OSError):  # without a writable cache, each start builds the tables again
        folder = user_cache_path("threeway", ensure_exists=True)
        stored = str(folder / f"grammar-{sys.implementation.cache_tag}")
    return Lark.open(
        "grammar.lark",
        rel_to=__file__,
        parser="lalr",
        start=["start", "expr"],
        postlex=_Lines(),
        propagate_positions=True,
        cache=stored,
    )


def parse_tree(text: str, start: str = "start", file: SpecFile | None = None) -> Syntax:
    """The syntax tree of `text`, with each node marked as being in `file`.

    `text` may be the file's with some lines blanked. Raises `SourceError` at the first mistake.
    """
    file = file or SpecFile("<spec>", text)
    with _reading(text, file):
        tree = lalr_parser().parse(text + "\n" if start == "start" else text, start=start)
    _check_nesting(tree, file)
    _mark(tree, file)
    # Each level of nesting takes some tens of frames to check and to compile.
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 50 * MAX_NESTING))
    return tree


def tokens_of(file: SpecFile) -> list[Token]:
    """A file's tokens as the parser typed them, without line ends. Raises `SourceError`."""
    with _reading(file.text, file):
        parser = lalr_parser().parse_interactive(file.text + "\n", start="start")
        tokens = parser.exhaust_lexer()
        _check_nesting(parser.feed_token(Token("$END", "")), file)
    return [token for token in tokens if token.type != "_NL"]


def is_too_large(text: str) -> bool:
    """Whether a text is over the limit on a spec's size."""
    return len(text) > MAX_BYTES or len(text.encode(errors="replace")) > MAX_BYTES


@contextmanager
def _reading(text: str, file: SpecFile) -> Iterator[None]:
    if is_too_large(text):
        raise SourceError(Span(file, 1, 1), "a spec may be at most 1 MB", "move data to a source")
    if half := _SURROGATE.search(text):  # only a caller in Python can pass one
        rows = text[: half.start()].split("\n")
        raise bad_character(half[0], Span(file, len(rows), len(rows[-1]) + 1))
    try:
        yield
    except UnexpectedCharacters as error:
        raise bad_character(error.char, Span(file, error.line, error.column)) from None
    except UnexpectedToken as error:
        raise bad_token(error, text, file, lalr_parser()) from None
    except BracketError as error:
        token, *words = error.args
        raise SourceError(file.span(token), *words) from None


def _check_nesting(tree: Syntax, file: SpecFile) -> None:
    pending = [(tree, 0)]
    while pending:
        node, depth = pending.pop()
        depth += node.data in _NESTING
        if depth > MAX_NESTING:
            raise SourceError(file.span(node), *_TOO_DEEP)
        pending += [(child, depth) for child in node.children if isinstance(child, Tree)]


def _mark(tree: Syntax, file: SpecFile) -> None:
    """Give each node its file, so that `span_of` is right wherever the node is taken."""
    for node in tree.iter_subtrees():
        vars(node.meta)["file"] = file
        for index, child in enumerate(node.children):
            if isinstance(child, Token):
                token = FileToken.new_borrow_pos(child.type, child.value, child)
                token.file = file
                node.children[index] = token


def parts(node: Syntax) -> list[Any]:
    """A node's children. The grammar, not the type checker, says what each one is."""
    return node.children


def bare_name(node: Syntax) -> Token | None:
    """The name that is all of an expression, if it is one name with no dot."""
    return parts(node)[0] if node.data == "reference" and parts(node)[1] is None else None


def name_token(name: str, at: Syntax | Token) -> Token:
    """A quoted name that stands where a node does, for a name that comes from outside the spec."""
    first = at if isinstance(at, Token) else next(at.scan_values(lambda v: isinstance(v, Token)))
    token = FileToken.new_borrow_pos("QUOTED_NAME", f"`{name.replace('`', '``')}`", first)
    token.file = span_of(at).file
    return token


def unquoted(token: Token) -> str:
    """The text of a string or a name. A doubled quote stands for itself; `\\` is not special."""
    if token.startswith('"""') and token.endswith('"""') and len(token) >= 6:
        return token[3:-3]
    quote = token[0]
    return token[1:-1].replace(quote * 2, quote) if quote in "\"'`" else str(token)
