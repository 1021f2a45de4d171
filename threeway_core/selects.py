"""What the SELECT of a `query` source may be: one statement that always gives the same rows."""

import json
from collections.abc import Collection, Iterator
from typing import Any

from threeway_core import sql
from threeway_core.database import Database
from threeway_core.errors import suggestion
from threeway_core.values import fold

# A node of the syntax tree that DuckDB's `json_serialize_sql` gives.
Tree = dict[str, Any]

_CLOCKS = {
    *("now", "today", "ago", "transaction_timestamp", "get_current_time", "get_current_timestamp"),
    *("current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"),
    *("current_localtime", "current_localtimestamp"),
    *("pg_conf_load_time", "pg_postmaster_start_time"),
}
_VARYING = """SELECT function_name FROM duckdb_functions()
    WHERE stability = 'VOLATILE' AND function_name != 'error'
    OR function_name IN ('current_setting', 'txid_current', 'version', 'reservoir_quantile')"""
_TABLE_FUNCTIONS = ("unnest", "range", "generate_series", "json_each")


def parse_select(text: str, tables: Collection[str]) -> Tree:
    """The tree of a SELECT over `tables`. Raises ValueError for anything that is refused."""
    with Database() as database:
        serialize = (
            f"SELECT json_serialize_sql({sql.literal(text)}, skip_null := true, skip_empty := true)"
        )
        try:
            parsed = json.loads(database.value(serialize))
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
        varying = {name for (name,) in database.rows(_VARYING)}
    if parsed.get("error_type") == "parser":
        raise ValueError(parsed["error_message"].splitlines()[0])
    if len(parsed.get("statements", ())) != 1:
        raise ValueError("it must be exactly one SELECT")
    tree: Tree = parsed["statements"][0]["node"]
    everything = list(nodes(tree))
    known = [*tables, *(cte["key"] for node in everything for cte in ctes_of(node))]
    orders = {id(order["expression"]) for node in everything for order in node.get("orders", ())}
    for node in everything:
        _refuse_other_data(node, known)
        _refuse_variation(node, varying)
        if id(node) not in orders:  # ORDER BY ALL has the tree of COLUMNS(*)
            _refuse_unnamed_columns(node)
    return tree


def nodes(tree: object) -> Iterator[Tree]:
    pending = [tree]
    while pending:
        part = pending.pop()
        if isinstance(part, dict):
            yield part
            pending += part.values()
        elif isinstance(part, list):
            pending += part


def ctes_of(node: Tree) -> list[Tree]:
    return list(node.get("cte_map", {}).get("map", ()))


def _refuse_other_data(node: Tree, known: Collection[str]) -> None:
    if node.get("type") == "BASE_TABLE":
        name = ".".join(node["qualified_name"]["path"])
        if fold(name) not in map(fold, known):
            hint = suggestion(name, known) or 'name it after the SQL, as in `events: file("…")`'
            raise ValueError(f"it has no source called `{name}`; {hint}")
    elif node.get("type") == "TABLE_FUNCTION":
        name = node["function"]["function_name"].lower()
        if name not in _TABLE_FUNCTIONS:
            raise ValueError(f"it may read only the sources named after the SQL, not `{name}(…)`")
    elif node.get("type") == "SHOW_REF" or not _is_reading(node.get("query_node")):
        raise ValueError("it must be exactly one SELECT")


def _is_reading(cte: Tree | None) -> bool:
    return cte is None or cte["type"] in ("SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE")


def _refuse_variation(node: Tree, varying: Collection[str]) -> None:
    """A run skips a query whose sources are unchanged, and `as_of` is its only clock."""
    name = node.get("function_name", ".".join(node.get("column_names", ()))).lower()
    if name in _CLOCKS or (name == "age" and len(node.get("arguments", ())) == 1):
        hint = "select the time, and compare it with `as_of` in a stage"
        raise ValueError(f"`{name}` reads the clock; {hint}")
    if "function_name" in node and name in varying:
        raise ValueError(f"`{name}` gives another result each time")
    if "sample" in node:
        raise ValueError("a sample gives other rows each time")


def _refuse_unnamed_columns(node: Tree) -> None:
    """A column gets its type from its uses, which these would hide."""
    is_pattern = any(node.get(part) for part in ("columns", "expr", "replace_list", "rename_list"))
    if node.get("type") == "PIVOT" or (node.get("class") == "STAR" and is_pattern):
        raise ValueError("PIVOT, COLUMNS, REPLACE and RENAME are not supported; name each column")
