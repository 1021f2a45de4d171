"""`threeway erase`: its options, and its result as text."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import threeway
from threeway.cli import options
from threeway.printing import committed_lines, counted, show

if TYPE_CHECKING:
    from threeway.commands.erase import Erased


@click.command("erase")
@options.spec
@click.argument("keys", metavar="KEY...", nargs=-1, required=True)
@click.option("--by", metavar="NAME", help="Who asks.")
@click.option("--all-evidence", is_flag=True, help="Also rows that later items could share.")
@options.manual_run
def command(spec: str, keys: tuple[str, ...], as_json: bool, **arguments: Any) -> None:
    """Remove items' keys and values from the ledger, for good."""
    show(threeway.erase(spec, *keys, **arguments), as_json, _lines)


def _lines(result: "Erased") -> Iterator[str]:
    yield from committed_lines(f"erased {counted(result.erased, 'item')}", result)
    if result.evidence_kept:
        rows = counted(result.evidence_kept, "row")
        yield f"Kept {rows} of evidence that later items may share; `--all-evidence` erases those."
    yield "Their sources are as they were. Runs leave them out until `threeway readmit`."
