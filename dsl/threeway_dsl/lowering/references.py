"""Says whose column a name with dots is: a source's, or the item's, with fields inside it."""

from collections.abc import Sequence
from difflib import SequenceMatcher

from lark import Token

from threeway_core.model.expressions import Reasons, Score
from threeway_core.values import fold
from threeway_dsl.diagnostics import Syntax, UndefinedNameError
from threeway_dsl.formatting.unparse import unparse_name
from threeway_dsl.lowering.symbols import PATH, Declarations, What, name_of
from threeway_dsl.parsing.parser import name_token, parts, unquoted

_OWNERS: tuple[What, ...] = ("items", "evidence", "stage", "history", "outcomes")
_LEAST_LIKENESS = 0.85


def words_of(node: Syntax | Token) -> list[Token]:
    """The names in a reference, from the outermost."""
    return [node] if isinstance(node, Token) else [word for word in parts(node) if word]


def joined(words: Sequence[Token]) -> Token:
    """One token for a column's name, which is the path to it if it is nested."""
    if len(words) == 1:
        return words[0]
    steps = [name_of(words[0]), *(" ".join(unquoted(word).split()) for word in words[1:])]
    token = name_token(".".join(steps), words[0])
    token.type, token.end_pos = PATH, words[-1].end_pos
    token.end_line, token.end_column = words[-1].end_line, words[-1].end_column
    return token


def owner_of(
    names: Declarations, words: Sequence[Token], *wanted: What
) -> tuple[What, str, Sequence[Token]] | None:
    """The source or stage that the first of several words names, and the other words.

    None where they all name a column. Raises at a name that is nearly a source's or a stage's.
    """
    first, *rest = words
    if not rest:
        return None
    if names.find(first, *_OWNERS):
        return *names.require(first, *wanted), rest
    is_of_stage = fold(unquoted(rest[0])) in (Score.member, Reasons.member)
    for name in names.all_of("evidence") + names.all_of("stage") * is_of_stage:
        typed, known = fold(unquoted(first)), fold(name)
        is_shuffled = sorted(typed) == sorted(known)
        if is_shuffled or SequenceMatcher(None, typed, known).ratio() >= _LEAST_LIKENESS:
            whole = ".".join([unparse_name(names.items), *words])
            raise UndefinedNameError(
                first,
                f"there is no source or stage called `{unquoted(first)}`",
                f"did you mean `{name}`? For a field of the item, write `{whole}`",
            )
    return None
