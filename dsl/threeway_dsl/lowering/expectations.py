"""An `expect` statement: a condition in which the measures of a run are functions."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import get_args

from threeway_core.errors import suggestion
from threeway_core.expression_sql.functions import FUNCTIONS
from threeway_core.model.expectations import Expectation, Measure, MeasureName
from threeway_core.model.expressions import Context, Node, Score
from threeway_core.policy import DECISION_COLUMNS
from threeway_core.values import BOOLEAN, DURATION, NUMBER
from threeway_dsl.diagnostics import SourceError, Syntax, span_of
from threeway_dsl.formatting.unparse import unparse, unparse_name
from threeway_dsl.lowering.calls import keyword_of
from threeway_dsl.lowering.expressions import CLOCK, Lowering, Typed
from threeway_dsl.lowering.type_inference import TypeVariable, expect, typed
from threeway_dsl.parsing.parser import parts

_MEASURES: dict[str, MeasureName] = {name: name for name in get_args(MeasureName)}
_EXAMPLES = {
    "count": 'count(decision = "defer")',
    "share": 'share(decision = "accept")',
    "rows": "rows(applications)",
    "staleness": "staleness(bureau)",
    "backlog": "backlog",
    "drift": "drift(income)",
}
_NEEDS_NO_ARGUMENT = ("count", "backlog")
_OPERAND_TYPES = dict.fromkeys(("count", "share"), BOOLEAN)
_OPERAND_TYPES |= dict.fromkeys(("sum", "mean", "median"), NUMBER)


def read_expectation(lowering: Lowering, node: Syntax) -> Expectation:
    """The condition of an `expect` statement, with the measures that it reads."""
    written, warns = parts(node)
    shared = {name: getattr(lowering, name) for name in ("names", "inference", "patterns")}
    of_run = _RunLowering(**shared, measurable_terms=lowering.terms)
    condition = of_run.expr(written, BOOLEAN)
    return Expectation(
        label=lowering.attribute(condition).label,
        condition=condition,
        measures=tuple(of_run.measures.values()),
        warns=bool(warns),
    )


@dataclass(frozen=True)
class _RunLowering(Lowering):
    """Lowers an expression about a whole run, where an item's values stand only in a measure."""

    measures: dict[str, Measure] = field(default_factory=dict)
    measurable_terms: Mapping[str, Typed] = field(default_factory=dict)

    def typed(self, node: Syntax) -> Typed:
        if node.data == "call":
            name = keyword_of(node)
            if name in _MEASURES:
                return self._measure(_MEASURES[name], node, parts(node)[1:])
            if name not in FUNCTIONS and (hint := suggestion(name, _MEASURES)):
                raise SourceError(parts(node)[0], f"there is no measure called `{name}`", hint)
        elif (word := self._built_in_word(node)) in _NEEDS_NO_ARGUMENT:
            return self._measure(_MEASURES[word], node, [])
        lowered = super().typed(node)
        if node.data in ("reference", "call"):
            self._refuse_item_values(lowered)
        return lowered

    def _built_in_word(self, node: Syntax) -> str:
        """The word that a node is, if it is a lone name and no `let` has that name."""
        if node.data != "reference" or parts(node)[1] or self.names.find(parts(node)[0], "let"):
            return ""
        return str(parts(node)[0]).casefold()

    def _refuse_item_values(self, lowered: Typed) -> None:
        allowed = [Context(name="as_of"), *(measure.leaf for measure in self.measures.values())]
        if any(leaf not in allowed for leaf in self.names.reader.leaves(lowered.expr)):
            text = self.attribute(lowered.expr).label
            hint = suggestion(text, _NEEDS_NO_ARGUMENT)
            hint = hint or f"measure it, as in `mean({text})` or `share({text} is null)`"
            raise SourceError(lowered.at, f"`{text}` belongs to an item, not to the run", hint)

    def _measure(self, name: MeasureName, node: Syntax, arguments: list[Syntax]) -> Typed:
        at, result = span_of(node), typed(NUMBER, span_of(node))
        if not arguments and name in _NEEDS_NO_ARGUMENT:
            measure = Measure(label="count()" if name == "count" else name, function=name)
        elif len(arguments) != 1 or name == "backlog":
            raise _misshapen(name, node)
        elif name in ("rows", "staleness"):
            measure = self._of_source(name, arguments[0])
            result = typed(DURATION, at) if name == "staleness" else result
        elif name == "drift":
            measure = self._drift(arguments[0])
        else:
            measure, operand_type = self._aggregate(name, arguments[0])
            result = operand_type if name in ("min", "max") else result
        self.measures[measure.label] = measure
        return Typed(measure.leaf, result, at)

    @property
    def _of_item(self) -> Lowering:
        return Lowering(self.names, self.inference, CLOCK, patterns=self.patterns)

    def _of_source(self, name: MeasureName, argument: Syntax) -> Measure:
        if argument.data != "reference" or parts(argument)[1]:
            raise _misshapen(name, argument)
        _, source = self.names.require(parts(argument)[0], "items", "evidence")
        return Measure(label=f"{name}({unparse_name(source)})", function=name, source=source)

    def _drift(self, argument: Syntax) -> Measure:
        if argument.data == "filtered":
            raise _misshapen("drift", argument)
        is_score = self._built_in_word(argument) == "score"
        operand: Node
        if is_score and self.names.score_types:
            operand, text = Score(stage=next(iter(self.names.score_types))), "score"
        else:
            known = len(self.names.column_types)
            value = self._of_item.typed(argument)
            # A column that no stage reads would be text, with a bin for each amount.
            value.type.root.is_sorted |= len(self.names.column_types) > known
            operand, text = value.expr, unparse(value.expr, self.names.items)
        if not self.names.reader.leaves(operand):
            raise _misshapen("drift", argument)
        return Measure(label=f"drift({text})", function="drift", operand=operand)

    def _aggregate(self, name: MeasureName, argument: Syntax) -> tuple[Measure, TypeVariable]:
        written, clause = parts(argument) if argument.data == "filtered" else (argument, None)
        of_decision = replace(
            self._of_item, context=CLOCK | DECISION_COLUMNS, terms=self.measurable_terms
        )
        operand, when = of_decision.typed(written), of_decision.clause(clause, BOOLEAN)
        if name in _OPERAND_TYPES:
            expect(operand.type, _OPERAND_TYPES[name], operand.at)
        else:
            operand.type.root.is_sorted = True
        texts = (unparse(part, self.names.items) for part in (operand.expr, when) if part)
        label = f"{name}({' when '.join(texts)})"
        return Measure(label=label, function=name, operand=operand.expr, when=when), operand.type


def _misshapen(name: str, at: Syntax) -> SourceError:
    example = _EXAMPLES.get(name, f'{name}(amount when decision = "accept")')
    return SourceError(at, f"this should look like `{example}`")
