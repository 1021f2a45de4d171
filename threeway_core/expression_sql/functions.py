"""Every operator and function of the language: its types and its SQL.

None of them may raise in DuckDB, and each is null where an operand is, unless it says otherwise.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from threeway_core import sql
from threeway_core.expression_sql import lists
from threeway_core.expression_sql.terms import Term, compare, rank, tolerance
from threeway_core.values import BOOLEAN, DURATION, LIST, MONTHS, NUMBER, TEXT, TIMESTAMP, ValueType

# Operands in "same" and "sortable" slots share one type, and so does a "same" result.
Slot = ValueType | Literal["same", "sortable", "any"]

# What a function does about the rounding errors in its operands.
Rounding = Literal[
    "sign",  # keeps them as they are
    "choice",  # keeps those of the operand that it gives
    "curve",  # stretches them
    "remainder",  # would jump on them, and keeps them
    "step",  # would jump on them, and ends them
    "digits",  # drops the digits that they touch
]


@dataclass(frozen=True)
class Function:
    """The definition of an operator or function: its signature, its SQL and its rounding."""

    parameters: tuple[Slot, ...]
    returns: Slot
    render: Callable[..., str]
    optional: int = 0  # how many of the last parameters may be left out
    more: tuple[Slot, ...] = ()  # slots that may follow, any number of times
    repeats_operands: bool = False
    may_overflow: bool = False  # may give NaN or an infinity, which then become null
    rounding: Rounding | None = None
    reads_times: Literal["clock", "calendar"] | None = None  # as they are in the spec's zone

    def slots(self, count: int) -> tuple[Slot, ...] | None:
        """The slots of a call with `count` operands, if it may have that many."""
        extra = count - len(self.parameters)
        if extra <= 0:
            return self.parameters[:count] if -extra <= self.optional else None
        if not self.more or extra % len(self.more):
            return None
        return self.parameters + self.more * (extra // len(self.more))


def _plain(template: str, *slots: Slot, rounding: Rounding | None = None) -> Function:
    return Function(slots[:-1], slots[-1], template.format, rounding=rounding)


def _maths(template: str, arity: int = 1, rounding: Rounding = "curve") -> Function:
    return replace(_plain(template, *[NUMBER] * (arity + 1), rounding=rounding), may_overflow=True)


def _clock(template: str, returns: ValueType = NUMBER) -> Function:
    return Function((TIMESTAMP,), returns, template.format, reads_times="clock")


def _whole_units(unit: str) -> Function:
    template = f"date_sub('{unit}', {{0}}, {{1}})::DOUBLE"
    return Function((TIMESTAMP, TIMESTAMP), NUMBER, template.format, reads_times="calendar")


def _comparison(operator: str) -> Function:
    slot: Slot = "same" if operator in ("=", "!=") else "sortable"
    return Function(
        (slot, slot), BOOLEAN, lambda a, b: compare(a, operator, b), repeats_operands=True
    )


def _joined(joiner: str) -> Callable[..., str]:
    return lambda *terms: f"({joiner.join(map(str, terms))})"


def _all_known(*terms: Term) -> str:
    return sql.all_of(f"{term} IS NOT NULL" for term in terms if term.constant is None)


def _extreme(name: str) -> Function:
    def render(*terms: Term) -> str:
        value = f"{name}({', '.join(map(rank, terms))})"
        if levels := terms[0].type and terms[0].type.levels:
            value = f"{sql.literal(levels)}[{value}]"
        return sql.case([(_all_known(*terms), value)])

    return Function(
        ("sortable",) * 2,
        "same",
        render,
        more=("sortable",),
        repeats_operands=True,
        rounding="choice",
    )


def _is_in(value: Term, *options: Term) -> str:
    if value.is_number and any(term.computed for term in (value, *options)):
        return sql.any_of(compare(value, "=", option) for option in options)
    return f"({value} IN ({', '.join(map(str, options))}))"


def _between(value: Term, low: Term, high: Term) -> str:
    return f"({compare(value, '>=', low)} AND {compare(value, '<=', high)})"


def _case(otherwise: Term, *arms: Term) -> str:
    branches = []
    for condition, value in zip(arms[::2], arms[1::2], strict=True):
        branches += [(f"{condition} IS NULL", "NULL"), (condition.sql, value.sql)]
    return sql.case(branches, otherwise.sql)


def _band(value: Term, *cuts: Term) -> str:
    reached = sql.case(
        (compare(value, ">=", cut), str(n)) for n, cut in [*enumerate(cuts, 1)][::-1]
    )
    return sql.case([(f"{value} IS NOT NULL", f"coalesce({reached}, 0)::DOUBLE")])


def _error_bound(value: Term) -> str:
    """SQL for how far a value may be off. One as read is off only by its binary form."""
    return tolerance(value) if value.computed else f"4e-16 * abs({value})"


def _nudged(template: str) -> Function:
    """Rounding as on paper, where 0.1 * 3 * 10 is 3 and 2.675 is a half."""

    def render(value: Term) -> str:
        return template.format(value, _error_bound(value))

    return Function(
        (NUMBER,), NUMBER, render, repeats_operands=True, may_overflow=True, rounding="step"
    )


def _round(value: Term, places: Term | None = None) -> str:
    digits = f"TRY_CAST({places} AS TINYINT)" if places else "0"
    most = "1e-3" if value.computed else "5e-2"
    nudge = f"least({_error_bound(value)}, {most} * pow(1e1, -{digits}))"
    return f"round({value} + sign({value}) * {nudge}, {digits})"


def _substring(text: Term, *span: Term) -> str:
    return f"substring({text}, {', '.join(f'TRY_CAST({term} AS INTEGER)' for term in span)})"


def as_text(term: Term) -> str:
    """SQL for a term as text, without the `.0` of a whole number or a time of midnight."""
    text = f"({term})::VARCHAR"
    if term.is_number:
        return rf"regexp_replace({text}, '\.0$', '')"
    return f"replace({text}, ' 00:00:00', '')" if term.type and term.type.is_time else text


def _top_reasons(count: Term, *pairs: Term) -> str:
    codes, shortfalls = pairs[::2], pairs[1::2]
    entries = ", ".join(
        f"{{'gain': -round({shortfall}, 9), 'place': {index}, 'code': {code}}}"
        for index, (code, shortfall) in enumerate(zip(codes, shortfalls, strict=True))
    )
    largest = f"[entry.code FOR entry IN list_sort([{entries}]) IF entry.gain < 0]"
    top = f"{largest}[:TRY_CAST(greatest({count}, 0) AS INTEGER)]"
    return sql.case([(_all_known(count, *shortfalls), f"nullif(array_to_string({top}, ', '), '')")])


OPERATORS: dict[str, Function] = {
    **{operator: _comparison(operator) for operator in ("=", "!=", "<", "<=", ">", ">=")},
    "and": Function((BOOLEAN,) * 2, BOOLEAN, _joined(" AND "), more=(BOOLEAN,)),
    "or": Function((BOOLEAN,) * 2, BOOLEAN, _joined(" OR "), more=(BOOLEAN,)),
    "not": _plain("(NOT {0})", BOOLEAN, BOOLEAN),
    "negate": _plain("(- {0})", NUMBER, NUMBER, rounding="sign"),
    "is null": _plain("({0} IS NULL)", "any", BOOLEAN),
    "in": Function(("same",) * 2, BOOLEAN, _is_in, more=("same",), repeats_operands=True),
    "between": Function(("sortable",) * 3, BOOLEAN, _between, repeats_operands=True),
    # The `else` value comes first, then each condition with its value.
    "case": Function(
        ("same",), "same", _case, more=(BOOLEAN, "same"), repeats_operands=True, rounding="choice"
    ),
}

FUNCTIONS: dict[str, Function] = {
    "abs": _plain("abs({0})", NUMBER, NUMBER, rounding="sign"),
    "least": _extreme("least"),
    "greatest": _extreme("greatest"),
    "round": Function(
        (NUMBER, NUMBER),
        NUMBER,
        _round,
        optional=1,
        repeats_operands=True,
        may_overflow=True,
        rounding="step",
    ),
    "floor": _nudged("floor({0} + least({1}, 1e-3))"),
    "ceil": _nudged("ceil({0} - least({1}, 1e-3))"),
    "mod": _maths("({0} % {1})", arity=2, rounding="remainder"),
    "ln": _maths("ln({0})"),
    "log10": _maths("log10({0})"),
    "exp": _maths("exp({0})"),
    "sqrt": _maths("sqrt({0})"),
    "pow": _maths("pow({0}, {1})", arity=2),
    "sigmoid": _plain("(1e0 / (1e0 + exp(- {0})))", NUMBER, NUMBER),
    "coalesce": Function(
        ("same",) * 2,
        "same",
        lambda *terms: f"coalesce{_joined(', ')(*terms)}",
        more=("same",),
        rounding="choice",
    ),
    "band": Function((NUMBER,) * 2, NUMBER, _band, more=(NUMBER,), repeats_operands=True),
    "top_reasons": Function(
        (NUMBER, TEXT, NUMBER),
        TEXT,
        _top_reasons,
        more=(TEXT, NUMBER),
        repeats_operands=True,
        rounding="digits",
    ),
    "lower": _plain("lower({0})", TEXT, TEXT),
    "upper": _plain("upper({0})", TEXT, TEXT),
    "trim": _plain("trim({0})", TEXT, TEXT),
    "length": _plain("length({0})::DOUBLE", TEXT, NUMBER),
    "has": Function((LIST, "any"), BOOLEAN, lists.has, repeats_operands=True),
    "substring": Function((TEXT, NUMBER, NUMBER), TEXT, _substring, optional=1, rounding="digits"),
    "replace": _plain("replace({0}, {1}, {2})", TEXT, TEXT, TEXT, TEXT),
    "concat": Function(
        ("any",),
        TEXT,
        lambda *terms: _joined(" || ")(*map(as_text, terms)),
        more=("any",),
        rounding="digits",
        reads_times="calendar",
    ),
    "char": _plain("try(chr({0}::INTEGER))", NUMBER, TEXT, rounding="digits"),
    "contains": _plain("contains({0}, {1})", TEXT, TEXT, BOOLEAN),
    "starts_with": _plain("starts_with({0}, {1})", TEXT, TEXT, BOOLEAN),
    "ends_with": _plain("ends_with({0}, {1})", TEXT, TEXT, BOOLEAN),
    "regexp_matches": _plain("try(regexp_matches({0}, {1}))", TEXT, TEXT, BOOLEAN),
    "similarity": _plain("jaro_winkler_similarity({0}, {1})", TEXT, TEXT, NUMBER),
    "date": _clock("date_trunc('day', {0})::TIMESTAMP", TIMESTAMP),
    "year": _clock("year({0})::DOUBLE"),
    "month": _clock("month({0})::DOUBLE"),
    "day": _clock("day({0})::DOUBLE"),
    "weekday": _clock("isodow({0})::DOUBLE"),
    "hour": _clock("hour({0})::DOUBLE"),
    "days": _plain("try(to_seconds({0} * 864e2))", NUMBER, DURATION, rounding="digits"),
    **{f"{unit}s_between": _whole_units(unit) for unit in ("day", "month", "year")},
}


CELL_LENGTH = Function(("any",), NUMBER, lists.count, repeats_operands=True)


def definition(name: str) -> Function:
    """The operator or function of that name, which must exist."""
    return OPERATORS.get(name) or FUNCTIONS[name]


# What `+` and `-` accept: left, operator, right, result.
SUMS: tuple[tuple[ValueType, str, ValueType, ValueType], ...] = (
    (NUMBER, "+-", NUMBER, NUMBER),
    (TIMESTAMP, "-", TIMESTAMP, DURATION),
    (TIMESTAMP, "+-", DURATION, TIMESTAMP),
    (DURATION, "+", TIMESTAMP, TIMESTAMP),
    (DURATION, "+-", DURATION, DURATION),
    (TIMESTAMP, "+-", MONTHS, TIMESTAMP),
    (MONTHS, "+", TIMESTAMP, TIMESTAMP),
    (MONTHS, "+-", MONTHS, MONTHS),
)
