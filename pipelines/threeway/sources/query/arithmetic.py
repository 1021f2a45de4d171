"""Makes a query's arithmetic agree with arithmetic on paper.

Numbers stay floats, so nothing overflows or has too few decimals. But each operation gives the
float nearest to the result for the decimals that its operands print as. Comparing, grouping and
joining decimals then need no tolerance. Whole numbers, DECIMALs and times pass as they are.
"""

import re
from importlib.resources import files

from threeway.sources.query.trees import cast_to, is_text, prepared_cast, text_node
from threeway.sources.query.type_rules import cast_type, family
from threeway_core.sql.selects import Tree, arguments_of, call, nodes
from threeway_core.values import NUMBER

_OPERATOR = """
CREATE MACRO paper_{name}(x, y) AS [if_float(
    _o['x'] {operator} _o['y'], float_{name}(_o['x']::DOUBLE, _o['y']::DOUBLE)
) FOR _o IN [{{'x': x, 'y': y}}]][1];
"""
# A DECIMAL can be rounded only to a `constant` number of places.
_ROUNDING = """
CREATE MACRO float_{name}(x, n) AS CASE
    WHEN n < 0 OR abs(x * pow(10, n)) >= 4.5e15 THEN {name}(x, n)
    ELSE {name}(float_multiply(x, pow(10, n)), 0) / pow(10, n)
END;
CREATE MACRO paper_{name}(x, places, constant) AS [if_float(
    {name}(_o['x'], constant::INTEGER), float_{name}(_o['x']::DOUBLE, _o['n'])
) FOR _o IN [{{'x': x, 'n': places}}]][1];
"""
_OPERATORS = {
    "+": "add", "-": "subtract", "*": "multiply", "/": "divide", "//": "quotient", "%": "remainder"
}  # fmt: skip
_SYNONYMS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "//", "mod": "%"}
_ROUNDINGS = ("round", "trunc", "round_even", "roundbankers")
_SUMS, _MEANS = ("sum", "fsum", "kahan_sum", "sumkahan"), ("avg", "mean", "favg")
_INEXACT = re.compile(
    r"\*\*|\^|pow(er)?|sqrt|cbrt|exp|ln|log\d*|l?gamma|a?(sin|cos|tan|cot)h?|degrees|geo\w*mean"
    r"|w(eighted_)?avg|(list_)?(product|median|mad|sem|(stddev|var|covar|kurtosis)\w*|skewness)"
    r"|quantile_cont|corr|regr_\w+|(list|array)_\w+_(product|similarity|distance)"
)

MACROS = "".join(
    [files("threeway.sources.query").joinpath("arithmetic.sql").read_text("utf-8")]
    + [_OPERATOR.format(name=name, operator=operator) for operator, name in _OPERATORS.items()]
    + [_ROUNDING.format(name=name) for name in _ROUNDINGS]
)


def on_paper(node: Tree) -> Tree:
    """The node, corrected to compute as on paper. Its operands are already corrected."""
    if node["class"] == "CAST":
        return _cast(node)
    if node["class"] == "COMPARISON" and _compares_fractions(node["left"], node["right"]):
        return node | {"left": call("near", node["left"], node["right"])}
    name, arguments = node.get("function_name", "").lower(), arguments_of(node)
    name = _SYNONYMS.get(name, name)
    # A text in quotes takes the type that the operator wants, but not from within a macro.
    if any(map(is_text, arguments)):
        return node
    if len(arguments) == 2 and name in _OPERATORS:
        return call(f"paper_{_OPERATORS[name]}", *arguments)
    if len(arguments) == 2 and name in _ROUNDINGS:
        value, places = arguments
        if places["class"] == "CONSTANT":
            return call(f"paper_{name}", value, places, places)
        return call(f"paper_{name}", cast_to("DOUBLE", value), places, text_node("0"))
    if len(arguments) == 2 and name in ("fdiv", "fmod"):
        times = call("floor", call("paper_divide", *arguments))
        taken = call("paper_multiply", times, arguments[1])
        return times if name == "fdiv" else call("paper_subtract", arguments[0], taken)
    return _function(node, name, arguments)


def _function(node: Tree, name: str, arguments: list[Tree]) -> Tree:
    if len(arguments) == 1 and name in _SUMS:
        return call("paper_sum", node, _total(node))
    if len(arguments) == 1 and name in _MEANS:
        return call("paper_avg", node, _total(node), call("count", *arguments, like=node))
    if len(arguments) == 1 and name in ("list_sum", "list_avg"):
        return call("paper_list", node, *arguments)
    if arguments and name in ("median", "quantile_cont", "mad"):  # a DECIMAL's would be cut short
        node = call(name, call("fractional", arguments[0]), *arguments[1:], like=node)
    return call("paper_result", node) if _INEXACT.fullmatch(name) else node


def _compares_fractions(*sides: Tree) -> bool:
    """As in `a / b * 100 >= 200 / 3`. A join of one formula with a column keeps its plain form."""
    steps = [f"paper_{_OPERATORS[operator]}" for operator in "+-*/"]
    formulas = [list(nodes(side)) for side in sides if side.get("function_name") in steps]
    return any(
        any(node.get("function_name") == "paper_divide" for node in formula)
        and (len(formulas) == 2 or not any("column_names" in node for node in formula))
        for formula in formulas
    )


def _total(node: Tree) -> Tree:
    parts = (("sum", "decimal_part"), ("fsum", "float_part"), ("max", "magnitude"))
    terms = arguments_of(node)
    return call("float_sum", *(call(name, call(part, *terms), like=node) for name, part in parts))


def _cast(node: Tree) -> Tree:
    name, operand = cast_type(node), node["child"]
    if family(name) != NUMBER:
        return node
    if name.startswith(("DOUBLE", "FLOAT", "REAL")):
        # In four bytes, 0.1 is 0.100000001.
        node = cast_to("DOUBLE", operand, tries=node["try_cast"])
        return node if operand["class"] == "CONSTANT" else call("finite", node)
    # From its digits, 1.005 rounds to 1.01 and 2.5 to 3.
    return prepared_cast(node, "DOUBLE", lambda number: cast_to("VARCHAR", number))
