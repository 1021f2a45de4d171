"""What SQL's operators, functions and casts say about the types of their operands."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from pipelines.sources.cells import ISO_WITHOUT_OFFSET
from threeway_core.database import Database
from threeway_core.selects import Tree
from threeway_core.values import BOOLEAN, DURATION, NUMBER, SEQUENCE, TEXT, TIMESTAMP, ValueType

Mark = Literal[
    "column", "untyped", "read", "sorted", "text", "joined", "key", "like a date",
    "cast from text", "returned as text", "listed",
]  # fmt: skip

_FAMILIES = {
    r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER|\d+)?|BIGNUM|LONG": NUMBER,
    r"DOUBLE|FLOAT\d?|REAL|(DECIMAL|NUMERIC)[(\d,)]*": NUMBER,
    r"DATE|DATETIME|TIME[\w ]*": TIMESTAMP,
    r"VARCHAR|TEXT|STRING": TEXT,
    r"BOOL(EAN)?": BOOLEAN,
    r"INTERVAL": DURATION,
}
# Functions that give back one of their arguments, with how many of them may be the one.
_PICKS = {
    **dict.fromkeys(("coalesce", "ifnull", "nullif", "least", "greatest", "list_value"), 99),
    **dict.fromkeys(("min", "max", "median", "mode", "quantile", "quantile_disc", "mad"), 1),
    **dict.fromkeys(("first", "last", "any_value", "arbitrary", "lag", "lead"), 1),
    **dict.fromkeys(("first_value", "last_value", "nth_value", "list", "array_agg", "unnest"), 1),
    **dict.fromkeys(("list_min", "list_max", "list_sort", "list_reverse_sort", "list_distinct"), 1),
}
_PICKS_BY = re.compile(r"arg_?m(in|ax).*|m(in|ax)_by")
_SORTS = re.compile(r"(list_)?(min|max|(reverse_)?sort)|least|greatest|median|mad|quantile.*")
_EXACT_TYPES = ("BIGINT", "UBIGINT", "HUGEINT", "INT8", "INT64", "LONG")  # wider than a number
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d.*")


def family(sql_type: str) -> ValueType | None:
    return next((kind for names, kind in _FAMILIES.items() if re.fullmatch(names, sql_type)), None)


@dataclass(eq=False)
class Use:
    """What is known of a set of expressions that must all have one type."""

    needs: ValueType | None = None
    prefers: ValueType | None = None  # a cast or the spec converts it, so text would also do
    marks: set[Mark] = field(default_factory=set)
    constants: set[str] = field(default_factory=set)  # the texts among the expressions
    spellings: set[str] = field(default_factory=set)  # those that it is tested to equal
    # The texts that it is made of, each with the separators that the query sees to on the way.
    made_of: list[tuple["Use", set[str]]] = field(default_factory=list)
    separators: set[str] = field(default_factory=set)  # those that SQL could misread in it
    merged_into: "Use | None" = None

    @property
    def root(self) -> "Use":
        root = self
        while root.merged_into:
            root = root.merged_into
        return root

    @property
    def is_identity(self) -> bool:
        return bool(self.root.marks & {"key", "joined"})

    @property
    def is_computed(self) -> bool:
        return self.root.needs is not None or "sorted" in self.root.marks

    @property
    def is_seen_as_text(self) -> bool:
        return self.is_identity or bool(self.root.marks & {"text", "returned as text"})

    @property
    def equals_a_time(self) -> bool:
        texts = self.root.constants | self.root.spellings
        return bool(self.root.spellings) and all(map(_is_time, texts))

    def mark(self, mark: Mark) -> "Use":
        self.root.marks.add(mark)
        return self

    def expect(self, kind: ValueType | None) -> "Use":
        """Of two types that are needed the first stays, and DuckDB reports the other."""
        if kind in (TEXT, SEQUENCE):
            return self.mark("text" if kind == TEXT else "sorted")
        self.root.needs = self.root.needs or kind
        return self

    def prefer(self, kind: ValueType) -> None:
        self.root.prefers = self.root.prefers or kind

    def becomes_number(self, separators: set[str]) -> None:
        """As text, it and what it is made of are beyond the reach of a source's decimal mark."""
        if new := separators - self.root.separators:
            self.root.separators |= new
            for text, seen_to in self.root.made_of:
                text.becomes_number(new - seen_to)


def _is_time(text: str) -> bool:
    try:
        return bool(re.fullmatch(ISO_WITHOUT_OFFSET, text) and datetime.fromisoformat(text))
    except ValueError:
        return False  # such as 0000-00-00


def same(uses: Iterable[Use]) -> Use:
    first, *others = dict.fromkeys(use.root for use in uses) or [Use()]
    for other in others:
        other.merged_into = first
        first.needs, first.prefers = first.needs or other.needs, first.prefers or other.prefers
        first.marks |= other.marks
        first.constants |= other.constants
        first.spellings |= other.spellings
        first.separators |= other.separators
        first.made_of += other.made_of
    return first


def equal(uses: Sequence[Use]) -> None:
    is_join = len({use.root for use in uses if "column" in use.root.marks}) > 1
    spellings = _constants(uses)
    both = same(uses).mark("joined" if is_join else "read")
    both.spellings |= spellings
    if both.needs == NUMBER:
        both.becomes_number({"."})


def _constants(uses: Sequence[Use]) -> set[str]:
    return {text for use in uses if "column" not in use.root.marks for text in use.root.constants}


