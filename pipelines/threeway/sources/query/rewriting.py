"""Corrects a SELECT's tree where SQL by itself would give a wrong result without a word."""

import re
from collections.abc import Sequence
from typing import Any

from threeway.sources.query import arithmetic, conditions, letter_case, times
from threeway.sources.query.letter_case import TextTest
from threeway_core.sql.database import Database
from threeway_core.sql.selects import Tree, nodes, sql_of

# `stop` is a cast that fails. With `error`, DuckDB would refuse a mention of the result's alias.
_SHARED = """
CREATE MACRO stop(fate, x) AS ('stop:' || fate || ':' || hex(x::VARCHAR))::INTEGER;
CREATE MACRO if_type(x, name, yes, otherwise) AS
    CASE WHEN typeof(x) = name THEN coalesce(yes, otherwise) ELSE otherwise END;
"""
MACROS = _SHARED + arithmetic.MACROS + times.MACROS + letter_case.MACROS + conditions.MACROS


def stopped_at(message: str) -> tuple[str, str] | None:
    """The `Fate` and the text at which a guard stopped, if DuckDB's error is from a guard."""
    found = re.search(r"'stop:([a-z ]+):([0-9A-F]*)'", message)
    return (found[1], bytes.fromhex(found[2]).decode()) if found else None


def rewritten(database: Database, tree: Tree, tests: Sequence[TextTest]) -> str:
    """The corrected SELECT. The tree is changed in place, from its leaves up."""
    _keep_names(database, tree)
    guarded = {id(test.node): test for test in tests if test.columns}

    def visit(part: Any) -> None:
        # A table function's arguments cannot use the macros.
        if isinstance(part, dict) and part.get("type") != "TABLE_FUNCTION":
            for inner in part.values():
                visit(inner)
            if "class" in part:
                correct(part)
        elif isinstance(part, list):
            for inner in part:
                visit(inner)

    def correct(node: Tree) -> None:
        alias = node.pop("alias", "")
        plain = dict(node)
        better = times.in_zone(plain)
        better = arithmetic.on_paper(plain) if better is plain else better
        if test := guarded.get(id(node)):
            better = test.guarded(better, tests)
        node.clear()
        node.update(better, alias=alias)

    conditions.guard_conditions(tree)
    visit(tree)
    return sql_of(database, tree)


def _keep_names(database: Database, tree: Tree) -> None:
    """An outer query may mention `sum(x)` by that name."""
    for item in [item for node in nodes(tree) for item in node.get("select_list", ())]:
        if "alias" not in item and item["class"] in ("FUNCTION", "WINDOW", "CAST"):
            alone = {"type": "SELECT_NODE", "select_list": [item], "from_table": {"type": "EMPTY"}}
            text = sql_of(
                database, alone | {"cte_map": {}, "aggregate_handling": "STANDARD_HANDLING"}
            )
            item["alias"] = text.removeprefix("SELECT ")
