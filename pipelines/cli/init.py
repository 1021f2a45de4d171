import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import pipelines
from pipelines.cli import options
from pipelines.cli.printing import counted, show

if TYPE_CHECKING:
    from pipelines.commands.init import FirstSpec


@click.command("init")
@click.argument("data", type=click.Path())
@click.option("--decision", metavar="COLUMN", required=True, help="How each case turned out.")
@click.option("--good", metavar="VALUE", required=True, help="That column's value for a good case.")
@click.option("--out", type=click.Path(), help="The spec to write. Default: DATA's name with .3wd.")
@click.option("--null", "nulls", metavar="TEXT", multiple=True, help="Marks a missing value.")
@click.option("--encoding", help="The file's encoding. Default: UTF-8.")
@click.option("--delimiter", help="The character between a file's cells.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The file's decimal mark.")
@click.option("--header-row", type=click.IntRange(1), help="The row that names the columns.")
@click.option("--footer-rows", type=click.IntRange(0), help="Rows to drop from the end.")
@click.option("--sheet", help="The sheet of a workbook.")
@options.as_json
def command(
    data: str, decision: str, good: str, out: str | None, as_json: bool, **file_options: Any
) -> None:
    """Write a first spec from a table of past cases."""
    result = pipelines.init(data, decision=decision, good=good, out=out, file_options=file_options)
    show(result, as_json, _lines)


def _lines(result: "FirstSpec") -> Iterator[str]:
    yield f"Wrote {result.path} from {counted(result.cases, 'case')}, {result.good:,} of them good."
    yield f"  key         {result.key or 'the row number'}"
    yield f"  attributes  {', '.join(result.attributes)}"
    yield from (f"  left out    {name}: {why}" for name, why in result.left_out.items())
    yield from (f"Warning: {warning}" for warning in result.warnings)
    yield f"Next: put in your own losses, then `threeway backtest {shlex.quote(result.path)}`."
