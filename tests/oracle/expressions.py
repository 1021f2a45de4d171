"""Expressions as tuples: their text, their value and the columns that they read."""

import operator
from fractions import Fraction

ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
COMPARISONS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
FUNCTIONS = ARITHMETIC | COMPARISONS | {"least": min, "greatest": max, "abs": abs, "length": len}
FUNCTIONS |= {"not": operator.not_, "band": lambda x: Fraction((x >= Fraction("0.3")) + (x >= 1))}


def text(expr):
    name, *operands = expr
    if name in ("number", "column", "let"):
        return operands[0]
    if name == "text":
        return f'"{operands[0]}"'
    if name == "arrived":
        return f"arrived({operands[0]})"
    if name == "waited":
        return f"(waited >= {operands[0]} days)"
    parts = [text(operand) for operand in operands]
    templates = {
        "not": "(not {})",
        "is null": "({} is null)",
        "between": "({} between {} and {})",
        "in": "({} in ({}, {}))",
        "case": "case when {} then {} else {} end",
        "band": "band({}, [0.3, 1])",
    }
    if name in templates:
        return templates[name].format(*parts)
    if name in (*ARITHMETIC, *COMPARISONS, "and", "or"):
        return f"({f' {name} '.join(parts)})"
    return f"{name}({', '.join(parts)})"


def value(expr, row):
    name, *operands = expr
    match name:
        case "number":
            return Fraction(operands[0])
        case "text":
            return operands[0]
        case "column":
            return row.get(operands[0])
        case "let":
            return value(operands[1], row)
        case "arrived":
            return row[f"arrived {operands[0]}"]
        case "waited":
            return row["waited"] >= operands[0]
    return _apply(name, [value(operand, row) for operand in operands])


def _apply(name, values):
    match name, values:
        case "and" | "or", _:
            decisive = name == "or"
            return decisive if decisive in values else None if None in values else not decisive
        case "is null", [x]:
            return x is None
        case "coalesce", _:
            return next((x for x in values if x is not None), None)
        case "case", [condition, then, otherwise]:
            return None if condition is None else then if condition else otherwise
        case "between", [x, low, high]:
            return _apply("and", [_apply(">=", [x, low]), _apply("<=", [x, high])])
        case "in", [x, *options]:
            return _apply("or", [_apply("=", [x, option]) for option in options])
        case "has", [list(elements), x] if x is not None:
            return _apply("in", [x, *elements])
    if None in values or (name == "/" and values[1] == 0):
        return None
    return FUNCTIONS[name](*values)


def columns(expr, only_needed=False):
    """With `only_needed`, without those whose being empty cannot make `expr` unknown."""
    name, *operands = expr
    if name == "column":
        return {operands[0]}
    if only_needed and (name == "is null" or (name == "coalesce" and operands[-1][0] == "number")):
        return set()
    inner = [operand for operand in operands if isinstance(operand, tuple)]
    return set().union(*(columns(operand, only_needed) for operand in inner))
