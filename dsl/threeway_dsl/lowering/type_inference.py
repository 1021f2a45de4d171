"""Works out each column's type from its uses in the spec, never from data."""

import re
from dataclasses import dataclass

from threeway_core.errors import suggestion
from threeway_core.expression_sql.functions import SUMS
from threeway_core.values import MONTHS, NUMBER, TEXT, TIMESTAMP, ValueType, utc
from threeway_dsl.diagnostics import Findings, SourceError, Span
from threeway_dsl.formatting.unparse import unparse_value

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ].+)?")
_MOST_ROUNDS = 20
_MONTHS_HINT = (
    "months differ in length, so write `months_between(start, end) >= 6`,"
    " or add them to a time: `start + 6 months <= end`"
)
_DESCRIPTIONS = {
    "number": "a number",
    "text": "text",
    "boolean": "true or false",
    "duration": "a duration",
    "months": "calendar months",
    "ordered": "an ordered value",
    "list": "a list",
}


@dataclass(eq=False)
class TypeVariable:
    """The type of a set of expressions that must all have the same one."""

    known: ValueType | None = None
    known_at: Span | None = None
    column: str | None = None  # one of the columns that have this type, for messages
    is_sorted: bool = False
    # Text in quotes may also stand for a date or a level, so it settles nothing by itself.
    text_at: Span | None = None
    only_dates: bool = True  # every such text is spelt like a date
    merged_into: "TypeVariable | None" = None

    @property
    def root(self) -> "TypeVariable":
        """The variable that stands for all those unified with this one."""
        root = self
        while root.merged_into:
            root = root.merged_into
        if root is not self:
            self.merged_into = root
        return root

    @property
    def has_clue(self) -> bool:
        """Whether any use so far says something of the type."""
        return bool(self.root.known or self.root.text_at)

    @property
    def settled(self) -> ValueType:
        """The type that is known, or else the default for the uses so far."""
        root = self.root
        if root.known:
            return root.known
        if root.text_at:
            return TIMESTAMP if root.only_dates and root.is_sorted else TEXT
        return NUMBER if root.is_sorted else TEXT

    def may_be(self, wanted: ValueType) -> bool:
        """Whether the uses so far allow the type `wanted`."""
        root = self.root
        if root.known:
            known = root.known  # comparing two models is slow, and mostly they are one object
            return known is wanted or (known.is_time and wanted.is_time) or known == wanted
        if wanted == MONTHS:
            return not (root.text_at or root.column)  # no cell holds them
        return not root.text_at or wanted.is_time or wanted.name in ("text", "ordered")

    def describe(self) -> str:
        """The settled type, in the words of a message."""
        return describe(self.settled)


def describe(kind: ValueType) -> str:
    """A type in the words of a message, such as "a number"."""
    return _DESCRIPTIONS.get(kind.name, "a date or time")


def typed(known: ValueType, at: Span) -> TypeVariable:
    """A variable whose type is known from the use at `at`."""
    return TypeVariable(TIMESTAMP if known.is_time else known, at)


def unify(first: TypeVariable, second: TypeVariable, at: Span) -> None:
    """Make `second`, which stands at `at`, have the type of `first`."""
    first, second = first.root, second.root
    if first is second:
        return
    if (second.known and not first.may_be(second.known)) or (
        first.known and not second.may_be(first.known)
    ):
        raise _conflict(first, second, at)
    second.merged_into = first
    first.known, first.known_at = first.known or second.known, first.known_at or second.known_at
    first.column = first.column or second.column
    first.is_sorted |= second.is_sorted
    first.text_at = first.text_at or second.text_at
    first.only_dates &= second.only_dates


def expect(variable: TypeVariable, wanted: ValueType, at: Span) -> None:
    """Make `variable` have the type `wanted`. Raises if another use disagrees."""
    if not (variable.settled.levels and wanted == TEXT):  # a level is text too
        unify(typed(wanted, at), variable, at)


def _conflict(wanted: TypeVariable, found: TypeVariable, at: Span) -> SourceError:
    if MONTHS in (wanted.known, found.known):
        message = f"expected {wanted.describe()}, but this is {found.describe()}"
        if not (wanted.has_clue and found.has_clue):
            message = "a column cannot hold calendar months"
        return SourceError(at, message, _MONTHS_HINT)
    hint = None
    if {wanted.settled.name, found.settled.name} == {"number", "duration"}:
        hint = "give the number a unit, as in `30 days`"
    for column, other in ((found, wanted), (wanted, found)):
        clue = column.known_at or column.text_at
        if column.column and clue and clue != at:
            message = (
                f"`{column.column}` is used as {other.describe()} here,"
                f" but as {column.describe()} on {clue.seen_from(at)}"
            )
            return SourceError(at, message, hint or "a column has one type in the whole spec")
    return SourceError(at, f"expected {wanted.describe()}, but this is {found.describe()}", hint)