class Calls:
    def __init__(self, database: Database) -> None:
        self._differences: list[tuple[Use, Use]] = []
        self._overloads: dict[str, list[list[str]]] = dict(
            database.rows(
                """SELECT function_name, list(list_append(parameter_types, return_type))
                FROM duckdb_functions() WHERE function_type IN ('scalar', 'aggregate', 'window')
                AND return_type IS NOT NULL GROUP BY ALL"""
            )
        )

    def result(self, name: str, arguments: Sequence[Use]) -> Use:
        if name in ("+", "-") and len(arguments) == 2:
            return self._sum(name, *arguments)
        if name in ("+", "-", "*", "/", "//", "%", "**", "^"):
            if any(argument.root.needs == DURATION for argument in arguments):
                return Use(DURATION)
            return _numbers(arguments)
        if name == "if" and arguments:
            arguments[0].expect(BOOLEAN)
            return same(arguments[1:])
        if _PICKS_BY.fullmatch(name) and len(arguments) > 1:
            arguments[1].mark("sorted")
            return arguments[0]
        if name == "nullif" and arguments:
            arguments[0].root.spellings |= _constants(arguments[1:])
        if name in ("contains", "list_contains") and arguments:  # the tree of `x IN ['a', 'b']`
            arguments[-1].root.spellings |= _constants(arguments[:1])
        if name in _PICKS:
            picked = same(arguments[: _PICKS[name]])
            if name.startswith(("list", "array")):
                picked.mark("listed")
            return picked.mark("sorted") if _SORTS.fullmatch(name) else picked
        parameters, result = self._signature(name, len(arguments))
        for argument, parameter in zip(arguments, parameters, strict=True):
            argument.expect(parameter)
        if result not in (TEXT, None) or name.startswith(("json", "->")):  # JSON has its own point
            return Use().expect(result)
        seen_to = _constants(arguments[1:2])  # as in `replace(amount, ',', '.')`
        return Use(made_of=[(argument, seen_to) for argument in arguments]).expect(result)

    def finish(self) -> None:
        """`a - b` is of times where it turned out to be used as a duration."""
        for operand, difference in reversed(self._differences):
            if difference.root.needs in (DURATION, TIMESTAMP):
                operand.expect(TIMESTAMP)

    def _signature(self, name: str, count: int) -> tuple[list[ValueType | None], ValueType | None]:
        """What DuckDB's functions of this name agree on, for each argument and the result."""
        overloads = [types for types in self._overloads.get(name, ()) if len(types) == count + 1]
        *parameters, result = [
            _agreed({family(types[place]) for types in overloads}) for place in range(count + 1)
        ]
        return parameters, result

    def _sum(self, operator: str, left: Use, right: Use) -> Use:
        kinds = left.root.needs, right.root.needs
        if DURATION in kinds:
            (left if kinds[1] == DURATION else right).expect(TIMESTAMP)
            return Use(DURATION if kinds[0] == kinds[1] else TIMESTAMP)
        if TIMESTAMP in kinds and NUMBER in kinds:
            return Use(TIMESTAMP)  # days after a date
        if operator == "+" or NUMBER in kinds:
            return _numbers([left, right])
        difference = Use()
        self._differences.append((same([left, right]).mark("sorted"), difference))
        return difference


def _numbers(operands: Iterable[Use]) -> Use:
    for operand in operands:
        operand.expect(NUMBER)
    return Use(NUMBER)


def constant(literal: Tree) -> Use:
    if literal.get("kind") == "STRING":
        text = literal.get("text", "")
        return Use(marks={"like a date"} if _ISO_DATE.fullmatch(text) else set(), constants={text})
    return Use(
        {"INTEGER": NUMBER, "NUMERIC": NUMBER, "BOOLEAN": BOOLEAN}.get(literal.get("kind", ""))
    )


def cast(node: Tree, operand: Use) -> Use:
    name = node.get("type_expr", {}).get("type_name", "").upper()
    kind = family(name)
    if kind in (NUMBER, BOOLEAN, TIMESTAMP) and not node["try_cast"] and name not in _EXACT_TYPES:
        operand.prefer(kind)
    else:
        operand.mark("cast from text" if kind == NUMBER else "text")
    if kind == NUMBER:
        # A comma fails a plain cast, but would silently empty the other.
        operand.becomes_number({".", ","} if node["try_cast"] else {"."})
    return Use(made_of=[(operand, set())] if kind == TEXT else []).expect(kind)


def operate(operator: str, operands: Sequence[Use]) -> Use:
    if operator == "OPERATOR_COALESCE":
        return same(operands)
    if operator == "ARRAY_CONSTRUCTOR":
        return same(operands).mark("listed")
    if operator.startswith("ARRAY_"):  # an element of a list, or a piece of a text
        whole = operands[0].root
        return whole if "listed" in whole.marks else Use(made_of=[(whole.mark("text"), set())])
    if re.search("LESSTHAN|GREATERTHAN|BETWEEN", operator):
        same(operands).mark("sorted")
    elif operator.startswith("COMPARE_"):
        equal(operands)
    elif operator in ("OPERATOR_NOT", "CONJUNCTION_AND", "CONJUNCTION_OR"):
        for operand in operands:
            operand.expect(BOOLEAN)
    else:
        return Use()
    return Use(BOOLEAN)


def _agreed(kinds: set[ValueType | None]) -> ValueType | None:
    if TEXT in kinds or None in kinds or not kinds:
        return TEXT if TEXT in kinds and not kinds & {NUMBER, TIMESTAMP} else None
    if {NUMBER, TIMESTAMP} <= kinds:
        return SEQUENCE
    return next(kind for kind in (NUMBER, TIMESTAMP, BOOLEAN, DURATION) if kind in kinds)
