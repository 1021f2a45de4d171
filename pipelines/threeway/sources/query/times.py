"""Keeps a query's times right: its sources' are instants, and its calendar is the spec's zone's."""

from threeway.sources.casts import cells
from threeway.sources.parts import Part
from threeway.sources.query.trees import cast_to, prepared_cast
from threeway.sources.query.type_rules import cast_type, family
from threeway_core.sql.selects import Tree, arguments_of, call
from threeway_core.values import TEXT, TIMESTAMP

INSTANT = "TIMESTAMP WITH TIME ZONE"
UNORDERED_DATE = r"^\s*\d\d?[-/.]\d\d?[-/.]\d\d"  # the day or the month may come first

# In the sandbox, whose zone is the spec's, this gives the local time.
_READ = cells.converted("(x::VARCHAR)", "VARCHAR", TIMESTAMP, Part("", "", ()))
MACROS = rf"""
CREATE MACRO instant(x TIMESTAMP, zone) AS timezone(zone, x::TIMESTAMP),
    (x TIMESTAMPTZ, zone) AS x, (x, zone) AS x;
CREATE MACRO from_utc(x) AS [instant(_v, 'UTC') FOR _v IN [x]][1];
CREATE MACRO from_local(x) AS [instant(_v, current_setting('TimeZone')) FOR _v IN [x]][1];
CREATE MACRO wall_time(x TIMESTAMPTZ) AS x::TIMESTAMP, (x TIMESTAMP) AS x, (x DATE) AS x, (x) AS x;
CREATE MACRO to_local(x) AS [wall_time(_v) FOR _v IN [x]][1];
-- By itself, SQL empties 03.04.2026, and takes 03/04/26 for the year 3.
CREATE MACRO read_time(x) AS [CASE
    WHEN _r = TRY_CAST(x::VARCHAR AS TIMESTAMPTZ)::TIMESTAMP THEN x::VARCHAR::TIMESTAMPTZ
    WHEN _r IS NOT NULL THEN _r::TIMESTAMPTZ
    WHEN regexp_matches(x::VARCHAR, '{UNORDERED_DATE}') THEN stop('cast to time', x)::TIMESTAMPTZ
END FOR _r IN [{_READ}]][1];
-- DuckDB counts a day in which the clocks change as 24 hours, which is right only between dates.
CREATE MACRO is_midnight(t) AS t::TIMESTAMPTZ = date_trunc('day', t::TIMESTAMPTZ);
CREATE MACRO elapsed(a, b) AS CASE WHEN is_midnight(a) AND is_midnight(b)
    THEN a::TIMESTAMP - b::TIMESTAMP
    ELSE timezone('UTC', a::TIMESTAMPTZ) - timezone('UTC', b::TIMESTAMPTZ) END;
CREATE OR REPLACE MACRO paper_subtract(x, y) AS [CASE
    WHEN typeof(_o['x'] - _o['y']) = 'INTERVAL'
        AND '{INSTANT}' IN (typeof(_o['x']), typeof(_o['y']))
    THEN cast_to_type(elapsed(_o['x'], _o['y']), _o['x'] - _o['y'])
    ELSE if_float(_o['x'] - _o['y'], float_subtract(_o['x']::DOUBLE, _o['y']::DOUBLE))
    END FOR _o IN [{{'x': x, 'y': y}}]][1];
"""


def in_zone(node: Tree) -> Tree:
    """The node, corrected for the spec's time zone. Its operands are already corrected."""
    if node["class"] == "CAST" and node["child"]["class"] != "CONSTANT":
        return _cast(node)
    name, arguments = node.get("function_name", "").lower(), arguments_of(node)
    if len(arguments) == 1 and name.startswith(("epoch", "make_timestamp")):
        # A count from 1970 is of UTC, while a time with no offset is local.
        return call("from_utc", call(name, call("from_local", *arguments)))
    if name in ("||", "concat", "concat_ws"):  # a time is written as in a cast to text
        return call(
            name, *(a if a["class"] == "CONSTANT" else call("to_local", a) for a in arguments)
        )
    if name == "timezone" and len(arguments) == 2 and _is_in_utc(arguments[1]):
        # `t at time zone 'UTC' at time zone z` is how SQL asks for a UTC time in another zone.
        return call(name, arguments[0], call("from_utc", arguments_of(arguments[1])[1]))
    return node


def _is_in_utc(node: Tree) -> bool:
    zones = [one.get("literal", {}).get("text", "").upper() for one in arguments_of(node)[:-1]]
    return node.get("function_name") == "timezone" and zones == ["UTC"]


def _cast(node: Tree) -> Tree:
    name = cast_type(node)
    if family(name) == TEXT or name == "TIME":
        return prepared_cast(node, INSTANT, lambda time: cast_to("TIMESTAMP", time))
    if family(name) == TIMESTAMP and name.startswith(("DATE", "TIMESTAMP")):
        return prepared_cast(node, "VARCHAR", lambda text: call("read_time", text))
    return node
