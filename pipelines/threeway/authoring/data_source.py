"""A query that is given to `init` in place of a file, and how a spec spells it."""

import re

from threeway_core.model.sources import Env, Sql
from threeway_dsl import parse
from threeway_dsl.formatting.unparse import unparse_value


def sql_source(data: str) -> Sql | None:
    """The source that `data` writes as a spec would, if it is a `sql(…)`."""
    if not re.match(r"(?i)\s*sql\s*\(", data):
        return None
    text = f"history past = {data} good when true\n"
    text += 'decision d\nitems rows = file("rows.csv") key id\nstage s { accept when true }'
    source = parse(text, "DATA").policy.histories[0].source
    assert isinstance(source, Sql)
    return source


def sql_arguments(source: Sql) -> str:
    """The database and the query, as a call has them."""
    database = source.database
    if isinstance(database, Env):
        return f"env({unparse_value(database.name)}), {unparse_value(source.query)}"
    return f"{unparse_value(database)}, {unparse_value(source.query)}"
