"""What a cluster's workers do. Only paths travel through Dask: queries and rows are in files."""

import os
import uuid
from collections.abc import Sequence
from pathlib import Path

import duckdb

from threeway.ledger import WrittenFile, hash_and_sync, write_parquet
from threeway.version import VERSION
from threeway_core.sql.database import Database

VERSIONS = f"threeway {VERSION} and DuckDB {duckdb.__version__}"


def write_part(script: str, views: str | None, threads: int) -> list[WrittenFile] | str:
    """Write and hash the rows of the query in a file, beside it; or say what went wrong.

    That quotes no data. `views` is a file of the statements that the query needs before it.
    """
    query = Path(script)
    if not query.exists():
        return f"a worker cannot see {query.parent}"
    try:
        with Database({"threads": str(threads)}) as database:
            if views:
                database.run(Path(views).read_text(encoding="utf-8"))
            # The same part may be given out twice, so each attempt has a folder of its own.
            attempt = query.with_name(uuid.uuid4().hex)
            files = write_parquet(database, query.read_text(encoding="utf-8"), attempt)
        return [WrittenFile(path, rows, hash_and_sync(path)) for path, rows in files.items()]
    except (OSError, UnicodeError, duckdb.Error) as error:
        return f"a worker failed with {type(error).__name__}"


def versions() -> str:
    """The versions of this process's threeway and DuckDB."""
    return VERSIONS


def identify(paths: Sequence[str]) -> list[tuple[int, int] | None]:
    """The size and time of each file that this process may read, to tell it from a namesake."""
    found = [Path(path).stat() if os.access(path, os.R_OK) else None for path in paths]
    return [one and (one.st_size, one.st_mtime_ns) for one in found]
