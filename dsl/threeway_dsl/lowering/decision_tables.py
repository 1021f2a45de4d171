"""Reads a `table` as the `let` with a `case` that it stands for."""

from lark import Token, Tree

from threeway_core.model.decision_tables import TableDefinition
from threeway_core.model.expressions import Apply
from threeway_core.values import fold
from threeway_dsl.diagnostics import Findings, SourceError, Syntax, UndefinedNameError, span_of
from threeway_dsl.lowering.expressions import Lowering
from threeway_dsl.parsing.parser import bare_name, parts, unquoted


def as_let(table: Syntax, findings: Findings) -> Syntax:
    """The syntax of a table's `let`, with each part at its cell. A wrong table is null."""
    value = _keyword("null", table)
    with findings.collecting():
        header, place = _header(table)
        arms = []
        for row in parts(table)[2:]:
            with findings.collecting():
                arms.append(_arm(header, place, row))
        value = _at(table, "case", *arms, None)
    return _at(table, "let", parts(table)[0], value)


def read_table(lowering: Lowering, table: Syntax, name: str) -> TableDefinition | None:
    """The inputs and rows of a table, once types are settled; None if its `let` has an error."""
    case = lowering.names.lets.get(name)
    if not isinstance(case, Apply):
        return None
    for number, row in enumerate(parts(table)[2:], 1):
        lowering.names.places["row", name, number] = span_of(row)
    header, place = _header(table)
    inputs = [lowering.typed(cell) for cell in header[:place] + header[place + 1 :]]
    return TableDefinition(
        inputs=tuple((one.expr, one.type.settled) for one in inputs), rows=case.operands[1::2]
    )


def _header(table: Syntax) -> tuple[list[Syntax], int]:
    """The cells of the header, and the place among them of the table's own name."""
    token, *rows = parts(table)
    name = unquoted(token)
    if len(rows) < 2:
        raise UndefinedNameError(token, "a table needs a header and at least one row")
    header = parts(rows[0])
    places = [n for n, cell in enumerate(header) if fold(unquoted(_word(cell))) == fold(name)]
    if len(places) != 1 or len(header) == 1:
        message = f"this header needs the table's inputs, and one column `{name}` for its value"
        raise UndefinedNameError(rows[0], message, f"write it like `grade | age | {name}`")
    for cell in header:
        if cell.data == "cell_tests":
            raise SourceError(cell, "a header names an input", "put this test in a row below it")
    return header, places[0]


def _arm(header: list[Syntax], place: int, row: Syntax) -> Syntax:
    cells = parts(row)
    if len(cells) != len(header):
        raise SourceError(row, f"this row has {len(cells)} cells, but the header has {len(header)}")
    value = cells[place]
    if value.data == "cell_tests" or _word(value).casefold() == "any":
        raise SourceError(value, "this column holds the table's value, so it cannot be a test")
    pairs = (pair for n, pair in enumerate(zip(header, cells, strict=True)) if n != place)
    tests = [test for subject, cell in pairs for test in _tests(subject, cell)]
    if len(tests) > 1:
        return _at(row, "arm", _at(row, "both", *tests), value)
    return _at(row, "arm", tests[0] if tests else _keyword("true", row), value)


def _tests(subject: Syntax, cell: Syntax) -> list[Syntax]:
    if cell.data == "cell_tests":
        return [_at(t, t.data.removeprefix("cell_"), subject, *t.children) for t in parts(cell)]
    match cell.data, parts(cell):
        case "sum", [Tree(data="number"), "-", Tree(data="number")]:
            hint = "write a range as `between 18 and 25`, or as `>= 18 and < 25`"
            raise SourceError(cell, "this is a subtraction, not a range", hint)
    is_any = _word(cell).casefold() == "any"
    return [] if is_any else [_at(cell, "comparison", subject, Token("EQ", "="), cell)]


def _word(cell: Syntax) -> Token:
    """The name that is all of a cell, or else a blank."""
    return bare_name(cell) or Token("NAME", " ")


def _keyword(word: str, at: Syntax) -> Syntax:
    return _at(at, "keyword", Token(word.upper(), word))


def _at(place: Syntax, kind: str, *children: Syntax | Token | None) -> Syntax:
    return Tree(kind, list(children), place.meta)  # type: ignore[arg-type]
