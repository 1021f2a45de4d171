"""Syntax to expressions: resolves each name, and records what each use says about types."""

import math
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from lark import Token

from threeway_core.errors import suggestion
from threeway_core.evaluators import EVALUATORS
from threeway_core.expression_sql.constants import constant_values
from threeway_core.expression_sql.functions import FUNCTIONS, definition
from threeway_core.expression_sql.operations import CONSTANT_TYPES
from threeway_core.model.expressions import (
    Apply,
    Arithmetic,
    Arrived,
    Attribute,
    CellLength,
    Constant,
    Context,
    Let,
    Node,
    Reasons,
    Score,
    Value,
)
from threeway_core.sql.zones import local
from threeway_core.values import (
    BOOLEAN,
    DURATION,
    LIST,
    NUMBER,
    TEXT,
    TIMESTAMP,
    Months,
    ValueType,
    fold,
)
from threeway_dsl.diagnostics import (
    Diagnostic,
    Findings,
    SourceError,
    Span,
    Syntax,
    UndefinedNameError,
    span_of,
)
from threeway_dsl.formatting.unparse import MONTHS_IN, SECONDS_IN, unparse
from threeway_dsl.lowering.numbers import require_short
from threeway_dsl.lowering.references import joined, owner_of, words_of
from threeway_dsl.lowering.symbols import Declarations
from threeway_dsl.lowering.type_inference import Inference, TypeVariable, expect, typed, unify
from threeway_dsl.parsing.parser import parts, unquoted

CLOCK = {"as_of": TIMESTAMP, "waited": DURATION}
MOST_MONTHS = 12_000
_LONGEST_DURATION = timedelta(days=365_000)
_OPERATORS = {"either": "or", "both": "and", "not_": "not", "is_in": "in", "is_null": "is null"}


@dataclass(frozen=True)
class Typed:
    """An expression, with its type so far and where it was written."""

    expr: Node
    type: TypeVariable
    at: Span


