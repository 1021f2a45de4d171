"""Compiles expressions into the layers of a query, keeping what is unknown null."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import timedelta

from threeway_core import sql, subjects
from threeway_core.dialect import Dialect
from threeway_core.expressions import (
    Apply,
    Arithmetic,
    Arrived,
    Column,
    Constant,
    Context,
    Leaf,
    Let,
    Node,
    Reader,
    Value,
)
from threeway_core.functions import SUMS, definition
from threeway_core.query import Query
from threeway_core.subjects import NO_DOUBTS, Doubts
from threeway_core.terms import Term, is_about_zero
from threeway_core.values import BOOLEAN, DURATION, NUMBER, TEXT, TIMESTAMP, ValueType, utc

_LONGEST_INLINE_SUM = 100
_AS_OF = Term(subjects.AS_OF, TIMESTAMP, cheap=True)
_WAITED = Term(
    f"({subjects.AS_OF} - coalesce({subjects.DEFERRED_SINCE}, {subjects.AS_OF}))",
    DURATION,
    cheap=True,
)
CONSTANT_TYPES = {bool: BOOLEAN, float: NUMBER, str: TEXT, timedelta: DURATION}


class Scope:
    def __init__(
        self,
        lets: Mapping[str, Node],
        types: Mapping[Column, ValueType],
        doubts: Doubts = NO_DOUBTS,
        dialect: Dialect | None = None,
    ) -> None:
        self.query = Query()
        self.reader = Reader(lets)
        self.doubts = doubts
        self.dialect = dialect or Dialect()
        self._lets = lets
        self._let_order = {name: place for place, name in enumerate(lets)}
        self.types = types
        self._terms: dict[tuple[Node, ValueType | None], Term] = {}
        self._known: dict[Node, Term] = {
            Context(name="as_of"): _AS_OF,
            Context(name="waited"): _WAITED,
        }

    def provide(self, leaf: Leaf, term: Term) -> None:
        """Give a value to a stage's score or to a name of the context."""
        self._known[leaf] = term

    def term(self, expr: Node, hint: str = "value", like: ValueType | None = None) -> Term:
        """A term for `expr` that is cheap to repeat. Text takes the type `like`, if it can."""
        if (expr, like) not in self._terms:
            self._terms[expr, like] = self._term(expr, hint, like)
        return self._terms[expr, like]

    def _term(self, expr: Node, hint: str, like: ValueType | None) -> Term:
        term = _converted(self._finite(self._compile(expr)), like)
        if (doubt := self.doubt(expr)) != "false":
            # Not even `coalesce` or `is null` may take such a value for an empty cell.
            known = sql.case([(f"NOT {doubt}", term.sql)])
            term = replace(term, sql=known, cheap=False, constant=None)
        return self._cheap(term, hint)

    def used_lets(self) -> dict[str, str]:
        """The SQL for each `let` that has been compiled."""
        return {let.name: term.sql for let, term in self._known.items() if isinstance(let, Let)}

    def condition(self, expr: Node | None, hint: str) -> str:
        return "true" if expr is None else self.term(expr, hint, BOOLEAN).sql

    def text(self, expr: Node | None) -> str:
        return "NULL::VARCHAR" if expr is None else self.term(expr, "because", TEXT).sql

    def numbers(self, title: str, columns: dict[str, str], join: str = "") -> list[Term]:
        """Add a step of computed numbers, which must be finite or null."""
        names = self.query.step(title, columns, join)
        return [Term(name, NUMBER, self.query.depth, cheap=True) for name in names]

    def doubt(self, expr: Node) -> str:
        """The condition that `expr` reads a value that was never stored or could not be read."""
        if self.doubts == NO_DOUBTS:
            return "false"
        flags = [sql.identifier(subjects.unseen(leaf)) for leaf in self.unseen_in(expr)]
        if self.doubts.invalid:
            flags += [
                f"({subjects.INVALID} IS NOT NULL AND {self._compile(column)} IS NULL)"
                for column in self.reader.columns(expr)
            ]
        return sql.any_of(flags)

    def unseen_in(self, expr: Node) -> list[Column | Arrived]:
        """What `expr` reads that the ledger has not stored for every item."""
        read = (leaf for leaf in self.reader.leaves(expr) if isinstance(leaf, Column | Arrived))
        return [leaf for leaf in read if leaf in self.doubts.unseen]

    def absent_in(self, expr: Node) -> list[Column | Arrived]:
        """What `expr` reads of evidence that has not been found."""
        return [
            leaf
            for leaf in (self.reader.leaves(expr) if self.doubts.absent else ())
            if isinstance(leaf, Column | Arrived)
            and (leaf.source if isinstance(leaf, Column) else leaf.evidence) in self.doubts.absent
        ]

    def _compile(self, expr: Node) -> Term:
        match expr:
            case Constant(value=value):
                return constant(value)
            case Column():
                kind = self.types[expr]
                value = sql.identifier(subjects.value_of(expr))
                value += "::TIMESTAMP" if kind.name == "date" else ""
                return Term(value, TIMESTAMP if kind.is_time else kind, computed=False, cheap=True)
            case Arrived(evidence=evidence):
                return Term(sql.identifier(subjects.arrived(evidence)), BOOLEAN, cheap=True)
            case Apply():
                return self._apply(expr)
            case Arithmetic():
                return self._arithmetic(expr)
            case Let() if expr not in self._known:
                self._define(expr)
        return self._known[expr]

    def _define(self, wanted: Let) -> None:
        """Compile the lets that one depends on first, so that no chain of them recurses."""
        needed, pending = {wanted}, [wanted]
        while pending:
            used = {
                let for let in lets_in(self._lets[pending.pop().name]) if let not in self._known
            }
            pending += used - needed
            needed |= used
        for let in sorted(needed, key=lambda let: self._let_order[let.name]):
            self._known[let] = self._cheap(
                self._finite(self._compile(self._lets[let.name])), let.name
            )

    def _apply(self, call: Apply) -> Term:
        function = definition(call.function)
        terms = [self._finite(self._compile(operand)) for operand in call.operands]
        if call.function == "is null" and self.absent_in(call):
            is_known = sql.case([(f"{terms[0]} IS NOT NULL", "false")])
            return Term(is_known, BOOLEAN, terms[0].layer)
        slots = function.slots(len(terms)) or ()
        pairs = list(zip(terms, slots, strict=True))
        shared = _shared_type([term for term, slot in pairs if slot in ("same", "sortable")])
        wanted = {"same": shared, "sortable": shared, "any": None}
        terms = [
            _converted(t, wanted[slot] if isinstance(slot, str) else slot) for t, slot in pairs
        ]
        if call.function == "coalesce" and self.absent_in(call):
            # Nobody knows that a cell of evidence which was never found is empty.
            first = next(n for n, operand in enumerate(call.operands) if self.absent_in(operand))
            terms = terms[: first + 1]
        if function.repeats_operands:
            terms = [self._cheap(term) for term in terms]
        return Term(
            function.render(*terms),
            shared if isinstance(function.returns, str) else function.returns,
            layer=max(term.layer for term in terms),
            finite=not function.may_overflow,
        )

    def _arithmetic(self, chain: Arithmetic) -> Term:
        total, *rest = map(self._compile, chain.operands)
        for count, (operator, term) in enumerate(zip(chain.operators, rest, strict=True), 1):
            # NaN and the infinities spread by themselves, except out of a divisor.
            total = _combined(total, operator, self._divisor(term) if operator == "/" else term)
            if count % _LONGEST_INLINE_SUM == 0:
                total = self._cheap(total)
        return replace(total, sql=total.sql if total.cheap else f"({total})")

    def _divisor(self, term: Term) -> Term:
        if not term.is_sum:
            return self._finite(term)
        # On paper 0.3 - 0.1 - 0.2 is zero, and dividing by it must not give a huge number.
        term = self._cheap(self._finite(term))
        return replace(term, sql=sql.case([(f"NOT {is_about_zero(term)}", term.sql)]), cheap=False)

    def _finite(self, term: Term) -> Term:
        if term.finite:
            return term
        term = self._cheap(term)
        guarded = sql.case([(f"isfinite({term})", term.sql)])
        return replace(term, sql=guarded, cheap=False, finite=True)

    def _cheap(self, term: Term, hint: str = "value") -> Term:
        if term.cheap:
            return term
        name, layer = self.query.name(hint, term.sql, after=term.layer)
        return replace(term, sql=name, layer=layer, cheap=True)


