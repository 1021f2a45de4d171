"""Compiles expressions into the layers of a query, keeping what is unknown null."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from datetime import timedelta

from threeway_core import sql
from threeway_core.expression_sql import long_case, rule_index
from threeway_core.expression_sql.axes import Axes
from threeway_core.expression_sql.functions import CELL_LENGTH, definition
from threeway_core.expression_sql.operations import Operations, constant
from threeway_core.expression_sql.terms import Term
from threeway_core.model import subjects
from threeway_core.model.dialect import Dialect
from threeway_core.model.expressions import (
    Apply,
    Arithmetic,
    Arrived,
    CellLength,
    Column,
    Constant,
    Context,
    DependencyAnalyzer,
    Leaf,
    Let,
    Node,
)
from threeway_core.model.subjects import NO_NULL_CAUSES, NullCauses
from threeway_core.sql.pipeline import Query
from threeway_core.values import BOOLEAN, NUMBER, TEXT, TIMESTAMP, Months, ValueType

_AS_OF = Term(subjects.AS_OF, TIMESTAMP, cheap=True)
_WAIT_STARTED = replace(_AS_OF, sql=f"coalesce({subjects.DEFERRED_SINCE}, {subjects.AS_OF})")


class ExpressionCompiler:
    """A compiler of expressions into one query. It knows what each name stands for."""

    def __init__(
        self,
        lets: Mapping[str, Node],
        types: Mapping[Column, ValueType],
        null_causes: NullCauses = NO_NULL_CAUSES,
        dialect: Dialect | None = None,
    ) -> None:
        self.query = Query()
        self.reader = DependencyAnalyzer(lets)
        self.null_causes = null_causes
        self.dialect = dialect or Dialect()
        self.types = types
        self._build = Operations(self.query, self.dialect)
        self._lets = lets
        self._let_order = {name: index for index, name in enumerate(lets)}
        self._terms: dict[tuple[Node, ValueType | None], Term] = {}
        self._arms: dict[tuple[Node, ...], Term | None] = {}
        self._known: dict[Node, Term] = {Context(name="as_of"): _AS_OF}

    def provide(self, leaf: Leaf, term: Term) -> None:
        """Give a value to a stage's score or to a name of the context."""
        self._known[leaf] = term

    def term(self, expr: Node, hint: str = "value", like: ValueType | None = None) -> Term:
        """A term for `expr` that is cheap to repeat. Text takes the type `like`, if it can."""
        key = expr if self.dialect.language >= 2 else _truths_as_numbers(expr), like
        if key not in self._terms:
            self._terms[key] = self._term(expr, hint, like)
        return self._terms[key]

    def _term(self, expr: Node, hint: str, like: ValueType | None) -> Term:
        term = self._build.converted(self._value(expr), like)
        if (unavailable := self.reads_unavailable(expr)) != "false":
            # Not even `coalesce` or `is null` may take such a value for an empty cell.
            known = sql.case([(f"NOT {unavailable}", term.sql)])
            term = replace(term, sql=known, cheap=False, constant=None)
        return self._build.cheap(term, hint)

    def shown(self, expr: Node) -> str:
        """The SQL for a value that people read. Dates and times are those of the spec's zone."""
        is_date = isinstance(expr, Column) and self.types[expr].name == "date"
        value = self._build.shown(self.term(expr))
        return f"({value})::DATE" if is_date else value

    def as_shown(self, value: str, kind: ValueType) -> Term:
        """The term for SQL that reads only `subjects`, and gives a value as `shown` does."""
        if kind.is_time:
            return self._build.from_local(Term(f"({value})::TIMESTAMP", TIMESTAMP, computed=False))
        return Term(value, kind, computed=False)

    def used_lets(self) -> dict[str, str]:
        """The SQL that shows each `let` that has been compiled."""
        lets = ((let, term) for let, term in self._known.items() if isinstance(let, Let))
        return {let.name: self._build.shown(term) for let, term in lets}

    def deadline(self, after: timedelta | Months, since: Node | None) -> str:
        """SQL for the time `after` past `since`, or past when the item was deferred."""
        start = self.term(since, "start", TIMESTAMP) if since else _WAIT_STARTED
        return self._build.arithmetic([start, constant(after)], "+").sql

    def condition(self, expr: Node | None, hint: str) -> str:
        """SQL for a boolean expression; `true` where there is none."""
        return "true" if expr is None else self.term(expr, hint, BOOLEAN).sql

    def text(self, expr: Node | None) -> str:
        """SQL for the text of a `because`; null where there is none."""
        return "NULL::VARCHAR" if expr is None else self.term(expr, "because", TEXT).sql

    def numbers(self, title: str, columns: dict[str, str], join: str = "") -> list[Term]:
        """Add a step of computed numbers, which must be finite or null."""
        names = self.query.step(title, columns, join)
        return [Term(name, NUMBER, self.query.depth, cheap=True) for name in names]

    def indexed(
        self, conditions: Mapping[int, Node], admits: Callable[[Node], bool] = lambda _: True
    ) -> tuple[list[rule_index.RuleIndex], list[int]]:
        """Indexes of a long list of conditions, and the numbers of those that are in none.

        An index takes only what `admits` does. It reads an unavailable value as an empty cell.
        """
        if len(conditions) < rule_index.FEWEST_CONDITIONS or self.dialect.language < 2:
            return [], list(conditions)
        for let in (let for expr in conditions.values() for let in lets_in(expr)):
            self._compile(let)  # `explain` shows them in the order of their use

        def axes_of(subject: Node) -> Axes:
            return Axes(self._build.cheap(self._value(subject), "subject"), self.dialect.timezone)

        admitted = {number: expr for number, expr in conditions.items() if admits(expr)}
        indexes = rule_index.rule_indexes(self.query, admitted, self._lets, axes_of)
        taken = {number for index in indexes for number in index.numbers}
        return indexes, [number for number in conditions if number not in taken]

    def reads_unavailable(self, expr: Node) -> str:
        """The condition that `expr` reads a value that was never stored or could not be read."""
        if self.null_causes == NO_NULL_CAUSES:
            return "false"
        flags = [sql.identifier(subjects.unseen(leaf)) for leaf in self.unseen_in(expr)]
        if self.null_causes.invalid:
            flags += [
                f"({subjects.INVALID} IS NOT NULL AND {_cell(column)} IS NULL)"
                for column in self.reader.columns(expr)
            ]
        return sql.any_of(flags)

    def unseen_in(self, expr: Node) -> list[Column | Arrived]:
        """What `expr` reads that the ledger has not stored for every item."""
        read = (leaf for leaf in self.reader.leaves(expr) if isinstance(leaf, Column | Arrived))
        return [leaf for leaf in read if leaf in self.null_causes.unseen]

    def absent_in(self, expr: Node) -> list[Column | Arrived]:
        """What `expr` reads of evidence that has not been found."""
        return [
            leaf
            for leaf in (self.reader.leaves(expr) if self.null_causes.absent else ())
            if isinstance(leaf, Column | Arrived)
            and (leaf.source if isinstance(leaf, Column) else leaf.evidence)
            in self.null_causes.absent
        ]

    def _value(self, expr: Node) -> Term:
        return self._build.finite(self._compile(expr))

    def _compile(self, expr: Node) -> Term:
        match expr:
            case Constant(value=value):
                return constant(value)
            case Arrived(evidence=evidence):
                return Term(sql.identifier(subjects.arrived(evidence)), BOOLEAN, cheap=True)
            case Apply():
                return self._apply(expr)
            case Arithmetic(operands=operands, operators=operators):
                return self._build.arithmetic(list(map(self._compile, operands)), operators)
            case Column() if expr not in self._known:
                self._known[expr] = self._column(expr)
            case Let() if expr not in self._known:
                self._define(expr)
            case Context(name="waited") if expr not in self._known:
                return self._build.arithmetic([_AS_OF, _WAIT_STARTED], "-")
        return self._known[expr]

    def _column(self, column: Column) -> Term:
        kind = self.types[column]
        term = Term(_cell(column), TIMESTAMP if kind.is_time else kind, computed=False, cheap=True)
        if kind.name == "date":
            return self._build.from_local(replace(term, sql=f"{term}::TIMESTAMP"))
        return term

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
            self._known[let] = self._build.cheap(self._value(self._lets[let.name]), let.name)

    def _apply(self, call: Apply) -> Term:
        if call.function == "case" and (arm := self._indexed_arm(call.operands[1::2])):
            otherwise, *values = map(self._value, call.operands[::2])
            operands = long_case.short_case(arm, otherwise, values)
            return self._build.apply(definition("case"), operands)
        terms = list(map(self._value, call.operands))
        if call.function == "is null" and self.absent_in(call):
            is_known = sql.case([(f"{terms[0]} IS NOT NULL", "false")])
            return Term(is_known, BOOLEAN, terms[0].layer)
        count = None
        if call.function == "coalesce" and self.absent_in(call):
            # Nobody knows that a cell of evidence which was never found is empty.
            count = next(n for n, operand in enumerate(call.operands, 1) if self.absent_in(operand))
        function = CELL_LENGTH if isinstance(call, CellLength) else definition(call.function)
        return self._build.apply(function, terms, count)

    def _indexed_arm(self, conditions: tuple[Node, ...]) -> Term | None:
        """The number of the arm that a `case` takes, if it has enough of them to index."""
        if conditions not in self._arms:
            indexes, others = self.indexed(dict(enumerate(conditions, 1)))
            self._arms[conditions] = None
            if indexes:
                truths = {n: self._truth(conditions[n - 1]) for n in others}
                arm = long_case.taken_arm(self.query, indexes, truths, len(conditions))
                self._arms[conditions] = arm
        return self._arms[conditions]

    def _truth(self, condition: Node) -> Term:
        return self._build.cheap(self._build.converted(self._value(condition), BOOLEAN))


def lets_in(expr: Node) -> Iterator[Let]:
    """The lets that an expression names directly, without looking inside them."""
    if isinstance(expr, Let):
        yield expr
    elif isinstance(expr, Apply | Arithmetic):
        for operand in expr.operands:
            yield from lets_in(operand)


def _cell(column: Column) -> str:
    return sql.identifier(subjects.value_of(column))


def _truths_as_numbers(expr: Node) -> Node:
    """The first language took expressions for the same where one had 1 and the other `true`."""
    if isinstance(expr, Apply | Arithmetic):
        return expr.model_copy(update={"operands": tuple(map(_truths_as_numbers, expr.operands))})
    if isinstance(expr, Constant) and isinstance(expr.value, bool):
        return Constant(value=float(expr.value))
    return expr
