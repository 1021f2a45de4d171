"""Writes a spec's outputs so that a crash loses none and repeats none.

Each is first written under a hidden name, before the run commits, so an output that cannot be
written undoes the run. After the commit it is renamed. If a hidden file of changes is still there
at the next run, it was never delivered; once it is gone, it was.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePath

import duckdb

from dsl import Spec
from pipelines.exports import export
from pipelines.ledger import schema
from pipelines.ledger.draft import Draft
from pipelines.ledger.facts import item_keys
from pipelines.ledger.file import replace_durably, sync
from pipelines.ledger.inputs import Inputs
from pipelines.ledger.records import sha256_of
from pipelines.sources.parts import path_literal
from pipelines.specs import folder_of
from threeway_core import sql
from threeway_core.errors import ThreewayError
from threeway_core.expressions import Attribute, Column, Context
from threeway_core.policy import DECISION_COLUMNS, Output
from threeway_core.query import only, over
from threeway_core.scope import Scope
from threeway_core.terms import Term
from threeway_core.values import fold

_TABLES = """SELECT table_schema, table_name, table_type, list(column_name)
FROM information_schema.tables JOIN information_schema.columns
    USING (table_catalog, table_schema, table_name)
WHERE table_catalog = current_database() GROUP BY ALL"""


@dataclass(frozen=True)
class Delivery:
    folder: Path
    path: str  # as the spec has it, with the run's number filled in
    table: str = ""
    once: bool = False

    def __str__(self) -> str:
        return f"{self.target}:{self.table}" if self.table else str(self.target)

    @property
    def target(self) -> Path:
        return self.folder / self.path

    @property
    def pending(self) -> Path:
        table = f".{sha256_of(self.table)[:12]}" if self.table else ""
        return self.target.with_name(f".{self.target.name}{table}.pending")

    def publish(self) -> None:
        if not self.table:
            return replace_durably(self.pending, self.target)
        create = "CREATE TABLE IF NOT EXISTS" if self.once else "CREATE OR REPLACE TABLE"
        rows = f"read_parquet({path_literal(self.pending)}, hive_partitioning = false)"
        with self._connect() as database:
            [(catalog,)] = database.execute("SELECT current_database()").fetchall()
            catalog, place, name = map(sql.identifier, (catalog, *_schema_and_name(self.table)))
            database.execute(
                f"""CREATE SCHEMA IF NOT EXISTS {catalog}.{place};
                {create} {catalog}.{place}.{name} AS FROM {rows}"""
            ).fetchall()
        return self.pending.unlink()

    def is_taken(self) -> bool:
        """Also finds out, while the run can still be undone, whether a table can be written."""
        if not (self.table and self.target.exists()):
            return self.target.exists()
        with self._connect() as database:
            tables = database.execute(_TABLES).fetchall()
        for place, name, kind, columns in tables:
            if (fold(place), fold(name)) == tuple(map(fold, _schema_and_name(self.table))):
                if kind == "VIEW" or not set(DECISION_COLUMNS) <= set(columns):
                    raise OSError("a view or a table of other data has that name")
                return True
        return False

    def writes_table(self, name: str) -> bool:
        return _schema_and_name(fold(name)) == _schema_and_name(fold(self.table))

    def _connect(self) -> duckdb.DuckDBPyConnection:
        is_new = not self.target.exists()
        compatible = {"storage_compatibility_version": schema.STORAGE_VERSION} if is_new else {}
        return duckdb.connect(self.target.absolute(), config={**compatible})


def _schema_and_name(table: str) -> tuple[str, str]:
    place, _, name = table.rpartition(".")
    return place or "main", name


def delivery_of(spec: Spec, output: Output, run: int | str) -> Delivery:
    names = (output.destination.path, getattr(output.destination, "name", ""))
    path, table = (name.replace("{run}", str(run)) for name in names)
    return Delivery(folder_of(spec), path, table, once=output.changes)


def claim(draft: Draft, adopt: bool = False) -> list[str]:
    return finish_earlier_deliveries(draft)


def finish_earlier_deliveries(draft: Draft) -> list[str]:
    recorded = draft.previous.deliveries if draft.previous else []
    deliveries = [Delivery(folder_of(draft.spec), d["path"], d["table"], True) for d in recorded]
    late = [delivery for delivery in deliveries if delivery.pending.exists()]
    return publish(late, draft.number - 1)


def _deliveries(draft: Draft) -> list[Delivery]:
    return [delivery_of(draft.spec, output, draft.number) for output in draft.spec.policy.outputs]


def seal(draft: Draft) -> None:
    """Seal a run, with the changes that it owes."""
    draft.record.deliveries = [
        {"path": d.path, "table": d.table} for d in _deliveries(draft) if d.once
    ]
    draft.seal()


def commit(draft: Draft) -> list[Delivery]:
    """Prepare a sealed run's outputs and commit it. `publish` then puts them in place."""
    outputs, deliveries = draft.spec.policy.outputs, _deliveries(draft)
    try:
        for output, delivery in zip(outputs, deliveries, strict=True):
            with _blaming(delivery, "nothing was committed"):
                _prepare(draft, output, delivery)
    except BaseException:
        for delivery in deliveries:
            with suppress(OSError):
                delivery.pending.unlink()
        raise
    draft.ledger.commit()
    return deliveries


