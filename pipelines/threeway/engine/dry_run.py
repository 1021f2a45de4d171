"""What a dry run does in place of committing."""

from pathlib import Path

from threeway.atomic import replacing
from threeway.ledger import RunTransaction
from threeway.outputs.clashes import refuse_clashing_file
from threeway.outputs.exports import export, read_headings
from threeway.outputs.rows import output_rows
from threeway.specs import folder_of
from threeway_core.errors import ThreewayError
from threeway_core.model.sources import OUTPUT_ENDINGS, File
from threeway_core.policy import DECISION_COLUMNS, Output
from threeway_dsl import Spec


def check_changes_file(path: Path, spec: Spec) -> None:
    """Stop unless a dry run's changes can go to this path without being taken for real ones."""
    if path.suffix.lower() not in OUTPUT_ENDINGS:
        message = f"--changes {path}: the name does not say which format to write"
        raise ThreewayError(message, f"end it in {', '.join(OUTPUT_ENDINGS)}")
    refuse_clashing_file(path, spec.policy, folder_of(spec))


def write_changes(transaction: RunTransaction, path: Path) -> None:
    """Write the changes of a sealed run, with the extra columns of all the spec's outputs."""
    database, ending = transaction.ledger.database, path.suffix.lower()
    headings = read_headings(database, path, ending) if path.exists() else []
    if headings != [] and not set(DECISION_COLUMNS) <= set(headings or ()):
        raise ThreewayError(f"--changes {path}: this is a file of other data", "write to another")
    extra = dict.fromkeys(one for output in transaction.spec.policy.outputs for one in output.extra)
    output = Output(destination=File(path=str(path)), changes=True, extra=tuple(extra))
    with replacing(path) as pending:
        export(database, output_rows(transaction, output), pending, ending)
