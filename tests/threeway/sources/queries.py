"""Runs a query by itself, over sources that are given as CSV text or as Arrow tables."""

import pyarrow.parquet as pq

from threeway.sources.query import run_query
from threeway.sources.resolver import SourceResolver
from threeway_core.model.sources import File, Select
from threeway_core.sql.database import Database


def rows_of(folder, select, zone="UTC", options=None, **sources):
    files = {}
    for name, content in sources.items():
        path = folder / f"{name}.{'csv' if isinstance(content, str) else 'parquet'}"
        path.write_text(content) if isinstance(content, str) else pq.write_table(content, path)
        files[name] = File(path=path.name, **options or {})
    with Database() as database:
        finder = SourceResolver(database, folder, timezone=zone)
        origins = {name: finder.origins(name, file, True) for name, file in files.items()}
        part = run_query(database, "the query", Select(sql=select, **files), origins, {})
        return part and database.rows(f"FROM {part.relation}")


def answer(folder, select, **arguments):
    [(value,)] = rows_of(folder, select, **arguments)
    return value
