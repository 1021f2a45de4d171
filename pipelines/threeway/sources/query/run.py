"""The steps from a query's sources to its result."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from threeway.sources.parts import Part, SourceFile
from threeway.sources.query.analysis import Analysis
from threeway.sources.query.cell_checks import checked_value, error_at
from threeway.sources.query.conditions import DIVISION
from threeway.sources.query.folders import readable_folders
from threeway.sources.query.inputs import QueryInput
from threeway.sources.query.joins import refuse_near_misses
from threeway.sources.query.rewriting import rewritten, stopped_at
from threeway.sources.query.sandbox import run_in_sandbox
from threeway.sources.query.type_rules import Calls
from threeway.sources.query.uses import Use
from threeway_core.errors import DataError
from threeway_core.model.sources import Select
from threeway_core.sql.database import Database
from threeway_core.sql.selects import Tree, nodes, syntax_tree
from threeway_core.values import KEY, NUMBER, TEXT, ValueType, fold


def run_query(
    database: Database,
    label: str,
    source: Select,
    origins: Mapping[str, Sequence[SourceFile]],
    wanted: Mapping[str, ValueType],
) -> Part | None:
    """A query's result, which may have no rows. None only if a source has not even a header.

    `wanted` has the columns that the spec reads from the result.
    """
    tree = syntax_tree(database, source.sql)
    mentioned = [*wanted, *_names_in(tree)]
    inputs = [QueryInput(database, name, found, mentioned) for name, found in origins.items()]
    if not all(one.columns for one in inputs):
        return None
    folders = readable_folders(tree, mentioned, {name for one in inputs for name in one.columns})
    for one in inputs:
        one.add_folders(folders)
    tables = {fold(i.name): [(name, c.use) for name, c in i.columns.items()] for i in inputs}
    try:
        analysis = Analysis(tree, tables, Calls(database))
        _pass_on(wanted, dict(analysis.result))
        corrected = rewritten(database, tree, analysis.tests)
    except RecursionError:
        raise DataError(f"{label} is nested too deeply") from None
    columns = [column for one in inputs for column in one.read(label, source.inputs[one.name])]
    values = {column: checked_value(column, columns) for column in columns}
    for sides in analysis.joins:
        refuse_near_misses(sides, columns)
    files = {one.name: one.save(values) for one in inputs}
    zone = inputs[0].conventions.timezone if inputs else "UTC"
    try:
        result = run_in_sandbox(database, label, source.sql, files, zone, corrected)
    except DataError as error:
        stop = stopped_at(error.message)
        if stop and stop[0] == DIVISION:
            hint = "test the divisor first, or write `nullif(divisor, 0)` if that is meant"
            message = f"{label} divides by zero in a condition, which SQL would take for false"
            raise DataError(message, hint) from None
        raise (error_at(*stop, columns) if stop else error) from None
    for one in inputs:
        database.run(f"DROP TABLE {one.table}")
    # An NA that the query passes on is as much in doubt as it was in its file.
    in_doubt = {c.use for c in columns if c.is_text and c.source.may_have_markers}
    if any(one.column in in_doubt for _, use in analysis.result for one in use.lineage):
        result = replace(result, is_by_hand=True, footer_rows=0)
    return _with_notation_of([part for one in inputs for part in one.parts.values()], result)


def _pass_on(wanted: Mapping[str, ValueType], result: Mapping[str, Use]) -> None:
    """The spec's use of a column is one more use."""
    for name, kind in wanted.items():
        use = result.get(fold(name), Use())
        if kind == KEY:
            use.mark("key")
        elif kind == NUMBER or kind.is_time:
            use.prefer(kind)
        elif kind == TEXT:
            use.mark("returned as text")
        if kind == NUMBER:
            use.befall(".")


def _with_notation_of(inputs: Sequence[Part], result: Part) -> Part:
    """Text in the result may be the sources' or SQL's own, so a decimal comma is only a doubt."""
    unsure = [part for part in inputs if part.decimal != "."]
    if not unsure:
        return replace(result, decimal=".")
    has_commas = any(part.decimal or part.may_have_decimal_commas for part in unsure)
    return replace(result, may_have_decimal_commas=has_commas)


def _names_in(tree: Tree) -> list[str]:
    references = [n.get("column_names", [])[-1:] + n.get("using_columns", []) for n in nodes(tree)]
    return [name for names in references for name in names]
