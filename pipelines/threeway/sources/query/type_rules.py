"""What SQL's operators, functions and casts say about the types of their operands."""

import re
from collections.abc import Iterable, Sequence

from threeway.sources.query.uses import Use, constants_in, made_of, same
from threeway_core.sql.database import Database
from threeway_core.sql.selects import Tree
from threeway_core.values import BOOLEAN, DURATION, NUMBER, SEQUENCE, TEXT, TIMESTAMP, ValueType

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
_TRIMS = ("trim", "ltrim", "rtrim")  # which change no cell, as cells are read trimmed
_FOLDS = ("lower", "upper", "lcase", "ucase")
_EXACT_TYPES = ("BIGINT", "UBIGINT", "HUGEINT", "INT8", "INT64", "LONG")  # wider than a number
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d.*")


def family(sql_type: str) -> ValueType | None:
    """The spec's type that stands for one of DuckDB's."""
    return next((kind for names, kind in _FAMILIES.items() if re.fullmatch(names, sql_type)), None)


def cast_type(node: Tree) -> str:
    """The name of the type that a cast gives."""
    return str(node.get("type_expr", {}).get("type_name", "")).upper()


def equal(uses: Sequence[Use]) -> None:
    """Note that these are tested for equality."""
    is_join = len({use.root for use in uses if "column" in use.root.marks}) > 1
    spellings = constants_in(uses)
    both = same(uses).mark("joined" if is_join else "read").mark("equated").test(spellings)
    both.root.spellings |= spellings
    if both.root.needs == NUMBER:
        both.befall(".")


class Calls:
    """The rules for functions, most of which DuckDB's own signatures give."""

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
        """What a function or operator gives. This also notes what it needs of its arguments."""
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
            texts = constants_in(arguments[1:])
            arguments[0].test(texts).root.spellings |= texts
        if name in ("contains", "list_contains") and arguments and _is_list(arguments[0]):
            equal(arguments)  # the tree of `x IN ['a', 'b']`
            return Use(BOOLEAN)
        if name in ("count", "ifnull") and arguments:
            arguments[0].test()  # for being null
        if name in _PICKS:
            picked = same(arguments[: _PICKS[name]])
            if name.startswith(("list", "array")):
                picked.mark("listed")
            return picked.mark("sorted") if _SORTS.fullmatch(name) else picked
        return self._by_signature(name, arguments)

    def _by_signature(self, name: str, arguments: Sequence[Use]) -> Use:
        parameters, result = self._signature(name, len(arguments))
        for argument, parameter in zip(arguments, parameters, strict=True):
            argument.expect(parameter)
        if result not in (TEXT, None) or name.startswith(("json", "->")):  # JSON has its own point
            return Use().expect(result)
        if name in _FOLDS:
            return made_of(arguments, is_folded=True).expect(result)
        if name in _TRIMS and len(arguments) == 1:
            return made_of(arguments).expect(result)
        seen_to = constants_in(arguments[1:2])  # as in `replace(amount, ',', '.')`
        return made_of(arguments, seen_to, is_whole=False).expect(result)

    def finish(self) -> None:
        """Note that `a - b` is of times, wherever it turned out to be used as a duration."""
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


def _is_list(use: Use) -> bool:
    return "listed" in use.root.marks


def _numbers(operands: Iterable[Use]) -> Use:
    for operand in operands:
        operand.expect(NUMBER)
    return Use(NUMBER)


def constant(literal: Tree) -> Use:
    """The rule for a literal."""
    if literal.get("kind") == "STRING":
        text = literal.get("text", "")
        return Use(marks={"like a date"} if _ISO_DATE.fullmatch(text) else set(), constants={text})
    return Use(
        {"INTEGER": NUMBER, "NUMERIC": NUMBER, "BOOLEAN": BOOLEAN}.get(literal.get("kind", ""))
    )


def cast(node: Tree, operand: Use) -> Use:
    """The rule for `::` and `try_cast`."""
    name = cast_type(node)
    kind = family(name)
    if kind in (NUMBER, BOOLEAN, TIMESTAMP) and not node["try_cast"] and name not in _EXACT_TYPES:
        operand.prefer(kind)
    else:
        operand.mark("cast from text" if kind in (NUMBER, TIMESTAMP) else "text")
    if kind == NUMBER:
        operand.befall(".")
        if node["try_cast"]:
            operand.befall(",")  # which fails a plain cast, but would silently empty this one
    elif kind == TIMESTAMP:
        operand.befall("cast to time")
    return made_of([operand] if kind == TEXT else [], is_exact=True).expect(kind)


def operate(operator: str, operands: Sequence[Use]) -> Use:
    """The rule for what DuckDB's tree does not call a function."""
    if operator in ("OPERATOR_COALESCE", "OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL"):
        operands[0].test()
    if operator == "OPERATOR_COALESCE":
        return same(operands)
    if operator == "ARRAY_CONSTRUCTOR":
        return same(operands).mark("listed")
    if operator.startswith("ARRAY_"):  # an element of a list, or a piece of a text
        whole = operands[0]
        return whole if _is_list(whole) else made_of([whole.mark("text")], is_whole=False)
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