@dataclass(frozen=True)
class _Sum:
    """An addition or a subtraction, which may be of numbers, times or durations."""

    operator: str
    sides: tuple[TypeVariable, TypeVariable, TypeVariable]  # left, right, result
    at: Span

    def settle(self, guess: bool = False) -> bool:
        """Give the sides their types if only one reading fits or, on a `guess`, the first."""
        has_months = any(side.root.known == MONTHS for side in self.sides)
        readings = [
            (left, right, result)
            for left, operators, right, result in SUMS
            if self.operator in operators
            and has_months == (MONTHS in (left, right))
            and all(map(TypeVariable.may_be, self.sides, (left, right, result)))
        ]
        if not readings:
            left, right, result = (s.describe() if s.has_clue else "a value" for s in self.sides)
            verb = f"give {result}" if self.sides[2].has_clue else "make sense"
            message = f"{left} {self.operator} {right} does not {verb}"
            if self.sides[2].root.known == MONTHS and self.operator == "-":
                message = "this difference cannot be taken for calendar months"
            hint = "join text with `concat`; move a date by a duration, such as `30 days`"
            raise SourceError(self.at, message, _MONTHS_HINT if has_months else hint)
        if len(readings) > 1 and not guess:
            return False
        for side, wanted in zip(self.sides, readings[0], strict=True):
            expect(side, wanted, self.at)
        return True


class Inference:
    """The part of typing that must wait for the whole spec."""

    def __init__(self) -> None:
        self._sums: list[_Sum] = []
        self._texts: list[tuple[TypeVariable, str, Span]] = []
        self._choices: list[tuple[TypeVariable, tuple[ValueType, ...], Span]] = []

    def one_of(self, variable: TypeVariable, allowed: tuple[ValueType, ...], at: Span) -> None:
        """Give it the first of these types, unless another use gives it one of the others."""
        self._choices.append((variable, allowed, at))

    def text(self, text: str, at: Span) -> TypeVariable:
        """The type of a text in quotes, which `finish` checks the text against."""
        variable = TypeVariable(text_at=at, only_dates=bool(_ISO_DATE.fullmatch(text)))
        self._texts.append((variable, text, at))
        return variable

    def sum(self, left: TypeVariable, operator: str, right: TypeVariable, at: Span) -> TypeVariable:
        """The type of a sum or a difference, which may stay open until `finish`."""
        result = TypeVariable()
        pending = _Sum(operator, (left, right, result), at)
        if not pending.settle():
            self._sums.append(pending)
        return result

    def finish(self, findings: Findings) -> None:
        """Settle the open sums, and check each text against the type that it came to have."""
        # Sums that involve time go first, so that the rest can safely be taken for numbers.
        for _ in range(_MOST_ROUNDS):
            waiting = len(self._sums)
            self._settle(findings, guess=False)
            if len(self._sums) == waiting:
                self._settle(findings, guess=True)
            if len(self._sums) == waiting:
                break
        for pending in self._sums:
            with findings.collecting():
                pending.settle(guess=True)
        for variable, allowed, at in self._choices:
            with findings.collecting():
                is_other = variable.settled in allowed[1:] and variable.root.known
                expect(variable, variable.settled if is_other else allowed[0], at)
        self._choices.clear()
        for variable, text, at in self._texts:
            with findings.collecting():
                check_text(text, variable.settled, at)
                _refuse_order_by_letters(variable.root, text, at)

    def _settle(self, findings: Findings, guess: bool) -> None:
        pending, self._sums = self._sums, []
        for one in pending:
            with findings.collecting():
                if not one.settle(guess and any(side.has_clue for side in one.sides)):
                    self._sums.append(one)
        self._sums.reverse()  # a clue travels along a long sum in either direction


def _refuse_order_by_letters(variable: TypeVariable, text: str, at: Span) -> None:
    """As text, 100000 is less than "5000", and 2025-02-01 is later than "01/02/2026"."""
    column = variable.column
    if column and variable.is_sorted and not variable.known and not _ISO_DATE.fullmatch(text):
        message = f"{unparse_value(text)} is text, so `{column}` would be ordered by its letters"
        hint = (
            'write a number without quotes, or a date as "2026-03-31"; or declare'
            f' `column {column}: ordered("low", "high")` or `column {column}: text`'
        )
        raise SourceError(at, message, hint)


def check_text(text: str, meant: ValueType, at: Span) -> None:
    """Raise if a text stands for a level or a date, but is not one."""
    if meant.levels and text not in meant.levels:
        levels = ", ".join(map(unparse_value, meant.levels))
        message = f"{unparse_value(text)} is not one of the levels {levels}"
        raise SourceError(at, message, suggestion(text, meant.levels))
    if meant.is_time:
        try:
            utc(text)
        except (ValueError, OverflowError):
            hint = 'write it as "2026-03-31" or "2026-03-31 14:00"'
            raise SourceError(at, f"{unparse_value(text)} is not a date", hint) from None
