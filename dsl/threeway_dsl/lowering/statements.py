"""A spec's statements, in any order, to one `Policy`."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeVar, get_args

from threeway_core.compiler.verdicts import MAX_EVIDENCE
from threeway_core.model.decision_tables import TableDefinition
from threeway_core.model.dialect import Dialect
from threeway_core.policy import Input, Policy, Stage
from threeway_dsl.diagnostics import (
    Findings,
    SourceError,
    Span,
    Syntax,
    UndefinedNameError,
    span_of,
)
from threeway_dsl.lowering.acceptance_terms import TermsBlock
from threeway_dsl.lowering.decision_tables import as_let, read_table
from threeway_dsl.lowering.expectations import read_expectation
from threeway_dsl.lowering.expressions import Lowering
from threeway_dsl.lowering.lets import define_lets
from threeway_dsl.lowering.loss_tables import read_losses
from threeway_dsl.lowering.monitoring import read_audit, read_challenger, read_monitor
from threeway_dsl.lowering.retention import read_retention
from threeway_dsl.lowering.schedules import read_schedule, read_timezone
from threeway_dsl.lowering.sources import (
    read_column_type,
    read_facts,
    read_history,
    read_output,
    read_price,
)
from threeway_dsl.lowering.spec_tests import read_test
from threeway_dsl.lowering.stages import gives_reasons, is_scored, read_resolution, read_stage
from threeway_dsl.lowering.symbols import Declarations, What, name_of
from threeway_dsl.lowering.type_inference import Inference, TypeVariable
from threeway_dsl.parsing.includes import SpecFiles
from threeway_dsl.parsing.parser import parts

T = TypeVar("T")

MAX_STAGES = 100
_REQUIRED = {
    "decision": "decision credit",
    "items": 'items applications = file("applications.csv") key id',
    "stage": "stage screen { … }",
}


class Statements:
    """A spec's statements by kind. It reads past mistakes, so that one pass finds them all."""

    def __init__(self, files: SpecFiles, tree: Syntax, findings: Findings, language: int) -> None:
        self.names = Declarations(files)
        self.names.dialect = Dialect(language=language)
        self._file, self._findings = files.own, findings
        self._lowering = Lowering(self.names, Inference())
        self._by_kind: dict[str, list[Syntax]] = defaultdict(list)
        self._named: dict[str, dict[str, Syntax]] = defaultdict(dict)
        for node in parts(tree):
            self._by_kind[node.data].append(node)
            if node.data == "table":
                self._by_kind["let"].append(as_let(node, findings))

    def policy(self, settings: Mapping[str, str]) -> Policy | None:
        """The policy of the statements that are right, or None where they are too few for one."""
        self._declare()
        if len(self._by_kind["stage"]) > MAX_STAGES:
            return None
        for zone in self._each("timezone", lambda _, node: read_timezone(parts(node)[0])):
            self.names.dialect = Dialect(language=self.names.dialect.language, timezone=zone)
        self._each("column", read_column_type)
        lets = {name: parts(node)[1] for name, node in self._named["let"].items()}
        define_lets(self._lowering, lets, settings, self._findings)
        self._by_kind["resolution"] = [
            n for block in self._by_kind["resolve"] for n in parts(block)
        ]
        facts = self._each_named("items", read_facts) + self._each_named("evidence", read_facts)
        name = self._each("decision", lambda _, node: read_decision(node))
        losses = self._each_named("losses", partial(read_losses, findings=self._findings))
        stages = [stage for stage in self._stages() if stage]
        key = facts[0].key if facts else ()
        block = TermsBlock(self._lowering, self._by_kind["terms"], key, self._findings)
        fields: dict[str, object] = {
            "prices": dict(filter(None, self._each_named("evidence", read_price))),
            "histories": self._each_named("history", read_history),
            "outcomes": self._each_named("outcomes", read_history),
            "losses": {table.name: table for table in losses},
            "stages": stages,
            "resolve": self._each("resolution", read_resolution),
            "reconsider": bool(self._by_kind["reconsider"]),
            "expectations": self._each(
                "expect", lambda _, node: read_expectation(block.lowering, node)
            ),
            "retention": next(iter(self._each("retain", read_retention)), None),
            "outputs": self._each("output", lambda _, node: read_output(block.lowering, node)),
            "schedules": self._each("schedule", read_schedule),
        }
        self._lowering.finish(self._findings)
        fields["tables"] = self._tables()
        self.names.terms = block.settled()
        fields["terms"] = list(self.names.terms.values())
        fields["tests"] = self._each("test", partial(read_test, findings=self._findings))
        self._lowering.finish(self._findings)
        fields |= {"inputs": self._inputs()} | self._monitoring()
        if not (name and stages and facts and facts[0].name == self.names.items):
            return None
        fields |= {"name": name[0], "lets": self.names.lets, "dialect": self.names.dialect}
        fields |= {"items": facts[0], "evidence": facts[1:]}
        return Policy.model_validate(fields)

    def _monitoring(self) -> dict[str, object]:
        """Read last, so that a use in `monitor by` gives no other type to a column that decides."""
        groupings = [one for line in self._each("monitor", read_monitor) for one in line]
        paths = self._each("challenger", read_challenger)
        shares = self._each("audit", read_audit)
        self._lowering.finish(self._findings)
        columns = self.names.reader.columns(groupings)
        return {
            "groupings": list(dict.fromkeys(groupings)),
            "watched": [one for one in self._inputs() if one.column in columns],
            "audit": shares[0] if shares else None,
            "challenger": paths[0] if paths else None,
        }

    def _tables(self) -> dict[str, TableDefinition]:
        self._named["table"] = {
            name: node
            for node in self._by_kind["table"]
            for name, let in self._named["let"].items()
            if parts(let)[0] is parts(node)[0]
        }
        found = self._each_named("table", lambda *given: (given[2], read_table(*given)))
        return {name: table for name, table in found if table}

    def _declare(self) -> None:
        for kind in (
            "decision",
            "items",
            "evidence",
            "stage",
            "resolve",
            "terms",
            "timezone",
            "retain",
            "challenger",
            "audit",
        ):
            with self._findings.collecting():
                self._count(kind)
        for what in get_args(What):
            self._each(what, self._declare_one)
        self.names.items = next(iter(self._named["items"]), "")
        for name, node in self._named["stage"].items():
            if is_scored(node):
                self.names.score_types[name] = TypeVariable(is_sorted=True)
            if gives_reasons(node):
                self.names.with_reasons.add(name)

    def _declare_one(self, _: Lowering, node: Syntax) -> None:
        what = next(what for what in get_args(What) if what == node.data)
        self._named[what][self.names.declare(what, parts(node)[0])] = node

    def _count(self, kind: str) -> None:
        nodes = self._by_kind[kind]
        if not nodes and kind in _REQUIRED:
            hint = f"add `{_REQUIRED[kind]}`"
            if kind == "decision":
                hint += "; or, if specs include this file, check those"
            raise UndefinedNameError(Span(self._file, 1, 1), f"the spec has no `{kind}`", hint)
        most = {"stage": MAX_STAGES, "evidence": MAX_EVIDENCE}.get(kind, 1)
        if len(nodes) > most:
            raise SourceError(nodes[most], f"a spec has at most {most} `{kind}`")

    def _each(self, kind: str, read: Callable[[Lowering, Syntax], T]) -> list[T]:
        results = []
        for number, node in enumerate(self._by_kind[kind], 1):
            self.names.places[kind, number] = span_of(node)
            with self._findings.collecting():
                results.append(read(self._lowering, node))
        return results

    def _each_named(self, what: str, read: Callable[[Lowering, Syntax, str], T]) -> list[T]:
        results = []
        for name, node in self._named[what].items():
            with self._findings.collecting():
                results.append(read(self._lowering, node, name))
        return results

    def _stages(self) -> list[Stage | None]:
        order = list(self._named["stage"])

        def read(lowering: Lowering, node: Syntax, name: str) -> Stage | None:
            lacks_a_line = any(
                skipped.file == span_of(node).file
                and node.meta.line <= skipped.line <= node.meta.end_line
                for skipped in self._findings.skipped_lines
            )
            # Rules stand alone, but the lines of a scored stage make no sense without each other.
            if lacks_a_line and {line.data for line in parts(node)[2:]} != {"rule"}:
                return None
            return read_stage(lowering, node, name, order[: order.index(name)], self._findings)

        return self._each_named("stage", read)

    def _inputs(self) -> list[Input]:
        names = self.names
        return [
            Input(
                column=column,
                type=names.type_of(column),
                is_declared=column in names.declared_types,
            )
            for column in names.column_types
        ]


def read_decision(node: Syntax) -> str:
    """The name in a `decision` statement, which must also do as a file's name."""
    name = name_of(parts(node)[0])
    if re.search(r'[/\\:*?"<>|]|^\.', name) or len(name.encode()) > 150:
        hint = 'keep it short, and leave out / \\ : * ? " < > |'
        raise SourceError(node, "the decision's name must do as the name of its ledger file", hint)
    return name
