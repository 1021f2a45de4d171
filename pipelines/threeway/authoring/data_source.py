"""The file or the query that `init` is given, and how a spec spells it."""

import os
import re
from pathlib import Path

from threeway.sources.databases.addresses import Address, is_sqlite_path
from threeway_core.model.sources import Env, File, Sql, is_object_url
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


def relative_to_spec(source: File | Sql, spec: Path) -> File | Sql:
    """The source with its path as a spec in that place must write it."""
    if isinstance(source, File):
        return source.model_copy(update={"path": _seen_from(spec, source.path)})
    if isinstance(source.database, str) and (file := Address.of(source.database, Path()).file):
        path = _seen_from(spec, os.path.relpath(file))
        return source.model_copy(
            update={"database": path if is_sqlite_path(path) else f"sqlite:///{path}"}
        )
    return source


def _seen_from(spec: Path, data: str) -> str:
    if is_object_url(data):
        return data
    absolute = Path(data).parent.resolve() / Path(data).name
    folder = spec.parent.resolve()
    is_far = Path(data).is_absolute() and not absolute.is_relative_to(folder.parent)
    is_far |= absolute.anchor != folder.anchor  # on another drive
    return (absolute if is_far else Path(os.path.relpath(absolute, folder))).as_posix()
