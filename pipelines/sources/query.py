"""Runs the SELECT of a `query` source, in a database that holds its sources and nothing else."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb

from pipelines.sources.clues import Calls, Use, family
from pipelines.sources.formats import open_parquet
from pipelines.sources.parts import Origin, Part, path_literal
from pipelines.sources.query_text import QueryText
from pipelines.sources.rows import Field, Rows
from pipelines.sources.uses import Uses
from threeway_core import sql
from threeway_core.database import Database
from threeway_core.errors import DataError
from threeway_core.selects import Tree, nodes, parse_select
from threeway_core.sources import Select
from threeway_core.values import KEY, NUMBER, SEQUENCE, TEXT, TIMESTAMP, ValueType, fold

_AS_READ = {"DOUBLE": NUMBER, "FLOAT": NUMBER, "DATE": ValueType(name="date")}


@dataclass(frozen=True)
class _Column:
    """A column of one of the query's sources."""

    name: str
    stored_as: str  # DuckDB's type, where every file has the same one
    use: Use

    def reading(self, label: str) -> tuple[ValueType, str | None]:
        """The type to read it as, and any SQL type that it then goes back to."""
        use, stored = self.use.root, family(self.stored_as)
        if stored == TEXT:
            return self._type_by_use(label), None
        meets_text = "untyped" in use.marks and use.is_identity and not use.is_computed
        if stored == NUMBER and meets_text:
            return KEY, None  # the integer 42 meets the text 42, and not 0042
        if self.stored_as in _AS_READ:
            return _AS_READ[self.stored_as], None
        is_timestamp = stored == TIMESTAMP and self.stored_as.startswith("TIMESTAMP")
        return (TIMESTAMP, None) if is_timestamp else (TEXT, self.stored_as)

    def _type_by_use(self, label: str) -> ValueType:
        use = self.use.root
        if not use.is_computed:
            if use.is_identity or use.marks & {"text", "cast from text"}:
                return KEY if use.is_identity else TEXT
            is_time = use.equals_a_time and not use.is_seen_as_text
            return use.prefers or (TIMESTAMP if is_time else TEXT)
        if "key" in use.marks or (use.is_identity and not use.needs):
            message = f"{label}: `{self.name}` is a key, so it is text, but is sorted or computed"
            hint = f"say there what you mean: `{self.name}::text`, `::bigint` or `::date`"
            raise DataError(message, hint)
        if use.prefers and use.needs in (None, family(use.prefers.sql)):
            return use.prefers  # which may have a date format
        return use.needs or (TIMESTAMP if "like a date" in use.marks else SEQUENCE)


class _Input:
    """One source of a query, opened but not yet read."""

    def __init__(self, name: str, origins: Sequence[Origin], mentioned: Sequence[str]) -> None:
        self.name = name
        parts = [origin.open(mentioned) for origin in origins]
        self.origins = [origin.opened(part) for origin, part in zip(origins, parts, strict=True)]
        self.parts = {place: part for place, part in enumerate(parts) if part}
        headings = [h for part in self.parts.values() for h in part.headings if h.name.strip()]
        names = {fold(heading.name): " ".join(heading.name.split()) for heading in headings}
        self.columns: dict[str, _Column] = {}
        for folded, spelt in names.items():
            types = {heading.type for heading in headings if fold(heading.name) == folded}
            stored_as = types.pop() if len(types) == 1 else "VARCHAR"
            self.columns[folded] = _Column(spelt, stored_as, _use_of(stored_as))


def _use_of(stored_as: str) -> Use:
    stored = family(stored_as)
    if stored == TEXT:
        return Use(marks={"column", "untyped"})
    return Use(prefers=stored, marks={"column"})


def run_query(
    database: Database,
    label: str,
    source: Select,
    origins: Mapping[str, Sequence[Origin]],
    wanted: Mapping[str, ValueType],
) -> Part | None:
    """`wanted` has the columns that the spec reads from the result. None if a source is empty."""
    tree = parse_select(source.sql, source.inputs)
    mentioned = [*wanted, *_names_in(tree)]
    inputs = [_Input(name, found, mentioned) for name, found in origins.items()]
    if not all(one.columns for one in inputs):
        return None
    tables = {fold(i.name): [(name, c.use) for name, c in i.columns.items()] for i in inputs}
    try:
        result = dict(Uses(tree, tables, Calls(database)).result)
    except RecursionError:
        raise DataError(f"{label} is nested too deeply") from None
    for name, kind in wanted.items():
        use = result.get(fold(name), Use())
        if kind == KEY:
            use.mark("key")
        elif kind == NUMBER or kind.is_time:
            use.prefer(kind)
        elif kind == TEXT:
            use.mark("returned as text")
        if kind == NUMBER:
            use.becomes_number({"."})
    files = {one.name: _typed_copy(database, label, source, one) for one in inputs}
    part = run_in_sandbox(database, label, source.sql, files)
    return _with_notation_of([part for one in inputs for part in one.parts.values()], part)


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


