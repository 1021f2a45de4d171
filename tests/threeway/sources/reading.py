"""Reads files as a run does, without a spec or a ledger."""

import io
import os
from dataclasses import replace

import openpyxl

from threeway.sources.parts import Conventions
from threeway.sources.resolver import SourceResolver
from threeway.sources.rows import Field, Rows
from threeway_core.model.sources import File
from threeway_core.sql.database import Database
from threeway_core.values import KEY


def workbook(change=None, **sheets):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(list(row))
    if change:
        change(book)
    book.save(saved)
    return saved.getvalue()


def read_rows(project, files, columns, conventions=None, **options):
    for name, content in files.items():
        os.utime(project.write(name, content), (0, 0))  # long finished, however it ends
    fields = [Field(n, kind, n, n, required=kind == KEY) for n, kind in columns.items()]
    conventions = conventions or Conventions()
    with Database() as database:
        finder = SourceResolver(database, project.folder)
        sources = [File(path=name, **options) for name in files]
        origins = [
            replace(origin, conventions=conventions)
            for source in sources
            for origin in finder.origins("f", source, required=True)
        ]
        table = Rows(database, origins, sources[0], fields).to_table()
        return database.rows(f"SELECT * EXCLUDE (entry, invalid) FROM {table} ORDER BY entry")
