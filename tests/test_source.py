"""Rules for the source as a whole, and for the public API."""

import ast
import subprocess
import sys
from collections import Counter

import threeway
from tests.support import ROOT, SCREEN
from threeway_core import roughsets

MODULES = {
    path.relative_to(ROOT): ast.parse(path.read_text(encoding="utf-8"))
    for folder in ("threeway_core", "dsl", "pipelines")
    for path in (ROOT / folder).rglob("*.py")
}
PUBLIC = [
    (path, node)
    for path, module in MODULES.items()
    for node in module.body
    if isinstance(node, ast.ClassDef | ast.FunctionDef) and not node.name.startswith("_")
]


def test_each_public_class_and_function_has_a_docstring():
    assert len(PUBLIC) > 500
    assert [f"{path}: {node.name}" for path, node in PUBLIC if not ast.get_docstring(node)] == []


def test_no_public_class_name_is_declared_twice():
    names = Counter(node.name for _, node in PUBLIC if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_the_api_has_every_command_and_every_rough_set_function():
    for name in (*threeway.COMMANDS, *roughsets.__all__, *threeway.__all__):
        assert getattr(threeway, name).__name__ == name


def test_importing_the_api_loads_nothing_else():
    loaded = "[name for name in sys.modules if name.startswith(('threeway', 'duckdb'))]"
    code = f"import sys, threeway; print({loaded})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "['threeway']\n"


def test_the_views_come_as_arrow_tables(project):
    project.define(SCREEN, "id,score\na,0.5\nb,0.9\n").run(1)
    project.define(SCREEN, "id,score\na,0.1\n").run(2)
    for view in ("decisions", "decision_log"):
        rows = getattr(threeway, view)(project.spec).to_pylist()
        assert [tuple(row.values()) for row in rows] == project.query(f"FROM {view} ORDER BY event")
    assert threeway.decisions(project.ledger)["decision"].to_pylist() == ["accept", "reject"]
