"""The user's table of past cases, read as a spec's history would be."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import pyarrow as pa

from threeway.mining.classes import sides_of
from threeway.mining.identifiers import identifying_values
from threeway.mining.request import MiningRequest
from threeway.sources.casts import markers
from threeway.sources.parts import Part
from threeway.sources.resolver import SourceResolver
from threeway.sources.rows import Field, Rows
from threeway_core import sql
from threeway_core.errors import DataError, ThreewayError
from threeway_core.expression_sql.compiler import ExpressionCompiler
from threeway_core.learning.levels import merge_spellings
from threeway_core.learning.training_set import TrainingSet
from threeway_core.model import subjects
from threeway_core.model.expressions import Apply, Attribute, Column, Constant, Node
from threeway_core.model.sources import File
from threeway_core.roughsets import DecisionTable, OrderedTable, cut_points
from threeway_core.sql.database import Database
from threeway_core.sql.pipeline import over
from threeway_core.values import NUMBER, TEXT, ValueType, fold
from threeway_dsl.formatting.unparse import unparse

SOURCE = "data"


class PastCases:
    """The rows that have a decision. `request` names their columns as the data spells them."""

    def __init__(
        self, database: Database, source: File, frame: object, request: MiningRequest
    ) -> None:
        self._database = database
        resolver = SourceResolver(database, Path(), {} if frame is None else {SOURCE: frame})
        origins = resolver.origins(SOURCE, source, required=True)
        part = origins[0].open([request.decision, *request.attributes])
        if part is None:
            raise DataError(f"{origins[0].label} is empty")
        self._origins, self._source = origins, source
        self.request = _spelt_as_in(part, request)
        self.warnings: list[str] = []
        if not request.attributes:
            self._leave_out_identifiers()
        self.types = {_column(name): self._type(name) for name in self.request.attributes}
        self._table, self.left_out = self._read(self.types, is_final=True)
        self._outcome = self._good_or_bad() if request.good else "c0"
        self.size: int = database.value(f"SELECT count(*) FROM {self._table}")
        for place, (column, kind) in enumerate(self.types.items(), 1):
            is_level = kind == TEXT and column.name not in self.request.valued
            if is_level and (merged := merge_spellings(database, self._table, f"c{place}")):
                old, new = merged[0]
                self.warnings.append(f"`{column.name}` has both {old!a} and {new!a}, read as one")

    @cached_property
    def cuts(self) -> dict[str, list[float]]:
        """The cut points of each column that is to be cut or banded."""
        names = self.request.on if self.request.analysis == "cuts" else self.request.band
        if not names:
            return {}
        columns = self._arrow({name: _column(name) for name in names})
        table = DecisionTable(columns, self.request.decision)
        return {name: cut_points(table, name, self.request.max_bands) for name in names}

    @cached_property
    def attributes(self) -> dict[str, Node]:
        """The expressions to learn from, by label, less any column that no cut divides."""
        cuts = self.cuts if self.request.band else {}
        attributes: dict[str, Node] = {}
        for column in self.types:
            if column.name not in cuts:
                attributes[column.name] = column
            elif cuts[column.name]:
                expr = band(column.name, cuts[column.name])
                attributes[unparse(expr, SOURCE)] = expr
        return attributes

    @cached_property
    def decision_table(self) -> DecisionTable:
        """The cases, as a table whose attributes have no order."""
        return DecisionTable(self._arrow(self.attributes), self.request.decision)

    def ordered_table(self) -> OrderedTable:
        """The cases, as a table of criteria and ranked classes for dominance."""
        request, order = self.request, dict(self.request.order)
        if request.good:
            order[request.decision] = ["bad", "good"]
        elif request.decision not in order:
            self._require_numeric_classes()
        data = self._arrow(self.attributes)
        return OrderedTable(
            data, request.decision, request.gain, request.cost, order, request.valued
        )

    def cases(self) -> tuple[tuple[Attribute, ...], TrainingSet]:
        """The attributes and cases that an evaluator would be fitted on."""
        table, exprs = self._database.new_name(), self.attributes.values()
        columns = {f"c{place}": expr for place, expr in enumerate(exprs)}
        query = self._query(columns, {"good": "outcome = 'good'"})
        self._database.run(f"CREATE TEMP TABLE {table} AS {query}")
        types = tuple(self.types[e] if isinstance(e, Column) else NUMBER for e in exprs)
        attributes = tuple(Attribute(label=name, expr=e) for name, e in self.attributes.items())
        return attributes, TrainingSet(self._database, table, types)

    def levels(self, column: Column) -> list[str]:
        """The values of an attribute that is read as text."""
        cell = f"c{list(self.types).index(column) + 1}"
        query = f"SELECT DISTINCT {cell} FROM {self._table} WHERE {cell} IS NOT NULL ORDER BY 1"
        return [level for (level,) in self._database.rows(query)]

    def _read(self, types: Mapping[Column, ValueType], is_final: bool) -> tuple[str, int]:
        """A table of the cases, with the decision as `c0`; and how many rows had none."""
        decision = self.request.decision
        classes = self._type(decision) if decision in self.request.order else TEXT
        # A stage decides, so as in a run nobody may guess what NA means among its texts.
        in_doubt = markers.IN_TEXT if self.request.emit and is_final else ()
        fields = [
            Field(column.name, kind, f"c{place}", column.name, markers=in_doubt * (kind == TEXT))
            for place, (column, kind) in enumerate({_column(decision): classes, **types}.items())
        ]
        table = Rows(self._database, self._origins, self._source, fields).to_table()
        left_out = self._database.value(f"DELETE FROM {table} WHERE c0 IS NULL")
        if not self._database.rows(f"FROM {table} LIMIT 1"):
            raise DataError(f"{self._origins[0].label} has no row with a value for `{decision}`")
        return table, left_out

    def _leave_out_identifiers(self) -> None:
        request, kept = self.request, []
        asked = {*request.band, *request.within, *request.order, *request.valued}
        table, _ = self._read(dict.fromkeys(map(_column, request.on), TEXT), is_final=False)
        for place, name in enumerate(request.on, 1):
            is_measured = self._type(name) == NUMBER
            values = identifying_values(self._database, table, f"c{place}", name, is_measured)
            if values is None or name in asked:
                kept.append(name)
                continue
            self.warnings.append(
                f"`{name}` has {values:,} different values, which tell the cases apart as an id"
                " does, so it is left out; to keep it, name it in --on"
                + ("" if is_measured else ", and if it is a number, cut it with --band")
            )
        self._database.run(f"DROP TABLE {table}")
        self.request = replace(request, on=kept)

    def _arrow(self, attributes: Mapping[str, Node]) -> pa.Table:
        columns = {f"c{place}": expr for place, expr in enumerate(attributes.values())}
        query = self._query(columns, {"outcome": "outcome"})
        rows: pa.Table = self._database.connection.sql(query).to_arrow_table()
        return rows.rename_columns([*attributes, self.request.decision])

    def _query(self, exprs: Mapping[str, Node], others: dict[str, str]) -> str:
        scope = ExpressionCompiler({}, self.types)
        columns = {name: scope.term(expr).sql for name, expr in exprs.items()}
        inputs = {subjects.value_of(c): f"c{place}" for place, c in enumerate(self.types, 1)}
        rows = f"SELECT {sql.select_list(inputs | {'outcome': self._outcome})} FROM {self._table}"
        return over(rows, scope.query.select(sql.select_list(columns | others)))

    def _type(self, name: str) -> ValueType:
        request = self.request
        if name in request.order:
            return ValueType(name="ordered", levels=tuple(request.order[name]))
        all_numeric = request.analysis == "cuts" or request.family in ("dominance", "interval")
        is_number = all_numeric or name in request.band or name in request.within
        return NUMBER if is_number and name not in request.valued else TEXT

    def _classes(self, condition: str) -> list[str]:
        query = f"SELECT DISTINCT c0 FROM {self._table} WHERE {condition} ORDER BY c0"
        return [value for (value,) in self._database.rows(query)]

    def _good_or_bad(self) -> str:
        request, table = self.request, self._table
        counts = f"SELECT c0, count(*) AS n FROM {table} GROUP BY c0 ORDER BY n DESC, c0"
        classes: dict[str, int] = dict(self._database.rows(counts))
        sides = sides_of(classes, request.good, request.bad, request.decision)
        if sides.doubt and request.emit:
            raise sides.doubt
        if sides.doubt:
            self.warnings.append(
                f"{sides.doubt.message}; all but --good count as bad: narrow that with --bad"
            )
        if request.bad:
            known = sql.literal(sides.good + sides.bad)
            self.left_out += self._database.value(f"DELETE FROM {table} WHERE c0 NOT IN {known}")
        return sql.case([(f"c0 IN {sql.literal(sides.good)}", "'good'")], "'bad'")

    def _require_numeric_classes(self) -> None:
        if words := self._classes("TRY_CAST(c0 AS DOUBLE) IS NULL"):
            name = self.request.decision
            raise DataError(
                f"the classes of `{name}` need an order: {', '.join(words[:10])}",
                f"list them from worst to best, with --order {name}=WORST,…,BEST, or use --good",
            )


def band(name: str, cuts: Sequence[float]) -> Apply:
    """The expression `band(name, cuts…)`."""
    return Apply(function="band", operands=(_column(name), *(Constant(value=c) for c in cuts)))


def _column(name: str) -> Column:
    return Column(source=SOURCE, name=name)


def _spelt_as_in(part: Part, request: MiningRequest) -> MiningRequest:
    """The request with its names matched to the data's, and with `on` filled in."""

    def spelt(name: str) -> str:
        return " ".join(part.heading(name).name.split())

    def each(names: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(map(spelt, names)))

    decision = spelt(request.decision)
    others = [h.name for h in part.columns() if fold(h.name) not in ("", fold(decision))]
    request = replace(
        request,
        decision=decision,
        on=each(request.on if request.attributes else others),
        gain=each(request.gain),
        cost=each(request.cost),
        band=each(request.band),
        within={spelt(name): distance for name, distance in request.within.items()},
        order={spelt(name): levels for name, levels in request.order.items()},
        valued={spelt(name): kind for name, kind in request.valued.items()},
    )
    if not request.attributes:
        raise DataError(f"{part.label} has no column but `{decision}`")
    if decision in request.attributes:
        raise ThreewayError(f"`{decision}` is the decision, so it cannot also be an attribute")
    for first, second in ("gain", "cost"), ("band", "within"), ("order", "valued"):
        if both := set(getattr(request, first)) & set(getattr(request, second)):
            raise ThreewayError(f"`{min(both)}` cannot be in both --{first} and --{second}")
    ordered = (name for name in request.order if name != decision)
    for name in [*request.band, *request.within, *request.valued, *ordered]:
        if name not in request.attributes:
            raise ThreewayError(
                f"`{name}` is not among the attributes", "add it to --on, --gain or --cost"
            )
    return request
