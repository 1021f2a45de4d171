"""What each name in a spec stands for, and where it was first written."""

from collections.abc import Hashable
from typing import Literal

from lark import Token

from threeway_core.errors import suggestion
from threeway_core.model.acceptance_terms import AcceptanceTerm
from threeway_core.model.dialect import Dialect
from threeway_core.model.expressions import Column, DependencyAnalyzer, NestedColumn, Node
from threeway_core.values import ValueType, fold
from threeway_dsl.diagnostics import SourceError, Span, UndefinedNameError, span_of
from threeway_dsl.formatting.unparse import RESERVED
from threeway_dsl.lowering.type_inference import TypeVariable, typed
from threeway_dsl.parsing.includes import SpecFiles
from threeway_dsl.parsing.parser import unquoted

What = Literal["items", "evidence", "history", "outcomes", "stage", "losses", "let"]

PATH = "PATH"  # the type of a token that stands for several names with dots between them

# Sources and stages share their names, as both may stand before a dot.
_SPACES = {"losses": "losses", "let": "let"}
_NOUNS = {"losses": "loss table", "let": "`let`", "items": "items source"}


def name_of(token: Token) -> str:
    """The name that a token spells, unquoted. Raises if it is reserved or not printable."""
    if token.casefold() in RESERVED:
        raise SourceError(token, f"`{token}` is a reserved word", "put it in `backticks`")
    name = " ".join(unquoted(token).split())
    if not name or not name.isprintable():
        raise SourceError(token, "a name needs visible characters, and only those")
    return name


class Declarations:
    """The symbol table: a spec's names and columns, with their types and spans."""

    def __init__(self, files: SpecFiles) -> None:
        self.files = files
        self.dialect = Dialect()
        self.items = ""
        self.lets: dict[str, Node] = {}
        self.terms: dict[str, AcceptanceTerm] = {}  # by folded name, once their types are settled
        self.reader = DependencyAnalyzer({})
        self.let_types: dict[str, TypeVariable] = {}
        self.score_types: dict[str, TypeVariable] = {}
        self.with_reasons: set[str] = set()  # the stages that have `STAGE.reasons`
        self.column_types: dict[Column, TypeVariable] = {}
        self.declared_types: dict[Column, ValueType] = {}
        self.links: dict[str, list[Token]] = {}  # by evidence, the columns after its `on`
        self.places: dict[Hashable, Span] = {}
        self.used: set[tuple[What, str]] = set()
        # Each token that was taken for a name, with that name's key in `places`, for an editor.
        self.mentions: list[tuple[Token, tuple[What, str] | Column]] = []
        self._names: dict[tuple[str, str], tuple[What, str]] = {}
        self._columns: dict[tuple[str, str], Column] = {}

    def declare(self, what: What, token: Token) -> str:
        """Add the name that a token spells, and return it. Raises if it is taken."""
        name = name_of(token)
        slot = _SPACES.get(what, ""), fold(name)
        if taken := self._names.get(slot):
            line = self.places[taken].seen_from(span_of(token))
            raise SourceError(token, f"`{name}` is already defined on {line}", "rename one")
        if "." in name and what not in _SPACES:
            raise SourceError(token, "the name of a source or a stage cannot hold a dot")
        self._names[slot] = what, name
        self.places[what, name] = span_of(token)
        self.mentions.append((token, (what, name)))
        return name

    def define(self, name: str, expr: Node) -> None:
        """Give a `let` its expression."""
        self.lets[name] = expr
        self.reader.add(name, expr)

    def find(self, token: Token, *wanted: What) -> tuple[What, str] | None:
        """The sort and declared spelling of a name, if it is of one of the `wanted` sorts."""
        found = self._names.get((_SPACES.get(wanted[0], ""), fold(unquoted(token))))
        if not found or found[0] not in wanted:
            return None
        self.mentions.append((token, found))
        return found

    def all_of(self, *wanted: What) -> list[str]:
        """The declared names of these sorts."""
        return [name for what, name in self._names.values() if what in wanted]

    def require(self, token: Token, *wanted: What) -> tuple[What, str]:
        """Like `find`, but marks the name as used, and raises if there is none."""
        if found := self.find(token, *wanted):
            self.used.add(found)
            return found
        known = self.all_of(*wanted)
        nouns = " or ".join(_NOUNS.get(what, what) for what in wanted)
        hint = suggestion(unquoted(token), known)
        hint = hint or (f"the spec has {', '.join(known[:10])}" if known else "define it first")
        raise UndefinedNameError(token, f"there is no {nouns} called `{unquoted(token)}`", hint)

    def column(self, source: str, token: Token) -> Column:
        """A source's column, under the spelling that the spec first gave it."""
        name = name_of(token)
        # Written bare, a field that is called like a source would be taken for that source's.
        is_hidden = source == self.items and ("", fold(name.partition(".")[0])) in self._names
        node = NestedColumn if token.type == PATH and not is_hidden else Column
        slot = source, fold(name)
        column = self._columns[slot] = self._columns.get(slot) or node(source=source, name=name)
        if column not in self.column_types:
            label = name if source == self.items else f"{source}.{name}"
            self.column_types[column] = TypeVariable(column=label)
            self.places[column] = span_of(token)
        self.mentions.append((token, column))
        return column

    def past_column(self, source: str, token: Token) -> Column:
        """A column of a history, which follows a declaration for the items' column of its name."""
        column = self.column(source, token)
        twin = self._columns.get((self.items, fold(column.name)))
        if twin in self.declared_types and column not in self.declared_types:
            self.declare_type(column, self.declared_types[twin], self.places[twin])
        return column

    def declare_type(self, column: Column, declared: ValueType, at: Span) -> None:
        """Fix a column's type. Raises if it was declared before."""
        if column in self.declared_types:
            raise SourceError(at, f"the type of `{column.name}` is declared twice")
        self.declared_types[column] = declared
        variable = typed(declared, at)
        variable.column = self.column_types[column].column
        self.column_types[column] = variable

    def is_declared_as(self, variable: TypeVariable, kind: ValueType) -> bool:
        """Whether it is the type of a column that a `column` statement declares as `kind`."""
        declared = (column for column, one in self.declared_types.items() if one == kind)
        return any(self.column_types[column].root is variable.root for column in declared)

    def type_of(self, column: Column) -> ValueType:
        """A column's declared type, or else the one inferred from its uses."""
        return self.declared_types.get(column) or self.column_types[column].settled