def publish(deliveries: list[Delivery], run: int) -> list[str]:
    for delivery in deliveries:
        with _blaming(delivery, f"run {run} is committed, and the next run will write this"):
            delivery.publish()
    return [str(delivery) for delivery in deliveries]


@contextmanager
def _blaming(delivery: Delivery, consequence: str) -> Iterator[None]:
    try:
        yield
    except (OSError, duckdb.OperationalError, duckdb.CatalogException) as error:
        cause = getattr(error, "strerror", None) or str(error).splitlines()[0]
        raise ThreewayError(f"{delivery} cannot be written: {cause}", consequence) from None


def _prepare(draft: Draft, output: Output, delivery: Delivery) -> None:
    if delivery.target.is_dir():
        raise OSError("it is a folder")
    if delivery.is_taken() and delivery.once:
        hint = "changes are never written twice; move it away, or choose another path"
        raise ThreewayError(f"{delivery} is already there", hint)
    delivery.target.parent.mkdir(parents=True, exist_ok=True)
    ending = ".parquet" if delivery.table else PurePath(delivery.path).suffix.lower()
    export(draft.ledger.database, _rows(draft, output), delivery.pending, ending)
    sync(delivery.pending)


def _rows(draft: Draft, output: Output) -> str:
    policy = draft.spec.policy
    events = schema.standing()
    if output.changes:
        is_change = f"run = {draft.number} AND decision IS DISTINCT FROM previous"
        events = f"(FROM {schema.log()} WHERE {is_change})"
    subjects = f"FROM {events} JOIN {item_keys(draft.ledger, len(policy.items.key))} USING (item)"
    scope = policy.scope()
    if any(not _is_of_decision(leaf) for leaf in policy.reader.leaves(output)):
        inputs = Inputs(draft.ledger, policy, draft.number)
        subjects, scope.doubts = inputs.decided_on(events), inputs.doubts
    for name, kind in DECISION_COLUMNS.items():
        scope.provide(Context(name=name), Term(name, kind, cheap=True))
    columns = schema.public_keys(policy.items.key) | {name: name for name in DECISION_COLUMNS}
    columns = with_attributes(columns, scope, output.extra)
    columns |= {":item": "item", ":wanted": scope.condition(output.when, "when")}
    rows = only(over(subjects, scope.query.select(sql.select_list(columns))), ":wanted")
    return f'SELECT * EXCLUDE ":item" FROM ({rows}) ORDER BY ":item"'


def _is_of_decision(leaf: object) -> bool:
    return isinstance(leaf, Context) and leaf.name in DECISION_COLUMNS


def with_attributes(
    columns: dict[str, str], scope: Scope, attributes: Iterable[Attribute]
) -> dict[str, str]:
    """`columns`, then each attribute under its label, or `input_LABEL` where that is taken."""
    columns = dict(columns)
    for attribute in attributes:
        expr, name = attribute.expr, attribute.label.replace("`", "")
        while fold(name) in map(fold, columns):
            name = f"input_{name}"
        is_date = isinstance(expr, Column) and scope.types[expr].name == "date"
        columns[name] = f"{scope.term(expr)}{'::DATE' if is_date else ''}"
    return columns
