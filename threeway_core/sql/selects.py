"""What the SELECT of a `query` source may be: one statement that always gives the same rows."""

import json
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any

from threeway_core import sql
from threeway_core.errors import suggestion
from threeway_core.sql.database import Database
from threeway_core.values import fold

# A node of the syntax tree that DuckDB's `json_serialize_sql` gives.
Tree = dict[str, Any]

# These need no brackets.
_CLOCK_WORDS = {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}
_CLOCKS = {
    *_CLOCK_WORDS,
    *("now", "today", "ago", "transaction_timestamp", "get_current_time", "get_current_timestamp"),
    *("current_localtime", "current_localtimestamp"),
    *("pg_conf_load_time", "pg_postmaster_start_time"),
}
_SCHEMAS = {"main", "system", "pg_catalog", "system.main", "system.pg_catalog", "memory.main"}
_VARYING = """SELECT function_name FROM duckdb_functions()
    WHERE stability = 'VOLATILE' AND function_name != 'error'
    OR function_name IN ('current_setting', 'txid_current', 'version', 'reservoir_quantile')"""
_TABLE_FUNCTIONS = ("unnest", "range", "generate_series", "json_each")


def parse_select(text: str, tables: Collection[str]) -> Tree:
    """The tree of a SELECT over `tables`. Raises ValueError for anything that is refused."""
    tree, varying = _parsed(text)
    everything = list(nodes(tree))
    known = [*tables, *(cte["key"] for node in everything for cte in ctes_of(node))]
    orders = {id(order["expression"]) for node in everything for order in node.get("orders", ())}
    for node in everything:
        _refuse_other_data(node, known)
        _refuse_variation(node, varying)
        if not node.get("is_method"):  # left to `refuse_clock`
            _refuse_clock(node)
        if id(node) not in orders:  # ORDER BY ALL has the tree of COLUMNS(*)
            _refuse_unnamed_columns(node)
    return tree


def refuse_clock(text: str) -> None:
    """Raise ValueError if a SELECT reads the clock, even by a method such as `time.age()`.

    `parse_select` lets those pass, as runs in language 1 had them and must replay.
    """
    for node in nodes(_parsed(text)[0]):
        _refuse_clock(node)


@lru_cache  # as an editor checks a spec at each keystroke
def _parsed(text: str) -> tuple[Tree, set[str]]:
    """A SELECT's tree, which must not be changed, and the functions whose results vary."""
    with Database() as database:
        return syntax_tree(database, text), {name for (name,) in database.rows(_VARYING)}


def syntax_tree(database: Database, text: str) -> Tree:
    """The tree of one SELECT, with each `x.f(y)` as `f(x, y)`. Raises ValueError."""
    options = "skip_null := true, skip_empty := true"
    serialized = database.value(f"SELECT json_serialize_sql({sql.literal(text)}, {options})")
    try:
        parsed = json.loads(serialized)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if parsed.get("error_type") == "parser":
        raise ValueError(parsed["error_message"].splitlines()[0])
    if len(parsed.get("statements", ())) != 1:
        raise ValueError("it must be exactly one SELECT")
    tree: Tree = parsed["statements"][0]["node"]
    for node in nodes(tree):
        path = node["qualified_name"]["path"][:-1] if "function_name" in node else []
        if path and ".".join(path).lower() not in _SCHEMAS:
            plain = call(node["function_name"], column_node(*path), *arguments_of(node), like=node)
            node.clear()
            node.update(plain, is_method=True)
    return tree


def sql_of(database: Database, tree: Tree) -> str:
    """A SELECT's tree as text, with no semicolon or comment at its end."""
    serialized = json.dumps({"error": False, "statements": [{"node": tree}]})
    return str(database.value(f"SELECT json_deserialize_sql({sql.literal(serialized)})"))


def call(name: str, *arguments: Tree, like: Tree | None = None) -> Tree:
    """The tree of a call. It has the DISTINCT, FILTER, OVER and alias of the call `like`."""
    node = {"class": "FUNCTION", "type": "FUNCTION", "order_bys": {"type": "ORDER_MODIFIER"}}
    kept = {k: v for k, v in (like or node).items() if k not in ("schema", "catalog")}
    return kept | {
        "function_name": name,
        "qualified_name": {"path": [name]},
        "is_operator": False,
        "arguments": [{"expression": argument} for argument in arguments],
    }


def column_node(*path: str) -> Tree:
    """The tree of a column's name."""
    return {"class": "COLUMN_REF", "type": "COLUMN_REF", "column_names": list(path)}


def arguments_of(node: Tree) -> list[Tree]:
    """The arguments of a call."""
    return [argument["expression"] for argument in node.get("arguments", ())]


def nodes(tree: object) -> Iterator[Tree]:
    """Every node of a syntax tree, each before those within it."""
    pending = [tree]
    while pending:
        part = pending.pop()
        if isinstance(part, dict):
            yield part
            pending += part.values()
        elif isinstance(part, list):
            pending += part


def ctes_of(node: Tree) -> list[Tree]:
    """The entries of a query's WITH."""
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


def _refuse_clock(node: Tree) -> None:
    """Refuse to read the clock, since a run skips a query whose sources are unchanged."""
    name = node.get("function_name", ".".join(node.get("column_names", ()))).lower()
    is_age = name == "age" and len(arguments_of(node)) < 2
    if (name in _CLOCKS or is_age) if "function_name" in node else name in _CLOCK_WORDS:
        hint = "select the time, and compare it with `as_of` in a stage"
        raise ValueError(f"`{name}` reads the clock; {hint}")


def _refuse_variation(node: Tree, varying: Collection[str]) -> None:
    name = node.get("function_name", "").lower()
    if name in varying:
        raise ValueError(f"`{name}` gives another result each time")
    if "sample" in node:
        raise ValueError("a sample gives other rows each time")


def _refuse_unnamed_columns(node: Tree) -> None:
    """Refuse patterns of columns, which would hide the uses that give a column its type."""
    is_pattern = any(node.get(part) for part in ("columns", "expr", "replace_list", "rename_list"))
    if node.get("type") == "PIVOT" or (node.get("class") == "STAR" and is_pattern):
        raise ValueError("PIVOT, COLUMNS, REPLACE and RENAME are not supported; name each column")
