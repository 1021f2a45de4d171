"""A command is a thin function: its SQL is in the folder of its topic."""

import ast
import re
from pathlib import Path

import pytest

import threeway

MODULES = sorted((Path(threeway.__file__).parent / "commands").glob("*.py"))

# A command may open a database for others to query, and that is all.
ALLOWED = "threeway_core.sql.database.Database"
SQL_MODULES = ("threeway_core.sql.", "threeway.ledger.schema.", "duckdb.")
QUERY_METHODS = {"run", "rows", "records", "value", "connection"}
SQL = re.compile(
    r"\b(SELECT|FROM|WHERE|JOIN|CREATE|INSERT|UPDATE|DELETE|CASE WHEN|(GROUP|ORDER) BY"
    r"|AS|AND|OR|NOT|IN|NULL)\b"
    r"|\w !?= '|\b(count|coalesce)\(|::[A-Z]|\bledger_(runs|format|texts)\b"
)


def sql_in(source):
    """The imports, queries and strings by which a module deals in SQL."""
    nodes = list(ast.walk(ast.parse(source)))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    imported, found = [], []
    for node in nodes:
        match node:
            case ast.Import(names=names):
                imported += [alias.name for alias in names]
            case ast.ImportFrom(module=module, names=names):
                imported += [f"{module}.{alias.name}" for alias in names]
            case ast.Attribute(value=ast.Name(id="database") | ast.Attribute(attr="database")):
                found += [ast.unparse(node)] if node.attr in QUERY_METHODS else []
            case ast.Constant(value=str(text)) if node not in docstrings and SQL.search(text):
                found.append(text)
    return found + [n for n in imported if n != ALLOWED and f"{n}.".startswith(SQL_MODULES)]


def test_every_command_is_among_the_modules():
    assert {path.stem for path in MODULES} >= set(threeway.COMMANDS)


@pytest.mark.parametrize("path", MODULES, ids=lambda path: path.stem)
def test_a_command_holds_no_sql(path):
    assert sql_in(path.read_text(encoding="utf-8")) == []


@pytest.mark.parametrize(
    "source",
    [
        "from threeway_core import sql",
        "from threeway_core.sql.pipeline import over",
        "from threeway.ledger import schema",
        "import duckdb",
        "database.value(query)",
        "opened.database.rows(query)",
        'query = f"FROM {table}"',
        "condition = \"decision != 'defer'\"",
        'answers.refuse("item IS NULL")',
    ],
)
def test_sql_is_found(source):
    assert sql_in(source)