def _typed_copy(database: Database, label: str, source: Select, one: _Input) -> Path:
    """A Parquet file of the columns that the query reads, checked like those of any source."""
    columns = [c for c in one.columns.values() if "read" in c.use.root.marks]
    columns = columns or list(one.columns.values())[:1]
    readings = {column.name: column.reading(label) for column in columns}
    fields = []
    for place, (name, (kind, _)) in enumerate(readings.items()):
        fields.append(Field(name, kind, f"c{place}", name, in_query=True))
        if kind == SEQUENCE:
            fields.append(Field(name, NUMBER, f"c{place}_number", name, lenient=True))
    rows = Rows(database, one.origins, source.inputs[one.name], fields)
    table, values = rows.to_table(), {}
    for place, (name, (kind, cast)) in enumerate(readings.items()):
        values[name] = f"c{place}::{cast}" if cast else f"c{place}"
        if kind == SEQUENCE:
            values[name] = _number_or_time(database, rows, table, f"c{place}", name)
        elif kind in (TEXT, KEY) and family(columns[place].stored_as) == TEXT:
            use = columns[place].use.root
            texts = QueryText(database, rows, table, f"c{place}", name, use, one.parts)
            values[name] = texts.checked()
    # The others are there by name only, for DuckDB to suggest in place of a misspelt one.
    values = {c.name: values.get(c.name, "NULL::VARCHAR") for c in one.columns.values()}
    copy = database.scratch_file(".parquet")
    query = f"SELECT {sql.select_list(values)} FROM {table}"
    database.run(f"COPY ({query}) TO {sql.literal(str(copy))}; DROP TABLE {table}")
    return copy


def _number_or_time(database: Database, rows: Rows, table: str, alias: str, name: str) -> str:
    """A column that is only sorted may be either, as long as all its cells agree."""
    [(number, time)] = database.rows(
        f"""SELECT min(entry) FILTER ({alias}_number IS NOT NULL),
        min(entry) FILTER ({alias}_number IS NULL) FROM {table} WHERE {alias} IS NOT NULL"""
    )
    if number and time:
        message = f"`{name}` is a number at {rows.place(number)}, but a date at {rows.place(time)}"
        raise DataError(message)
    return f"make_timestamp(({alias} * 1e6)::BIGINT)" if time else alias


def run_in_sandbox(database: Database, label: str, text: str, files: Mapping[str, Path]) -> Part:
    result = database.scratch_file(".parquet")
    # With more threads, the last digits of a sum would differ from run to run.
    limits = {
        "threads": "1",
        "memory_limit": database.value("SELECT current_setting('memory_limit')"),
    }
    with Database(limits, scratch_in=result.parent) as sandbox:
        for name, path in files.items():
            rows = f"read_parquet({path_literal(path)}, hive_partitioning = false)"
            sandbox.run(f"CREATE TABLE {sql.identifier(name)} AS FROM {rows}")
        sandbox.run(
            f"""SET allowed_paths = {sql.literal([str(result)])};
            SET enable_external_access = false; SET lock_configuration = true"""
        )
        try:
            # DuckDB's own spelling has no semicolon or comment at its end.
            plain = sandbox.value(
                f"SELECT json_deserialize_sql(json_serialize_sql({sql.literal(text)}))"
            )
            relation = sandbox.connection.sql(plain)
            names = relation.columns
            relation.write_parquet(str(result), use_tmp_file=False)
        except duckdb.Error as error:
            cause, *details = str(error).split("\n\n")[0].splitlines()
            raise DataError(
                f"{label} failed: {cause}", " ".join(details[:1]).strip() or None
            ) from None
    part = open_parquet(database, result, label)
    return replace(
        part, headings=[replace(h, name=n) for h, n in zip(part.headings, names, strict=True)]
    )
