"""Applies operators and functions to compiled terms, in the way that the dialect means them."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from threeway_core import sql
from threeway_core.expression_sql import rounding_errors
from threeway_core.expression_sql.functions import SUMS, Function
from threeway_core.expression_sql.terms import Term, is_about_zero
from threeway_core.model.dialect import Dialect
from threeway_core.model.expressions import Value
from threeway_core.sql import zones
from threeway_core.sql.pipeline import Query
from threeway_core.values import (
    BOOLEAN,
    DURATION,
    MONTHS,
    NUMBER,
    TEXT,
    TIMESTAMP,
    Months,
    ValueType,
    utc,
)

CONSTANT_TYPES = {bool: BOOLEAN, float: NUMBER, str: TEXT, timedelta: DURATION, Months: MONTHS}
_LONGEST_INLINE_SUM = 100  # terms
_LONGEST_INLINE_NOISE = 500  # characters


def constant(value: Value) -> Term:
    """The term of a literal."""
    kind = CONSTANT_TYPES.get(type(value))
    return Term(sql.literal(value), kind, computed=False, cheap=True, constant=value)


class Operations:
    """A builder of terms out of terms. What it must write twice, it names in the query."""

    def __init__(self, query: Query, dialect: Dialect) -> None:
        self._query, self._zone = query, dialect.timezone
        self._tracks_noise = dialect.language >= 2

    def cheap(self, term: Term, hint: str = "value") -> Term:
        """The term, named as a column of the query unless it is short enough to repeat."""
        if term.noise and not term.noise.cheap:
            named = self.cheap(replace(term.noise, layer=term.layer), "noise")
            return self.cheap(replace(term, noise=named, cheap=False), hint)
        if term.cheap:
            return term
        name, layer = self._query.name(hint, term.sql, after=term.layer)
        return replace(term, sql=name, layer=layer, cheap=True)

    def finite(self, term: Term) -> Term:
        """The term, with null for NaN and the infinities."""
        if term.finite:
            return term
        term = self.cheap(term)
        guarded = sql.case([(f"isfinite({term})", term.sql)])
        return replace(term, sql=guarded, cheap=False, finite=True)

    def converted(self, term: Term, wanted: ValueType | None) -> Term:
        """Give a type to a bare `null`, and read text as the time or level that it is beside."""
        if wanted is None or term.type not in (None, TEXT) or term.type == wanted:
            return term
        if term.type is None:
            return replace(term, sql=f"NULL::{wanted.sql}", type=wanted)
        if not wanted.is_time:
            return replace(term, type=wanted)
        if isinstance(term.constant, str):
            time = replace(term, sql=sql.literal(utc(term.constant)), type=TIMESTAMP)
            return time if datetime.fromisoformat(term.constant).tzinfo else self.from_local(time)
        text = self.cheap(term)
        return self.cheap(Term(zones.from_text(text.sql, self._zone), TIMESTAMP, text.layer))

    def from_local(self, reading: Term) -> Term:
        """The time at which the zone's clocks show `reading`."""
        if self._zone == "UTC":
            return reading
        reading = self.cheap(reading)
        return self.cheap(replace(reading, sql=zones.to_utc(reading.sql, self._zone), cheap=False))

    def shown(self, term: Term) -> str:
        """SQL that shows a cheap term: a time in the spec's zone, a number as it is on paper."""
        if term.type == TIMESTAMP:
            return zones.on_calendar(term.sql, self._zone)
        if term.type == MONTHS:
            return f"({term})::VARCHAR"
        return rounding_errors.shortest(term) if self._may_be_off(term) else term.sql

    def apply(self, function: Function, terms: Sequence[Term], count: int | None = None) -> Term:
        """The term of a call. All of `terms` settle its type; the first `count` are operands."""
        pairs = list(zip(terms, function.slots(len(terms)) or (), strict=True))
        shared = _shared_type([term for term, slot in pairs if slot in ("same", "sortable")])
        wanted = {"same": shared, "sortable": shared, "any": None}
        terms = [
            self._operand(function, self.converted(t, wanted[s] if isinstance(s, str) else s))
            for t, s in pairs[:count]
        ]
        chooses_noise = function.rounding == "choice" and any(term.noise for term in terms)
        if function.repeats_operands or chooses_noise:
            terms = [self.cheap(term) for term in terms]
        result = Term(
            function.render(*terms),
            shared if isinstance(function.returns, str) else function.returns,
            layer=max(term.layer for term in terms),
            finite=not function.may_overflow,
        )
        if function.reads_times and result.type == TIMESTAMP:
            return self.from_local(result)
        is_tracked = result.is_number and self._tracks_noise
        return self._with_noise(function, terms, result) if is_tracked else result

    def arithmetic(self, terms: Sequence[Term], operators: Sequence[str]) -> Term:
        """A chain of `+` and `-`, or of `*` and `/`."""
        total, *rest = terms
        summed = [total]
        for count, (operator, term) in enumerate(zip(operators, rest, strict=True), 1):
            # NaN and the infinities spread by themselves, except out of a divisor.
            total = self._combined(
                total, operator, self._divisor(term) if operator == "/" else term
            )
            summed.append(term)
            is_long = count % _LONGEST_INLINE_SUM == 0
            if total.is_sum and self._tracks_noise and (is_long or count == len(rest)):
                total = replace(total, noise=rounding_errors.of_sum(summed))
            # Noise repeats its operands, so unnamed it would grow with the square of their number.
            if is_long or (total.noise and len(total.noise.sql) > _LONGEST_INLINE_NOISE):
                total = self.cheap(total)
                summed = [total]
        return replace(total, sql=total.sql if total.cheap else f"({total})")

    def _operand(self, function: Function, term: Term) -> Term:
        if function.reads_times and term.type == TIMESTAMP and self._zone != "UTC":
            term = self.cheap(term)
            read = zones.to_local if function.reads_times == "clock" else zones.on_calendar
            return replace(term, sql=read(term.sql, self._zone), cheap=False)
        if function.rounding == "step" and not self._tracks_noise:
            return replace(term, computed=True)  # the first language nudged values as read too
        if self._may_be_off(term) and function.rounding in ("curve", "remainder"):
            return rounding_errors.snapped(self.cheap(term))
        if self._may_be_off(term) and function.rounding == "digits":
            return rounding_errors.sure_digits(self.cheap(term))
        return term

    def _may_be_off(self, term: Term) -> bool:
        return self._tracks_noise and term.is_number and term.computed

    def _with_noise(self, function: Function, terms: Sequence[Term], result: Term) -> Term:
        numbers = [term for term in terms if term.is_number]
        computed = any(term.computed for term in numbers)
        match function.rounding:
            case "sign":
                [term] = numbers
                return replace(result, computed=computed, is_sum=term.is_sum, noise=term.noise)
            case "choice":
                chosen = rounding_errors.of_choice(result.sql, numbers)
                return replace(result, computed=computed, noise=chosen)
            case "curve":
                return replace(result, noise=rounding_errors.of_curve(function.render, terms))
            case "remainder":
                value, divisor = map(self.cheap, terms)
                layer = max(value.layer, divisor.layer)
                return replace(rounding_errors.remainder(value, divisor), layer=layer, finite=False)
        return result

    def _divisor(self, term: Term) -> Term:
        if not (term.is_sum or term.noise):
            return self.finite(term)
        # On paper 0.3 - 0.1 - 0.2 is zero, and dividing by it must not give a huge number.
        term = self.cheap(self.finite(term))
        return replace(term, sql=sql.case([(f"NOT {is_about_zero(term)}", term.sql)]), cheap=False)

    def _combined(self, left: Term, operator: str, right: Term) -> Term:
        if operator in "+-" and None in (left.type, right.type):
            return constant(None)  # whether the other side is a number, a time or a duration
        if all(term.type in (None, NUMBER) for term in (left, right)):
            left, right = self.converted(left, NUMBER), self.converted(right, NUMBER)
            return Term(
                f"{left} {operator} {right}",
                NUMBER,
                max(left.layer, right.layer),
                finite=False,
                is_sum=operator in "+-",
                noise=None
                if operator in "+-"
                else rounding_errors.of_product(left, operator, right),
            )
        left, right = (self.converted(t, TIMESTAMP) if t.type == TEXT else t for t in (left, right))
        for first, operators, second, result in SUMS:
            if operator in operators and (left.type, right.type) == (first, second):
                return self._time_sum(left, operator, right, result)
        raise AssertionError(f"unchecked types: {left.type} {operator} {right.type}")

    def _time_sum(self, left: Term, operator: str, right: Term, result: ValueType) -> Term:
        value = f"{left} {operator} {right}"
        if self._zone != "UTC" and TIMESTAMP in (left.type, right.type):
            left, right = self.cheap(left), self.cheap(right)
            if result == DURATION:
                value = zones.elapsed(left.sql, right.sql, self._zone)
            else:
                time, duration = (left, right) if left.type == TIMESTAMP else (right, left)
                move = zones.moved_by_months if duration.type == MONTHS else zones.moved
                value = move(time.sql, operator, duration.sql, self._zone)
        return Term(f"try({value})", result, max(left.layer, right.layer))


def _shared_type(terms: list[Term]) -> ValueType | None:
    types = [term.type for term in terms if term.type]
    return next((kind for kind in types if kind != TEXT), types[0] if types else None)