@dataclass(frozen=True)
class Lowering:
    """Turns syntax into expressions, in the scope of a spec's names."""

    names: Declarations
    inference: Inference
    context: Mapping[str, ValueType] = field(default_factory=lambda: CLOCK)
    terms: Mapping[str, Typed] = field(default_factory=dict)  # that can be read, by folded name
    history: str | None = None  # the history whose columns bare names are, inside `good when`
    patterns: list[tuple[Value, Span]] = field(default_factory=list)  # to check in one query

    def with_context(self, more: Mapping[str, ValueType]) -> "Lowering":
        """A copy in which more built-in names, such as `reason`, can be read."""
        return replace(self, context={**self.context, **more})

    def expr(self, node: Syntax, wanted: ValueType | None = None) -> Node:
        """A node's expression, which must have the type `wanted` if one is given."""
        lowered = self.typed(node)
        if wanted:
            expect(lowered.type, wanted, lowered.at)
        return lowered.expr

    def clause(self, clause: Syntax | None, wanted: ValueType) -> Node | None:
        """The expression of a `when` or a `because`, if there is one."""
        return self.expr(parts(clause)[0], wanted) if clause else None

    def attribute(self, expr: Node) -> Attribute:
        """An expression, labelled with its own text."""
        return Attribute(label=unparse(expr, self.names.items), expr=expr)

    def constant(self, node: Syntax, wanted: ValueType | None = None) -> Value:
        """The value of a node, which must read nothing of an item or a run."""
        expr = self.expr(node, wanted)
        if isinstance(expr, Constant):
            return expr.value
        if self.names.reader.leaves(expr):
            hint = f'for text, write "{parts(node)[0]}"' if node.data == "reference" else None
            raise UndefinedNameError(node, "this must be a constant", hint)
        try:
            [value] = constant_values([expr], self.names.lets, self.names.dialect) or [None]
            if isinstance(value, datetime) and (zone := self.names.dialect.timezone) != "UTC":
                value = local(value, zone)
        except (ValueError, OverflowError):
            raise SourceError(node, "this has no value, as a date in it is not one") from None
        if not isinstance(value, Value):  # a time, which a spec writes as text
            return str(value)
        return value

    def finish(self, findings: Findings) -> None:
        """Make the checks that wait until every expression has been read."""
        self.inference.finish(findings)
        trials = [
            Apply(function="regexp_matches", operands=(Constant(value=""), Constant(value=pattern)))
            for pattern, _ in self.patterns
        ]
        for (_, at), match in zip(self.patterns, constant_values(trials, {}) or [], strict=True):
            if match is None:
                message = "this is not a regular expression"
                findings.errors.append(Diagnostic(at, message, "the syntax is RE2's"))
        self.patterns.clear()

    def typed(self, node: Syntax) -> Typed:
        """A node's expression, with its type and span."""
        at, children = span_of(node), parts(node)
        match node.data:
            case "number" | "duration" | "string" | "keyword":
                value = _value(node)
                if node.data == "number" and self.names.dialect.language >= 2:
                    require_short(children[0])
                return self.literal(value, at)
            case "reference":
                return self._reference(words_of(node), at)
            case "group":
                return self.typed(children[0])
            case "negative" | "positive":
                return self._signed(children[0], self.typed(children[1]), at)
            case "sum" | "product":
                return self._arithmetic(children, at)
            case "call":
                return self._call(children[0], children[1:], at)
            case "case":
                *arms, otherwise = children
                last = self.typed(otherwise) if otherwise else self.literal(None, at)
                return self._apply(
                    "case", [last, *(self.typed(p) for a in arms for p in parts(a))], at
                )
            case "list" | "dict" | "named" | "filtered":
                raise SourceError(node, "expected a single value here")
        return self._predicate(node)

    def literal(self, value: Value, at: Span) -> Typed:
        """A constant as a typed expression. Text may yet prove to be a date or a level."""
        if isinstance(value, str):
            variable = self.inference.text(value, at)
        elif value is None:
            variable = TypeVariable()
        else:
            variable = typed(CONSTANT_TYPES[type(value)], at)
        return Typed(Constant(value=value), variable, at)

    def _reference(self, words: Sequence[Token], at: Span) -> Typed:
        first, *rest = words
        if not rest:
            if term := self.terms.get(fold(unquoted(first))):
                return replace(term, at=at)
            if found := self.names.find(first, "let"):
                return self._let(found[1], at)
            if (word := first.casefold()) in self.context:  # backticks always mean a column
                return Typed(Context(name=word), typed(self.context[word], at), at)
        if self.history and rest and fold(unquoted(first)) == fold(self.history):
            column = self.names.past_column(self.history, joined(rest))
        elif owner := owner_of(self.names, words, "evidence", "stage", "items"):
            what, source, path = owner
            if what == "stage":
                return self._score(source, joined(path), at)
            column = self.names.column(source, joined(path))
        elif self.history:
            column = self.names.past_column(self.history, joined(words))
        else:
            column = self.names.column(self.names.items, joined(words))
        return Typed(column, self.names.column_types[column], at)

    def _let(self, name: str, at: Span) -> Typed:
        self.names.used.add(("let", name))
        defined = self.names.lets.get(name)
        if isinstance(defined, Constant):  # each use of a constant is typed by itself
            return replace(self.literal(defined.value, at), expr=Let(name=name))
        return Typed(Let(name=name), self.names.let_types[name], at)

    def _score(self, stage: str, member: Token, at: Span) -> Typed:
        if fold(unquoted(member)) == Reasons.member:
            if stage not in self.names.with_reasons:
                hint = "those are given by `scorecard`, `boosted`, `logistic` and `model`"
                raise UndefinedNameError(at, f"`{stage}` has no reasons of its own", hint)
            return Typed(Reasons(stage=stage), typed(TEXT, at), at)
        if fold(unquoted(member)) != Score.member:
            hint = f"write `{stage}.score` or `{stage}.reasons`"
            raise SourceError(member, "a stage has only a score and its reasons", hint)
        if stage not in self.names.score_types:
            raise UndefinedNameError(at, f"`{stage}` is a rule stage, so it has no score")
        return Typed(Score(stage=stage), self.names.score_types[stage], at)

    def _signed(self, sign: Token, operand: Typed, at: Span) -> Typed:
        if isinstance(operand.expr, Constant) and isinstance(operand.expr.value, float):
            return self.literal(operand.expr.value * (-1 if sign == "-" else 1) + 0.0, at)
        expect(operand.type, NUMBER, operand.at)
        return self._apply("negate", [operand], at) if sign == "-" else operand

    def _arithmetic(self, children: list[Syntax], at: Span) -> Typed:
        operands = [self.typed(child) for child in children[::2]]
        operators = tuple(map(str, children[1::2]))
        result = operands[0].type
        if operators[0] in "*/":
            result = typed(NUMBER, at)
            for operand in operands:
                expect(operand.type, NUMBER, operand.at)
        else:
            for sign, operand in zip(children[1::2], operands[1:], strict=True):
                result = self.inference.sum(result, str(sign), operand.type, span_of(sign))
        fields = {"operands": tuple(o.expr for o in operands), "operators": operators}
        return Typed(Arithmetic.model_validate(fields), result, at)

    def _predicate(self, node: Syntax) -> Typed:
        at = span_of(node)
        words = [str(child) for child in node.children if isinstance(child, Token)]
        operands = [self.typed(c) for c in node.children if c and not isinstance(c, Token)]
        if node.data != "comparison":
            plain = self._apply(_OPERATORS.get(node.data, node.data), operands, at)
            return self._apply("not", [plain], at) if words else plain
        if any(isinstance(one.expr, Constant) and one.expr.value is None for one in operands):
            hint = "write `is null` or `is not null`"
            raise SourceError(node, "a comparison with null is always unknown", hint)
        return self._apply(words[0].replace("<>", "!="), operands, at)

    def _call(self, token: Token, arguments: list[Syntax], at: Span) -> Typed:
        name = unquoted(token).casefold()
        if name == "arrived":
            if [a.data for a in arguments] != ["reference"] or parts(arguments[0])[1]:
                raise SourceError(at, "`arrived` takes the name of one evidence source")
            _, evidence = self.names.require(parts(arguments[0])[0], "evidence")
            return Typed(Arrived(evidence=evidence), typed(BOOLEAN, at), at)
        if name == "env":  # a replay could not know what it was
            instead = "to vary a value, use a `let` with --set, or a profile"
            raise SourceError(token, "only the database of `sql(…)` can come from `env`", instead)
        if name not in FUNCTIONS:
            hint = suggestion(name, [*FUNCTIONS, "arrived", *EVALUATORS])
            raise SourceError(token, f"there is no function called `{name}`", hint)
        if name == "band":
            arguments = _spread(arguments, "list", "band(age, [25, 40])", at)
            cuts = [self.constant(cut, NUMBER) for cut in arguments[1:]]
            if cuts != sorted({cut for cut in cuts if isinstance(cut, float)}):
                raise SourceError(at, "the cuts of `band` must rise")
        if name == "top_reasons":
            arguments = _spread(arguments, "dict", 'top_reasons(4, {"CODE": shortfall})', at)
        operands = [self.typed(argument) for argument in arguments]
        if name == "length" and len(operands) == 1 and self._may_be_list(operands[0].type):
            self.inference.one_of(operands[0].type, (TEXT, LIST), operands[0].at)
            length = CellLength(function=name, operands=(operands[0].expr,))
            return Typed(length, typed(NUMBER, at), at)
        applied = self._apply(name, operands, at)
        if name == "has":
            self.inference.one_of(operands[1].type, (TEXT, NUMBER), operands[1].at)
        if name == "regexp_matches":
            self.patterns.append((self.constant(arguments[1]), span_of(arguments[1])))
        return applied

    def _may_be_list(self, variable: TypeVariable) -> bool:
        """Whether it is a column's type, and no `column` statement says that it is text."""
        is_cell = self.names.dialect.language >= 2 and bool(variable.root.column)
        return is_cell and not self.names.is_declared_as(variable, TEXT)

    def _apply(self, name: str, operands: Sequence[Typed], at: Span) -> Typed:
        function = definition(name)
        slots = function.slots(len(operands))
        if slots is None:
            most = len(function.parameters)
            count = f"{most - function.optional} or {most}" if function.optional else str(most)
            count += " or more" if function.more else ""
            raise SourceError(at, f"`{name}` takes {count} arguments, not {len(operands)}")
        shared = TypeVariable(is_sorted="sortable" in slots)
        for operand, slot in zip(operands, slots, strict=True):
            if isinstance(slot, ValueType):
                expect(operand.type, slot, operand.at)
            elif slot != "any":
                unify(shared, operand.type, operand.at)
        result = shared if isinstance(function.returns, str) else typed(function.returns, at)
        return Typed(Apply(function=name, operands=tuple(o.expr for o in operands)), result, at)


