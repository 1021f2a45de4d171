"""`threeway model`: its options, and its result as text."""

import textwrap
from collections.abc import Iterator
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import click

import threeway
from threeway.cli import options
from threeway.printing import counted, show, table

if TYPE_CHECKING:
    from threeway.commands.model import ModelListing
    from threeway.training.model_sheets import Row

_WIDEST_CELL = 60


@click.command("model")
@options.spec
@click.option("--out", type=click.Path(), help="A new file to save the scores' models in.")
@options.sources
@options.settings
@options.as_json
def command(as_json: bool, **arguments: Any) -> None:
    """Show each fitted model, and save them for `pinned:`."""
    show(threeway.model(**arguments), as_json, _lines)


def _lines(result: "ModelListing") -> Iterator[str]:
    if not result.models:
        yield "The spec has no model of a history or a file."
    for number, sheet in enumerate(result.models):
        yield from [""] * bool(number)
        origin = sheet.file or f"{counted(sheet.cases or 0, 'case')} of {sheet.history}"
        yield f"{sheet.name}: {sheet.kind}, from {origin}. {sheet.summary}"
        if sheet.table:
            yield from table(list(sheet.table[0]), list(_wrapped(sheet.table)))
    if result.out:
        yield ""
        yield f"Saved {', '.join(result.saved)} in {result.out}, for `pinned:`."


def _wrapped(rows: list["Row"]) -> Iterator[tuple[object, ...]]:
    """A long cell, such as a bin of many levels, goes on in the lines below."""
    for row in rows:
        cells = (
            textwrap.wrap(c, _WIDEST_CELL) if isinstance(c, str) else [c] for c in row.values()
        )
        yield from zip_longest(*cells)
