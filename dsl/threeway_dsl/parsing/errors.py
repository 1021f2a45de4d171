"""Lark's complaints, in the words of someone who writes specs."""

import re
import unicodedata

from lark import Lark, Token, UnexpectedToken

from threeway_core.errors import suggestion
from threeway_dsl.diagnostics import SourceError, Span, SpecFile

_TERMINALS = {
    "_NL": "the end of the line",
    "$END": "the end of the file",
    "NAME": "a name",
    "STRING": "text in quotes",
    "NUMBER": "a number",
    "NE": "`!=`",
}
_OPERATORS = {"PLUS", "MINUS", "STAR", "SLASH", "AND", "OR", "IS", "IN", "BETWEEN"}
_OPERATORS |= {"EQ", "NE", "LT", "LE", "GT", "GE"}
_UNITS = {"SECOND", "MINUTE", "HOUR", "DAY", "WEEK", "MONTH", "YEAR"}
_CHARACTER_HINTS = {
    "&": "write `and`",
    "!": "write `not`, or `!=`",
    "%": "write a share as a number, such as 0.05, and a remainder as `mod(a, b)`",
    "^": "write `pow(a, b)`",
    ";": "write one statement a line, with no `;`",
}
_PAIR_HINTS = {
    "==": "write `=` to compare",
    "=>": "write `>=`",
    "=<": "write `<=`",
    "||": "write `or`, or join text with `concat(a, b)`",
    "**": "write `pow(a, b)`",
    "//": "a comment starts with `#`",
    "--": "a comment starts with `#`",
}
_BEFORE_NAMES = ("after", "when", "chance", "changes", "case", "not")
_LOOKALIKES = str.maketrans("“”„‘’−–—×÷。、【】", '"""\'\'---*/.,[]') | {
    ord(sign): spelling for sign, spelling in {"≥": ">=", "≤": "<=", "≠": "!="}.items()
}


def bad_character(character: str, at: Span) -> SourceError:
    """The error for a character that the language does not allow where it stands."""
    if character in "\"'`":
        return SourceError(at, f"this {character} is not closed on its line")
    plain = unicodedata.normalize("NFKC", character).translate(_LOOKALIKES)
    hint = _CHARACTER_HINTS.get(character, "put a name that has it in `backticks`")
    if plain != character and plain.isascii():
        hint = f"write the ASCII form, `{plain}`"
    shown = f"`{character}`" if character.isprintable() else f"U+{ord(character):04X}"
    return SourceError(at, f"{shown} cannot stand here", hint)


def bad_token(error: UnexpectedToken, text: str, file: SpecFile, parser: Lark) -> SourceError:
    """The error for an unexpected token in `text`, which says what could have stood there."""
    token = error.token
    accepted = set(error.accepts or error.expected)
    if token.type == "$END":
        hint = "close the block with `}`" if "RBRACE" in accepted else None
        last_line = text.rstrip().count("\n") + 1
        return SourceError(Span(file, last_line, 1), "the spec ends too soon", hint)
    words = {
        name: parser.get_terminal(name).pattern.value
        for name in sorted(accepted - {*_TERMINALS, "QUOTED_NAME", "CHANCE"})
    }
    found = "the end of the line" if token.type == "_NL" else f"`{token[:40]}`"
    hint = suggestion(token, (word for word in words.values() if word.isalpha()))
    message = f"expected {_expected(accepted, words)}, but found {found}"
    return SourceError(file.span(token), message, hint or _habit(token, text, accepted))


def _habit(token: Token, text: str, accepted: set[str]) -> str | None:
    """A hint for what people bring from other languages, or for a slip just before the token."""
    at = token.start_pos or 0
    before, ahead = text[max(0, at - 80) : at].rpartition("\n")[2], text[at : at + 2]
    for pair in (before[-1:] + ahead[:1], ahead):
        if pair in _PAIR_HINTS:
            return _PAIR_HINTS[pair]
    if token[:1] in "<>" and "AND" in accepted:
        return "join two comparisons with `and`, or write `between`"
    cell = before.rpartition("|")[2].strip() + token
    if re.fullmatch(r"-{3,}:?\|", cell):
        return "a table has no line under its header"
    if cell == "-|" or (cell == "*" and "|" in before + text[at : at + 80].partition("\n")[0]):
        return "write `any` in a cell that anything fits"
    if token == "|" and before.rstrip().endswith("|"):
        return "write `null` in a cell that has no value"
    if "|" in before + text[at : at + 80].partition("\n")[0] and token[:1] in (",", "[", "."):
        return "in a table, write a list as `in (a, b)`, a range as `between a and b`, and 1_000"
    if token.type == "_NL" and "NUMBER" in accepted:
        return "to go on to the next line, put the expression in ( )"
    # Where a name may stand, a misspelt keyword is taken for one, and the error comes a word late.
    word = (before.split() or [""])[-1]
    return None if word.lower() in _BEFORE_NAMES else suggestion(word, _BEFORE_NAMES)


def _expected(accepted: set[str], words: dict[str, str]) -> str:
    if "DECISION" in accepted:
        return "a statement, such as `items`, `let` or `stage`"
    if {"NUMBER", "NAME"} <= accepted:
        return "a value"
    options = []
    if "STAR" in accepted:
        options.append("an operator")
        accepted = accepted - _OPERATORS - {"NOT", "DOT", "LPAR"}
        accepted -= {name for name in accepted if name.rstrip("S") in _UNITS}
    options += [f"`{word}`" for name, word in words.items() if name in accepted]
    options += [phrase for name, phrase in _TERMINALS.items() if name in accepted]
    return " or ".join(filter(None, [", ".join(options[:-1]), *options[-1:]]))
