"""Reads `kind(argument, name: value)` into that kind's pydantic model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from threeway_core.errors import suggestion, suggestion_or_names
from threeway_core.model.expressions import Attribute
from threeway_core.model.kinds import (
    ByAttribute,
    Kind,
    Names,
    PastOnly,
    Reads,
    ReadsHistory,
    Secret,
)
from threeway_core.model.sources import SOURCES, Env
from threeway_core.values import NUMBER
from threeway_dsl.diagnostics import SourceError, Syntax
from threeway_dsl.formatting.unparse import unparse_name
from threeway_dsl.lowering.expressions import Lowering
from threeway_dsl.lowering.type_inference import expect
from threeway_dsl.parsing.parser import parts, unquoted

K = TypeVar("K", bound=Kind)


def keyword_of(call: Syntax) -> str:
    """The name that a call starts with, in lower case."""
    return unquoted(parts(call)[0]).casefold()


def read_kind(
    lowering: Lowering, call: Syntax, table: Mapping[str, type[K]], noun: str, **derived: Any
) -> K:
    """The instance that a call describes, of a kind in `table`. Errors call the kinds `noun`."""
    keyword = keyword_of(call)
    if keyword not in table:
        hint = suggestion(keyword, table) or f"the choices are {', '.join(table)}"
        raise SourceError(parts(call)[0], f"there is no {noun} called `{keyword}`", hint)
    kind = table[keyword]
    arguments = arguments_of(call, kind)
    values = derived | {name: _argument(lowering, kind, name, arguments) for name in arguments}
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise _mistake(error.errors()[0], kind, call, arguments) from None


def arguments_of(call: Syntax, kind: type[Kind]) -> dict[str, Syntax]:
    """The syntax of a call's arguments, by the names of the kind's fields."""
    arguments: dict[str, Syntax] = {}
    options = kind.options()
    for index, node in enumerate(parts(call)[1:]):
        if node.data == "named":
            token, value = parts(node)
            name = unquoted(token).casefold()
            is_source = kind.model_config.get("extra") == "allow" and value.data == "call"
            if name not in options and not is_source:
                hint = suggestion_or_names(name, options)
                raise SourceError(token, f"`{kind.keyword}` has no option `{name}`", hint)
        elif index < len(kind.positional):
            name, value = kind.positional[index], node
        else:
            hint = f"its options are {', '.join(options) or 'none'}"
            raise SourceError(node, "this argument needs a name, as in `name: value`", hint)
        if name in arguments:
            raise SourceError(node, f"`{name}` is given twice")
        arguments[name] = value
    return arguments


def _argument(
    lowering: Lowering, kind: type[Kind], name: str, arguments: Mapping[str, Syntax]
) -> Any:
    node = arguments[name]
    if name not in kind.model_fields:
        return read_kind(lowering, node, SOURCES, "source")
    for mark in kind.model_fields[name].metadata:
        if isinstance(mark, Names):
            if node.data != "reference" or parts(node)[1]:
                raise SourceError(node, f"`{name}` takes a name, without quotes")
            word = parts(node)[0]
            if word.casefold() in mark.also:
                return word.casefold()
            return lowering.names.require(word, mark.what)[1]
        if isinstance(mark, Secret) and node.data == "call" and keyword_of(node) == Env.keyword:
            return read_kind(lowering, node, {Env.keyword: Env}, "secret")
        if isinstance(mark, Reads):
            return _attributes(lowering, node, mark)
        if isinstance(mark, ByAttribute):
            return _by_attribute(lowering, name, node)
        if isinstance(mark, ReadsHistory):
            history = "history" in arguments and _argument(lowering, kind, "history", arguments)
            expr = replace(lowering, history=history or None).expr(node, NUMBER)
            return PastOnly(lowering.attribute(expr))
    return _constant(lowering, node)


def _by_attribute(lowering: Lowering, name: str, node: Syntax) -> list[tuple[str, Any]]:
    def label(key: Syntax) -> str:
        if key.data == "reference":  # as an expression, it would add a column to the items
            return ".".join(unparse_name(unquoted(word)) for word in parts(key) if word)
        return lowering.attribute(lowering.expr(key)).label

    if node.data != "dict":
        raise SourceError(node, f"`{name}` takes `{{attribute: value, …}}`")
    return [(label(key), lowering.constant(value)) for key, value in map(parts, parts(node))]


def _attributes(lowering: Lowering, node: Syntax, reads: Reads) -> Any:
    def attribute(element: Syntax) -> Attribute:
        value = lowering.typed(element)
        value.type.root.is_sorted |= reads.sortable
        if reads.type:
            expect(value.type, reads.type, value.at)
        return lowering.attribute(value.expr)

    if node.data == "list":
        return [attribute(element) for element in parts(node)]
    if node.data == "dict":
        return [
            (attribute(key), lowering.constant(value)) for key, value in map(parts, parts(node))
        ]
    return attribute(node)


def _constant(lowering: Lowering, node: Syntax) -> Any:
    if node.data == "list":
        return [_constant(lowering, element) for element in parts(node)]
    if node.data == "dict":
        return {lowering.constant(k): lowering.constant(v) for k, v in map(parts, parts(node))}
    return lowering.constant(node)


def _mistake(
    error: ErrorDetails, kind: type[Kind], call: Syntax, arguments: Mapping[str, Syntax]
) -> SourceError:
    name = str(error["loc"][0]) if error["loc"] else kind.keyword
    at = arguments.get(name, call)
    field = kind.model_fields.get(name)
    hint = field.description if field else None
    if error["type"] == "missing" and name not in arguments:
        return SourceError(call, f"`{kind.keyword}` needs `{name}`", hint)
    problem = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if error["type"] == "tuple_type" or (isinstance(error["input"], tuple) and error["loc"][1:]):
        problem = "it should be a list in […]"
    elif error["type"] == "too_short":
        problem = "it should not be empty"
    return SourceError(at, f"`{name}`: {problem}", hint)