def constant(value: Value) -> Term:
    kind = CONSTANT_TYPES.get(type(value))
    return Term(sql.literal(value), kind, computed=False, cheap=True, constant=value)


def lets_in(expr: Node) -> Iterator[Let]:
    if isinstance(expr, Let):
        yield expr
    elif isinstance(expr, Apply | Arithmetic):
        for operand in expr.operands:
            yield from lets_in(operand)


def _shared_type(terms: list[Term]) -> ValueType | None:
    types = [term.type for term in terms if term.type]
    return next((kind for kind in types if kind != TEXT), types[0] if types else None)


def _converted(term: Term, wanted: ValueType | None) -> Term:
    """Give a type to a bare `null`, and read text as the time or level that it stands beside."""
    if wanted is None or term.type not in (None, TEXT) or term.type == wanted:
        return term
    if term.type is None:
        return replace(term, sql=f"NULL::{wanted.sql}", type=wanted)
    if not wanted.is_time:
        return replace(term, type=wanted)
    if isinstance(term.constant, str):
        return replace(term, sql=sql.literal(utc(term.constant)), type=TIMESTAMP)
    return replace(term, sql=f"TRY_CAST({term} AS TIMESTAMPTZ)::TIMESTAMP", type=TIMESTAMP)


def _combined(left: Term, operator: str, right: Term) -> Term:
    if operator in "+-" and None in (left.type, right.type):
        return constant(None)  # whether the other side is a number, a time or a duration
    layer = max(left.layer, right.layer)
    left, right = (_converted(t, TIMESTAMP) if t.type == TEXT else t for t in (left, right))
    if all(term.type in (None, NUMBER) for term in (left, right)):
        value = f"{_converted(left, NUMBER)} {operator} {_converted(right, NUMBER)}"
        return Term(value, NUMBER, layer, finite=False, is_sum=operator in "+-")
    for first, operators, second, result in SUMS:
        if operator in operators and (left.type, right.type) == (first, second):
            return Term(f"try({left} {operator} {right})", result, layer)
    raise AssertionError(f"unchecked types: {left.type} {operator} {right.type}")
