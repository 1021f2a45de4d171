"""What may be written at the cursor, as the grammar and the registries say."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, get_args, get_origin

from threeway_core.evaluators import EVALUATORS
from threeway_core.expression_sql.functions import FUNCTIONS
from threeway_core.model.expectations import MeasureName
from threeway_core.model.expressions import Column, Reasons, Score
from threeway_core.model.kinds import Kind, Names, ReadsHistory, Secret
from threeway_core.model.sources import DESTINATIONS, SOURCES, Env
from threeway_core.policy import DECISION_COLUMNS
from threeway_core.strategies import STRATEGIES
from threeway_core.thresholds import THRESHOLDS
from threeway_core.values import ACTIONS, DECISIONS, fold
from threeway_dsl.editing.analysis import SOURCE_SORTS, SpecAnalysis, Symbol
from threeway_dsl.editing.cursor import Cursor, OpenCall
from threeway_dsl.editing.manual import Manual
from threeway_dsl.formatting.unparse import unparse_name, unparse_path, unparse_value
from threeway_dsl.lowering.expressions import CLOCK
from threeway_dsl.lowering.sources import DECLARABLE_TYPES
from threeway_dsl.lowering.spec_tests import TEST_WORDS
from threeway_dsl.parsing.parser import unquoted

Role = Literal["option", "column", "name", "kind", "word", "function", "keyword"]
Kinds = Mapping[str, type[Kind]]
# By the name of a source, the columns that its data has.
SourceColumns = Mapping[str, Sequence[str]]

_KINDS: dict[str, Kinds] = {
    **dict.fromkeys(SOURCE_SORTS, SOURCES),
    "output": DESTINATIONS,
    "evaluate": EVALUATORS,
    "thresholds": THRESHOLDS,
    "resolve": STRATEGIES,
}
_BUILT_IN: dict[str, Iterable[str]] = {
    **dict.fromkeys(("output", "expect", "retain"), DECISION_COLUMNS),
    "resolve": ["reason"],
    "table": ["any"],
    "test": [*TEST_WORDS, *DECISIONS],
}
_CLAUSES = ("KEY", "ON", "BY", "COSTS", "WHEN")  # of a source's statement
_SOURCES_NAMED_IN = {
    "arrived": ("evidence",),
    **dict.fromkeys(("rows", "staleness"), ("items", "evidence")),
}


@dataclass(frozen=True)
class CompletionChoice:
    """A word that may stand at the cursor, as it would be written."""

    text: str
    role: Role
    symbol: Symbol | None = None
    entry: Callable[[Manual], str | None] = lambda _: None


def candidates(
    analysis: SpecAnalysis, cursor: Cursor, columns: SourceColumns
) -> list[CompletionChoice]:
    """The candidates, the likeliest sorts first. Of two with one spelling, the one that counts."""
    finder = _NameFinder(analysis, cursor, columns)
    names = list(finder.names()) if "NAME" in cursor.accepted else []
    # To the grammar any argument is an expression, but an option's name or a stage's is none.
    is_narrower = "NUMBER" in cursor.accepted and all(one.role != "function" for one in names)
    words = _keywords(() if is_narrower or cursor.qualifiers else cursor.keywords)
    found: dict[tuple[str, bool], CompletionChoice] = {}
    for one in (*names, *words):
        found.setdefault((fold(one.text), one.role in ("kind", "function")), one)
    return list(found.values())


class _NameFinder:
    """Finds the names that fit where the grammar takes any name."""

    def __init__(self, analysis: SpecAnalysis, cursor: Cursor, columns: SourceColumns) -> None:
        self._analysis, self._cursor, self._columns = analysis, cursor, columns
        self._items = analysis.names.items
        first = "".join(cursor.before[:1]).casefold()
        self._kinds = _KINDS.get(cursor.statement) or _KINDS.get(first, {})

    def names(self) -> Iterator[CompletionChoice]:
        cursor = self._cursor
        clauses = [token.type for token in cursor.before if token.type in _CLAUSES]
        if cursor.statement in SOURCE_SORTS and clauses and clauses[-1] in ("KEY", "ON", "BY"):
            source = self._items if clauses[-1] == "ON" else unquoted(cursor.before[1])
            yield from self._columns_of(source, cursor.qualifiers)
        elif cursor.qualifiers:
            yield from self._members(*cursor.qualifiers)
        elif "NUMBER" in cursor.accepted:
            yield from self._argument(cursor.call) if cursor.call else self._value()
        elif "LPAR" in cursor.after_name:
            yield from _words(DECLARABLE_TYPES if cursor.statement == "column" else ())
            yield from self._declared("losses") if self._kinds is THRESHOLDS else ()
            yield from _kinds(self._kinds)
        elif "DOT" in cursor.after_name:
            yield from self._columns_of(self._items)
            yield from self._declared(*SOURCE_SORTS)
        elif cursor.statement == "output":
            yield from self._declared("evidence")
        elif cursor.block == "losses":
            yield from _words(("good", "bad") if cursor.before else ACTIONS)

    def _argument(self, call: OpenCall) -> Iterator[CompletionChoice]:
        kind = self._kinds.get(call.name) if call.is_outermost or self._kinds is SOURCES else None
        if sorts := _SOURCES_NAMED_IN.get(call.name):
            yield from self._declared(*sorts)
        elif kind is None:
            yield from () if call.name == Env.keyword else self._value()
        elif name := call.option or "".join(kind.positional[call.position :][:1]):
            yield from self._option_value(kind, name)
        elif call.is_at_start:
            for name in kind.options():
                if name not in (*call.given, *kind.positional):
                    entry = partial(Manual.option, kind=kind, name=name)
                    yield CompletionChoice(f"{name}: ", "option", entry=entry)

    def _option_value(self, kind: type[Kind], name: str) -> Iterator[CompletionChoice]:
        if (field := kind.model_fields.get(name)) is None:
            yield from _kinds(SOURCES) if kind.model_config.get("extra") == "allow" else ()
            return
        for mark in field.metadata:
            if isinstance(mark, Names):
                yield from (*self._declared(mark.what), *_words(mark.also))
                return
            if isinstance(mark, Secret):
                yield from _kinds({Env.keyword: Env})
            if isinstance(mark, ReadsHistory):
                for _, history in self._analysis.declared("history"):
                    yield from self._columns_of(history)
        for choice in (field.annotation, *get_args(field.annotation)):
            if get_origin(choice) is Literal:
                yield from (
                    CompletionChoice(unparse_value(one), "word") for one in get_args(choice)
                )
        is_constant = self._kinds in (SOURCES, DESTINATIONS)
        yield from self._declared("let") if is_constant else self._value()

    def _value(self) -> Iterator[CompletionChoice]:
        cursor, statement = self._cursor, self._cursor.statement
        if statement in ("terms", "output", "expect"):
            yield from self._declared("term")
        yield from self._declared("let")
        if statement in ("history", "outcomes"):
            yield from self._columns_of(unquoted(cursor.before[1]))
        else:
            yield from self._columns_of(self._items)
            yield from self._declared("evidence")
            yield from (self._named(("stage", name)) for name in self._analysis.names.score_types)
            yield from _words([*CLOCK, *_BUILT_IN.get(statement, ())])
        if statement == "test":
            yield from _words((f"expect_{n}" for _, n in self._analysis.declared("term")))
        if self._kinds is EVALUATORS and cursor.before[-1].type in ("EVALUATE", "GOOD", "BAD"):
            yield from _kinds(EVALUATORS)
        measures = get_args(MeasureName) if statement == "expect" else ()
        for name in (*measures, *FUNCTIONS, "arrived"):
            yield CompletionChoice(name, "function", entry=partial(Manual.function, name=name))

    def _members(self, first: str, *fields: str) -> Iterator[CompletionChoice]:
        names = self._analysis.names
        match self._analysis.lookup(first, *SOURCE_SORTS, "stage"):
            case ("stage", stage):
                for member, stages in ((Score, names.score_types), (Reasons, names.with_reasons)):
                    entry = partial(Manual.word, word=f"STAGE.{member.member}")
                    yield from [CompletionChoice(member.member, "word", entry=entry)] * (
                        stage in stages
                    )
            case (_, source):
                yield from self._columns_of(source, fields)
            case None:
                yield from self._columns_of(self._items, (first, *fields))

    def _columns_of(self, source: str, within: Sequence[str] = ()) -> Iterator[CompletionChoice]:
        """Those of its data, or while that is not known, those that the spec reads elsewhere."""
        names = self._analysis.names
        read = {
            fold(column.name): column
            for column in names.column_types
            if column.source == source and not self._is_being_typed(column)
        }
        prefix = "".join(f"{field}." for field in within)
        for name in self._columns.get(source) or [column.name for column in read.values()]:
            if fold(name).startswith(fold(prefix)) and (rest := name[len(prefix) :].strip()):
                column = read.get(fold(name)) or Column(source=source, name=name)
                yield CompletionChoice(unparse_path(rest), "column", column)

    def _is_being_typed(self, column: Column) -> bool:
        place = self._analysis.names.places.get(column)
        return bool(place and replace(place, width=0) == replace(self._cursor.word, width=0))

    def _declared(self, *sorts: str) -> Iterator[CompletionChoice]:
        return map(self._named, self._analysis.declared(*sorts))

    def _named(self, symbol: tuple[str, str]) -> CompletionChoice:
        return CompletionChoice(unparse_name(symbol[1]), "name", symbol)


def _kinds(kinds: Kinds) -> Iterator[CompletionChoice]:
    for keyword, kind in kinds.items():
        yield CompletionChoice(keyword, "kind", entry=partial(Manual.kind, kind=kind))


def _words(words: Iterable[str]) -> Iterator[CompletionChoice]:
    return (CompletionChoice(word, "word", entry=partial(Manual.word, word=word)) for word in words)


def _keywords(words: Iterable[str]) -> Iterator[CompletionChoice]:
    for word in words:
        if word in ACTIONS:  # the manual's entry is for a threshold, and this may be a rule
            yield CompletionChoice(word, "keyword")
        else:
            yield CompletionChoice(word, "keyword", entry=partial(Manual.keyword, word=word))
