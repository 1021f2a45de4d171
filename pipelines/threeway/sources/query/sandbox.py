"""Runs a SELECT in a database that holds its sources and can reach nothing else."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import duckdb

from threeway.sources.formats.files import open_parquet
from threeway.sources.parts import Part, path_literal
from threeway.sources.query.rewriting import MACROS
from threeway.sources.query.times import INSTANT
from threeway_core import sql
from threeway_core.errors import DataError
from threeway_core.sql.database import Database


def run_in_sandbox(
    database: Database,
    label: str,
    text: str,
    files: Mapping[str, Path],
    timezone: str = "UTC",
    rewritten: str | None = None,
) -> Part:
    """The result of the SELECT `rewritten`, run with nothing in reach but `files`.

    `text`, the SELECT as written, names its columns and is what errors of SQL are about.
    """
    result = database.scratch_file(".parquet")
    # With more threads, the order of rows and the last digits of a variance would vary.
    limits = {
        "threads": "1",
        "memory_limit": database.value("SELECT current_setting('memory_limit')"),
    }
    with Database(limits, scratch_in=result.parent) as sandbox:
        for name, path in files.items():
            rows = f"read_parquet({path_literal(path)}, hive_partitioning = false)"
            sandbox.run(f"CREATE TABLE {sql.identifier(name)} AS FROM {rows}")
        sandbox.run(
            f"""{MACROS}; SET TimeZone = {sql.literal(timezone)}; SET Calendar = 'gregorian';
            SET allowed_paths = {sql.literal([str(result)])};
            SET enable_external_access = false; SET lock_configuration = true"""
        )
        try:
            names = sandbox.connection.sql(text).columns
            relation = sandbox.connection.sql(rewritten or text)
            columns = [
                _storable(f"#{n}", str(t), timezone) for n, t in enumerate(relation.types, 1)
            ]
            select = sql.select_list({f"c{n}": column for n, column in enumerate(columns)})
            relation.select(select).write_parquet(str(result), use_tmp_file=False)
        except duckdb.Error as error:
            cause, *details = str(error).split("\n\n")[0].splitlines()
            hint = " ".join(details[:1]).strip() or None
            raise DataError(f"{label} failed: {cause}", hint) from None
    part = open_parquet(database, result, label)
    return replace(
        part, headings=[replace(h, name=n) for h, n in zip(part.headings, names, strict=True)]
    )


def _storable(column: str, kind: str, timezone: str) -> str:
    if kind in ("HUGEINT", "UHUGEINT", "BIGNUM"):  # which Parquet would hold as a float
        return f"{column}::VARCHAR::DECIMAL(38, 0)"
    return f"{column}::TIMESTAMP" if kind == INSTANT and timezone == "UTC" else column
