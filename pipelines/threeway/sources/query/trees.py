"""Builds nodes of DuckDB's syntax tree."""

from collections.abc import Callable

from threeway_core.sql.selects import Tree, call, column_node


def text_node(text: str) -> Tree:
    """The node for a text in quotes."""
    literal = {"kind": "STRING", "text": text}
    return {"class": "CONSTANT", "type": "VALUE_CONSTANT", "literal": literal}


def is_text(node: Tree) -> bool:
    """Whether this is a text in quotes."""
    return bool(node.get("literal", {}).get("kind") == "STRING")


def cast_to(name: str, operand: Tree, *, tries: bool = False) -> Tree:
    """The node for a cast to the type of that name."""
    kind = {"class": "TYPE", "type": "TYPE", "type_name": name, "qualified_name": {"path": [name]}}
    node = {"class": "CAST", "type": "OPERATOR_CAST"}
    return node | {"child": operand, "try_cast": tries, "type_expr": kind}


def prepared_cast(cast: Tree, kind: str, prepare: Callable[[Tree], Tree]) -> Tree:
    """The same cast, but an operand of the type `kind` is first prepared, where that gives one."""
    value = column_node("_c")
    ways = (cast | {"child": operand} for operand in (prepare(value), value))
    body = call("if_type", value, text_node(kind), *ways)
    function = {"class": "LAMBDA", "type": "LAMBDA", "syntax_type": "LAMBDA_KEYWORD"}
    results = call(
        "list_apply", call("list_value", cast["child"]), function | {"lhs": value, "expr": body}
    )
    return call("list_first", results)