def _spread(arguments: list[Syntax], shape: str, example: str, at: Span) -> list[Syntax]:
    """The arguments of a function whose second is a list or a dict, as one flat list."""
    if len(arguments) != 2 or arguments[1].data != shape or not arguments[1].children:
        raise SourceError(at, f"this call should look like `{example}`")
    elements = parts(arguments[1])
    return [
        arguments[0],
        *(elements if shape == "list" else (p for e in elements for p in parts(e))),
    ]


def _value(node: Syntax) -> Value:
    token, *unit = parts(node)
    if node.data == "string":
        return unicodedata.normalize("NFC", unquoted(token))  # as cells are
    if node.data == "keyword":
        return {"true": True, "false": False}.get(token.casefold())
    number = float(token)
    word = parts(unit[0])[0].casefold().removesuffix("s") if unit else None
    if word in MONTHS_IN:
        months = number * MONTHS_IN[word]
        if not (months <= MOST_MONTHS and months.is_integer()):
            raise SourceError(node, "this must be a whole number of months, up to 1,000 years")
        return Months(int(months))
    if word:
        seconds = number * SECONDS_IN[word]
        if seconds > _LONGEST_DURATION.total_seconds():
            raise SourceError(node, "a duration may be at most 365,000 days")
        return timedelta(seconds=seconds)
    if math.isinf(number):
        raise SourceError(node, "this number is too large")
    return number
