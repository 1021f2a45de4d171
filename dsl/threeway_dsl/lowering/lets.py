"""Reads the `let`s, in any order, and applies `--set`."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter

from threeway_core.errors import ThreewayError, suggestion
from threeway_core.model.expressions import Constant, Node
from threeway_core.values import TEXT, fold
from threeway_dsl.diagnostics import Findings, SourceError, SpecFile, Syntax, span_of
from threeway_dsl.lowering.expressions import Lowering
from threeway_dsl.lowering.numbers import LongNumberError
from threeway_dsl.lowering.type_inference import TypeVariable, unify
from threeway_dsl.parsing.parser import MAX_NESTING, parse_tree, parts


def define_lets(
    lowering: Lowering, lets: Mapping[str, Syntax], settings: Mapping[str, str], findings: Findings
) -> None:
    """Define each `let` after those that it uses, with `settings` in place of constants."""
    names = lowering.names
    overrides = _overrides(settings, lets)
    for name in lets:
        # A `let` that is wrong stands for null, so that its uses raise no more errors.
        names.let_types[name] = TypeVariable()
        names.reader.add(name, Constant(value=None))
    order: list[str] = []
    with findings.collecting():
        order = _in_order(lowering, lets)
    for name in () if order else lets:  # in a circle, none of them can be read
        names.define(name, Constant(value=None))
    for name in order:
        names.define(name, Constant(value=None))
        with findings.collecting():
            value = lowering.typed(lets[name])
            unify(names.let_types[name], value.type, value.at)
            expr = value.expr
            if name in overrides:
                expr = _overridden(lowering, name, expr, overrides[name])
            names.define(name, expr)


def _in_order(lowering: Lowering, lets: Mapping[str, Syntax]) -> list[str]:
    names = lowering.names
    uses = {
        name: [
            found[1]
            for first, second, *_ in map(parts, tree.find_data("reference"))
            if second is None and (found := names.find(first, "let"))
        ]
        for name, tree in lets.items()
    }
    try:
        order = list(TopologicalSorter(uses).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        message = f"`{cycle[0]}` is defined by itself: {' → '.join(cycle[:12])}"
        hint = f"if a column has that name too, write it as `{names.items}.{cycle[0]}`"
        raise SourceError(names.places["let", cycle[0]], message, hint) from None
    depths: dict[str, int] = {}
    for name in order:
        depths[name] = 1 + max((depths[used] for used in uses[name]), default=0)
        if depths[name] > MAX_NESTING + 1:
            message = f"`let`s are nested more than {MAX_NESTING} deep"
            raise SourceError(names.places["let", name], message, "join some into one expression")
    return sorted(order, key=lambda name: (depths[name], name))


def _overrides(settings: Mapping[str, str], lets: Mapping[str, Syntax]) -> dict[str, str]:
    known = {fold(name): name for name in lets}
    for name in settings:
        if fold(name) not in known:
            raise ThreewayError(f"--set {name}: the spec has no such `let`", suggestion(name, lets))
    return {known[fold(name)]: value for name, value in settings.items()}


def _overridden(lowering: Lowering, name: str, original: Node, setting: str) -> Node:
    names = lowering.names
    if names.reader.leaves(original):
        raise ThreewayError(f"--set {name}: only a constant `let` can be set")
    variable = names.let_types[name]
    is_text = variable.has_clue and variable.settled == TEXT
    if is_text and not setting.startswith(("'", '"')):
        return Constant(value=setting)
    try:
        tree = parse_tree(setting, "expr", SpecFile(f"--set {name}", setting))
        value = lowering.literal(lowering.constant(tree), span_of(tree))
        unify(variable, value.type, value.at)
    except LongNumberError as error:
        hint = f"write {error.nearest}; or, for a code, put the `let`'s value in quotes in the spec"
        raise ThreewayError(f"--set {name}: {error.diagnostic.message}", hint) from None
    except SourceError:
        raise ThreewayError(f"--set {name}={setting}: expected {variable.describe()}") from None
    return value.expr
