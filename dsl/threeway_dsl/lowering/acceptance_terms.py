"""Reads the `terms` block."""

from dataclasses import dataclass, replace

from threeway_core.model.acceptance_terms import AcceptanceTerm, TermValue
from threeway_core.model.expressions import Apply, Column, Constant, Let, Node
from threeway_core.policy import DECISION_COLUMNS
from threeway_core.values import ValueType, fold
from threeway_dsl.diagnostics import Findings, SourceError, Syntax, span_of
from threeway_dsl.lowering.expressions import CLOCK, Lowering, Typed
from threeway_dsl.lowering.symbols import name_of
from threeway_dsl.lowering.type_inference import TypeVariable
from threeway_dsl.parsing.parser import parts


@dataclass(frozen=True)
class _Line:
    name: str
    value: Typed
    is_optional: bool


class TermsBlock:
    """A spec's terms while their types are still open. `lowering` can read them by name."""

    def __init__(
        self, lowering: Lowering, blocks: list[Syntax], key: tuple[str, ...], findings: Findings
    ) -> None:
        self._known: dict[str, Typed] = {}
        self._lines: list[_Line] = []
        self._key = {fold(name) for name in key}
        self._key |= {f"item_{name}" for name in self._key & set(DECISION_COLUMNS)}
        self.lowering = replace(lowering, terms=self._known)
        for block in blocks:
            with findings.collecting():
                if not block.children:
                    raise SourceError(block, "`terms` is empty", "add a line such as `limit = 500`")
            for line in parts(block):
                with findings.collecting():
                    self._read(line)

    def _read(self, line: Syntax) -> None:
        optional, token, node = parts(line)
        name, at, places = name_of(token), span_of(token), self.lowering.names.places
        if earlier := self._known.get(fold(name)):
            message = f"`{name}` is already a term, on line {earlier.at.line}"
            raise SourceError(token, message, "rename one")
        for taken, what in (
            (DECISION_COLUMNS, "a column of every decision"),
            (self._key, "a column of the key"),
            (CLOCK, "a built-in name"),
        ):
            if fold(name) in taken:
                raise SourceError(token, f"`{name}` is {what}", "give the term another name")
        # A term that is wrong stands for null, so that its uses raise no more errors.
        value = Typed(Constant(value=None), TypeVariable(), at)
        try:
            value = self.lowering.typed(node)
        finally:
            places["term", name] = at
            self._known[fold(name)] = Typed(TermValue(name=name), value.type, at)
            self._lines.append(_Line(name, value, bool(optional)))

    def settled(self) -> dict[str, AcceptanceTerm]:
        """The terms by their folded names, once every use has had its say in the types."""
        terms: dict[str, AcceptanceTerm] = {}
        for line in self._lines:
            expr, kind = line.value.expr, line.value.type.settled
            if kind.is_time:
                kind = ValueType(name="date" if self._is_date(expr, terms) else "timestamp")
            terms[fold(line.name)] = AcceptanceTerm(
                name=line.name, expr=expr, type=kind, is_optional=line.is_optional
            )
        return terms

    def _is_date(self, expr: Node, earlier: dict[str, AcceptanceTerm]) -> bool:
        names = self.lowering.names
        match expr:
            case Let(name=name):
                return self._is_date(names.lets[name], earlier)
            case TermValue(name=name):
                return earlier[fold(name)].type.name == "date"
            case Column():
                return names.type_of(expr).name == "date"
        return isinstance(expr, Apply) and expr.function == "date"
