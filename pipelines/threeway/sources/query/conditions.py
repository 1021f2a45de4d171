"""Stops where a division by zero leaves a condition unknown, which SQL would take for false."""

from collections.abc import Iterator
from copy import deepcopy

from threeway_core.sql.selects import Tree, arguments_of, call, nodes

DIVISION = "division"  # the name under which the guard stops
MACROS = f"""
CREATE MACRO unless_by_zero(verdict, divisors) AS CASE
    WHEN verdict IS NULL AND list_contains(divisors, 0) THEN stop('{DIVISION}', divisors)::BOOLEAN
    ELSE verdict
END;
CREATE MACRO as_divisor(x) AS TRY_CAST(x AS DOUBLE);
"""
_CONDITIONS = ("where_clause", "having", "qualify", "filter", "filter_expr", "when_expr")
_DIVISIONS = ("/", "//", "%")
_PASS_NULL_ON = (*_DIVISIONS, "+", "-", "*", "abs", "round", "floor", "ceil")


def guard_conditions(tree: Tree) -> None:
    """Change the tree in place, so that a condition stops at a division by zero."""
    for node in reversed(list(nodes(tree))):
        for part in _CONDITIONS:
            if isinstance(node.get(part), dict) and (divisors := list(_divisors(node[part]))):
                listed = call("list_value", *(call("as_divisor", deepcopy(d)) for d in divisors))
                node[part] = call("unless_by_zero", node[part], listed)


def _divisors(node: Tree) -> Iterator[Tree]:
    """Those of the condition's own rows, so not within an aggregate or a subquery."""
    name = node.get("function_name")
    if node["class"] == "FUNCTION" and name in _PASS_NULL_ON:
        operands = arguments_of(node)
        if name in _DIVISIONS and operands[1]["class"] != "CONSTANT":
            yield operands[1]
    elif node["class"] in ("COMPARISON", "BETWEEN", "CONJUNCTION", "OPERATOR", "CAST"):
        parts = ("left", "right", "input", "lower", "upper", "child")
        operands = [node[part] for part in parts if part in node] + node.get("children", [])
    else:
        return
    for operand in operands:
        yield from _divisors(operand)
