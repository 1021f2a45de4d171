"""`threeway init`: its options, and its result as text."""

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import threeway
from threeway.cli import options
from threeway.printing import counted, show

if TYPE_CHECKING:
    from threeway.commands.init import FirstSpec


@click.command("init")
@click.argument("data", type=click.Path())
@click.option("--decision", metavar="COLUMN", required=True, help="How each case turned out.")
@click.option("--good", metavar="VALUE", required=True, multiple=True, help="A good case's value.")
@click.option(
    "--bad", metavar="VALUE", multiple=True, help="A bad case's, if there are others too."
)
@click.option("--out", type=click.Path(), help="The spec to write. Default: DATA's name with .3wd.")
@options.data_file
@options.as_json
def command(as_json: bool, **arguments: Any) -> None:
    """Write a first spec from a table of past cases: a file, or a sql(…) as a spec has it."""
    result = threeway.init(**arguments)
    show(result, as_json, _lines)


def _lines(result: "FirstSpec") -> Iterator[str]:
    yield f"Wrote {result.path} from {counted(result.cases, 'case')}, {result.good:,} of them good."
    yield f"  key         {result.key or 'the row number'}"
    yield f"  attributes  {', '.join(result.attributes)}"
    yield from (f"  left out    {name}: {why}" for name, why in result.left_out.items())
    yield from (f"Warning: {warning}" for warning in result.warnings)
    yield f"Next: put in your own losses, then `threeway backtest {shlex.quote(result.path)}`."
