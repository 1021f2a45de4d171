"""Names, values and expressions, written the one way that reads back the same."""

import re
from datetime import timedelta

from threeway_core.model.expressions import (
    Apply,
    Arithmetic,
    Arrived,
    Column,
    Constant,
    Context,
    Let,
    NestedColumn,
    Node,
    Score,
    Value,
)
from threeway_core.values import Months

RESERVED = frozenset({"case", "not", "null", "true", "false"})
SECONDS_IN = {"week": 604800, "day": 86400, "hour": 3600, "minute": 60, "second": 1}
MONTHS_IN = {"year": 12, "month": 1}

_SUPPLIED = frozenset({"as_of", "waited"})
_OR, _AND, _NOT, _PREDICATE, _SUM, _PRODUCT, _SIGNED, _ATOM = range(8)


def unparse_name(name: str) -> str:
    """A name as a spec writes it, in backticks where it needs them."""
    if name.isidentifier() and name.casefold() not in RESERVED | _SUPPLIED:
        return name
    # Names match whatever their white space, so a line break can be written as a space.
    return "`" + " ".join(name.split()).replace("`", "``") + "`"


def unparse_path(name: str) -> str:
    """A name with dots as the path to a nested field, if each of its steps can be written."""
    steps = name.split(".")
    is_path = all(step and step == step.strip() for step in steps)
    return ".".join(map(unparse_name, steps)) if is_path else unparse_name(name)


def unparse_value(value: Value | int) -> str:
    """A constant as a spec writes it."""
    match value:
        case None:
            return "null"
        case bool():
            return str(value).lower()
        case str():
            return _unparse_text(value)
        case timedelta():
            seconds = value.total_seconds()
            unit = next(
                (u for u in ("day", "hour", "minute") if not seconds % SECONDS_IN[u]), "second"
            )
            count = seconds / SECONDS_IN[unit]
            return f"{unparse_value(count)} {unit}{'' if count == 1 else 's'}"
        case Months(count=months):
            unit = "month" if months % 12 or not months else "year"
            return f"{months // MONTHS_IN[unit]} {unit}{'' if months == MONTHS_IN[unit] else 's'}"
    return repr(value).removesuffix(".0")


def _unparse_text(text: str) -> str:
    pieces = re.split(r"([\x00-\x1f])", text)
    if len(pieces) > 1:
        written = [
            f"char({ord(p)})" if i % 2 else _unparse_text(p) for i, p in enumerate(pieces) if p
        ]
        return f"concat({', '.join(written)})"
    quote = "'" if '"' in text else '"'
    return quote + text.replace(quote, quote * 2) + quote


def unparse(expr: Node, bare: str, at_least: int = _OR) -> str:
    """An expression as text, in which the columns of the source `bare` go by name alone."""
    text, binding = _unparse(expr, bare)
    return text if binding >= at_least else f"({text})"


def _unparse(expr: Node, bare: str) -> tuple[str, int]:
    match expr:
        case Constant(value=value):
            return unparse_value(value), _ATOM
        case Column(source=source, name=name):
            prefix = "" if source == bare else f"{unparse_name(source)}."
            spell = unparse_path if isinstance(expr, NestedColumn) else unparse_name
            return prefix + spell(name), _ATOM
        case Let(name=name):
            return unparse_name(name), _ATOM
        case Context(name=name):
            return name, _ATOM
        case Score(stage=stage, member=member):
            return f"{unparse_name(stage)}.{member}", _ATOM
        case Arrived(evidence=evidence):
            return f"arrived({unparse_name(evidence)})", _ATOM
        case Arithmetic(operands=operands, operators=operators):
            binding = _SUM if operators[0] in "+-" else _PRODUCT
            first, *rest = (unparse(operand, bare, binding + 1) for operand in operands)
            return " ".join([first, *map("{} {}".format, operators, rest)]), binding
    assert isinstance(expr, Apply)
    return _unparse_operator(expr, bare) or (_unparse_call(expr, bare), _ATOM)


def _unparse_operator(expr: Apply, bare: str) -> tuple[str, int] | None:
    def operands(at_least: int) -> list[str]:
        return [unparse(operand, bare, at_least) for operand in expr.operands]

    match expr.function:
        case "or" | "and":
            binding = _OR if expr.function == "or" else _AND
            return f" {expr.function} ".join(operands(binding + 1)), binding
        case "not":
            return f"not {operands(_NOT)[0]}", _NOT
        case "negate":
            return f"-{operands(_ATOM)[0]}", _SIGNED
        case "is null":
            return f"{operands(_SUM)[0]} is null", _PREDICATE
        case "between":
            return "{} between {} and {}".format(*operands(_SUM)), _PREDICATE
        case "in":
            value, *options = operands(_SUM)
            return f"{value} in ({', '.join(options)})", _PREDICATE
        case "=" | "!=" | "<" | "<=" | ">" | ">=":
            return f" {expr.function} ".join(operands(_SUM)), _PREDICATE
    return None


def _unparse_call(expr: Apply, bare: str) -> str:
    first, *rest = (unparse(operand, bare) for operand in expr.operands)
    match expr.function:
        case "case":
            arms = " ".join(map("when {} then {}".format, rest[::2], rest[1::2]))
            return f"case {arms} end" if first == "null" else f"case {arms} else {first} end"
        case "band":
            rest = [f"[{', '.join(rest)}]"]
        case "top_reasons":
            rest = ["{" + ", ".join(map("{}: {}".format, rest[::2], rest[1::2])) + "}"]
    return f"{expr.function}({', '.join([first, *rest])})"
