"""Follows each column of a query's sources through its SELECT, to see what it is used as."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from threeway.sources.query.letter_case import PATTERN_TESTS, TextTest
from threeway.sources.query.trees import text_node
from threeway.sources.query.type_rules import Calls, cast, constant, equal, operate
from threeway.sources.query.uses import Use, constants_in, made_of, same
from threeway_core.sql.selects import Tree, arguments_of, call, ctes_of
from threeway_core.values import BOOLEAN, fold

_CALL_PARTS = ("class", "arguments", "children")
_EQUALITIES = {
    f"COMPARE_{name}"
    for name in ("EQUAL", "NOTEQUAL", "IN", "NOT_IN", "DISTINCT_FROM", "NOT_DISTINCT_FROM")
}

Columns = list[tuple[str, Use]]


@dataclass(frozen=True)
class _Scope:
    tables: Mapping[str, Columns]
    relations: list[tuple[str, Columns]] = field(default_factory=list)  # those after FROM
    selected: Columns = field(default_factory=list)
    outer: "_Scope | None" = None

    def columns(self, relation: str = "") -> Columns:
        return [c for name, columns in self.relations if relation in ("", name) for c in columns]

    def find(self, path: Sequence[str]) -> Use:
        *qualifiers, name = path
        nearby = self.columns(qualifiers[-1]) if qualifiers else self.columns() + self.selected
        if found := _named(nearby, name):
            return found[0].mark("read")
        # A whole row, or a field of a struct.
        for use in [use for _, use in self.columns(name)] + _named(self.columns(), path[0]):
            use.mark("read")
        return self.outer.find(path) if self.outer else Use()


def _named(columns: Columns, name: str) -> list[Use]:
    return [use for column, use in columns if column == name]


def _renamed(columns: Columns, names: Sequence[str]) -> Columns:
    first = [(fold(new), use.mark("read")) for new, (_, use) in zip(names, columns, strict=False)]
    return first + columns[len(names) :]


class Analysis:
    """One walk of a SELECT's tree, which leaves what it finds in the `Use` of each column."""

    def __init__(self, tree: Tree, tables: Mapping[str, Columns], calls: Calls) -> None:
        self._tree, self._calls = tree, calls
        self.joins: list[tuple[Use, Use]] = []  # each equality with columns on both sides
        self.tests: list[TextTest] = []  # those that letter case could sway
        self.result = self._query(tree, _Scope(tables))
        calls.finish()
        for column in (column for test in self.tests for column in test.columns):
            column.fates.add("matched")

    def _query(self, node: Tree, outer: _Scope) -> Columns:
        tables = dict(outer.tables)
        scope = _Scope(tables, outer=outer)
        for cte in ctes_of(node):
            columns = self._query(cte["value"]["query_node"], scope)
            tables[fold(cte["key"])] = _renamed(columns, cte["value"].get("aliases", ()))
        if node["type"] != "SELECT_NODE":
            for branch in node.get("children") or (node["left"], node["right"]):
                self._add_branch(node, self._query(branch, scope), scope.selected)
                if "cte_name" in node:
                    tables[fold(node["cte_name"])] = _renamed(
                        scope.selected, node.get("aliases", ())
                    )
        else:
            self._from(node["from_table"], scope)
            for item in node["select_list"]:
                scope.selected.extend(self._selected(item, scope))
        done = ("cte_map", "children", "left", "right", "from_table", "select_list", "modifiers")
        self._visit([part for name, part in node.items() if name not in done], scope)
        self._modify(node, scope)
        return scope.selected

    def _add_branch(self, node: Tree, branch: Columns, selected: Columns) -> None:
        is_first = not selected
        for place, (name, use) in enumerate(branch):
            by_name = "BY_NAME" in node.get("setop_type", "")
            names = [column for column, _ in selected]
            twin = [*names, name].index(name) if by_name else place
            if is_first or twin >= len(names):
                selected.append((name, use.mark("read")))
            else:
                selected[twin] = names[twin], same([selected[twin][1], use])

    def _modify(self, node: Tree, scope: _Scope) -> None:
        modifiers = node.get("modifiers", [])
        for modifier in modifiers:
            if modifier["type"] != "ORDER_MODIFIER":
                self._visit(modifier, scope)
            for order in modifier.get("orders", ()):
                for use in self._ordered_by(order["expression"], scope):
                    # By itself, the order of the result decides nothing.
                    use.mark("read" if node is self._tree and len(modifiers) == 1 else "sorted")
            if modifier["type"] == "DISTINCT_MODIFIER":
                for _, use in scope.selected:
                    use.mark("read")

    def _ordered_by(self, term: Tree, scope: _Scope) -> list[Use]:
        selected = [use for _, use in scope.selected]
        if term["class"] == "STAR":
            return selected
        if term.get("literal", {}).get("kind") == "INTEGER":
            return selected[int(term["literal"]["text"]) - 1 :][:1]
        name = fold(".".join(term.get("column_names", ())))
        return (_named(scope.selected, name) if name else []) or [self._value(term, scope)]

    def _from(self, table: Tree, scope: _Scope) -> None:
        if table["type"] == "JOIN":
            self._from(table["left"], scope)
            left = scope.columns()
            self._from(table["right"], scope)
            right = scope.columns()[len(left) :]
            shared = [fold(name) for name in table.get("using_columns", ())]
            if table["ref_type"] == "NATURAL":
                shared = [name for name, _ in right if _named(left, name)]
            for name in shared:
                equal([use.mark("read") for use in _named(left + right, name)])
                self.joins += product(_named(left, name), _named(right, name))
            if shared and table["ref_type"] == "ASOF":
                same(_named(left + right, shared[-1])).mark("sorted")
            return self._visit(table.get("condition"), scope)
        name = fold(table.get("table_name", ""))
        columns = scope.tables.get(name, [])
        if table["type"] == "SUBQUERY":
            columns = self._query(table["subquery"]["node"], scope)
        elif "function" in table:
            columns = [("", self._value(table["function"], scope))]
        elif "values" in table:
            columns = [("", self._value(cell, scope)) for cell in table["values"][0]]
        columns = _renamed(columns, table.get("column_name_alias", ()))
        return scope.relations.append((fold(table.get("alias", name)), columns))

    def _selected(self, item: Tree, scope: _Scope) -> Columns:
        if item["class"] != "STAR":
            name = item.get("alias") or item.get("column_names", [""])[-1]
            return [(fold(name), self._value(item, scope))]
        left_out = [fold(name) for name in item.get("exclude_list", ())]
        columns = scope.columns(fold(item.get("relation_name", "")))
        # After USING, the two sides' column is there once.
        unique = {(name, use.root): (name, use) for name, use in columns if name not in left_out}
        for _, use in columns:
            use.mark("read")
        return list(unique.values())

    def _visit(self, part: Any, scope: _Scope) -> None:
        """For a part of the tree that has no value of its own."""
        if isinstance(part, list):
            for element in part:
                self._visit(element, scope)
        elif isinstance(part, dict) and "class" in part:
            self._value(part, scope)
        elif isinstance(part, dict):
            for name, inner in part.items():
                if name in ("orders", "arg_orders"):
                    for order in inner:
                        self._value(order["expression"], scope).mark("sorted")
                elif name in ("where_clause", "having", "qualify", "filter", "filter_expr"):
                    self._value(inner, scope).expect(BOOLEAN)
                else:
                    self._visit(inner, scope)

    def _value(self, node: Tree, scope: _Scope) -> Use:
        def operands(*names: str) -> list[Tree]:
            return [node[name] for name in names if name in node] + list(node.get("children", ()))

        def values(*names: str) -> list[Use]:
            return [self._value(inner, scope) for inner in operands(*names)]

        match node["class"]:
            case "COLUMN_REF":
                return scope.find([fold(name) for name in node["column_names"]])
            case "CONSTANT":
                return constant(node.get("literal", {}))
            case "CAST":
                return cast(node, *values("child"))
            case "FUNCTION" | "WINDOW":
                return self._call(node, scope)
            case "CASE":
                for check in node["case_checks"]:
                    self._value(check["when_expr"], scope).expect(BOOLEAN)
                results = [self._value(check["then_expr"], scope) for check in node["case_checks"]]
                return same(results + values("else_expr"))
            case "SUBQUERY":
                first = [use for _, use in self._query(node["subquery"]["node"], scope)[:1]]
                if node["subquery_type"] == "SCALAR":
                    return same(first)
                operator, uses = node.get("comparison_type", ""), values("child") + first
                return self._operate(node, operator, operands("child"), uses)
            case "COMPARISON" | "BETWEEN" | "OPERATOR" | "CONJUNCTION":
                names = ("left", "right", "input", "lower", "upper")
                return self._operate(node, node["type"], operands(*names), values(*names))
        self._visit(list(node.values()), scope)
        return Use()

    def _call(self, node: Tree, scope: _Scope) -> Use:
        self._visit({k: v for k, v in node.items() if k not in _CALL_PARTS}, scope)
        name, uses = node["function_name"].lower(), list[Use]()
        for argument in arguments_of(node) + node.get("children", []):
            if argument["class"] == "LAMBDA" and uses:  # its parameter is an element of the list
                self._value(argument["lhs"], scope)  # or else it is JSON's `->`
                parameter = fold(argument["lhs"].get("column_names", [""])[-1])
                inner = _Scope(scope.tables, [("", [(parameter, made_of(uses[:1]))])], outer=scope)
                uses.append(made_of([self._value(argument["expr"], inner)], is_whole=False))
            else:
                uses.append(self._value(argument, scope))
        if name == "nullif":
            self._note_equality(node, arguments_of(node), uses)
        elif name in PATTERN_TESTS and len(uses) > 1:
            for use in uses[:2]:
                use.test(constants_in(uses[:2]))
            if not any(one.is_exact for use in uses[:2] for one in use.lineage):
                self.tests.append(TextTest(node, arguments_of(node), uses[:2], name))
        return self._calls.result(name, uses)

    def _operate(self, node: Tree, operator: str, operands: list[Tree], uses: list[Use]) -> Use:
        if operator in _EQUALITIES:
            self._note_equality(node, operands, uses)
        return operate(operator, uses)

    def _note_equality(self, node: Tree, operands: list[Tree], uses: list[Use]) -> None:
        self.joins += [(uses[0], other) for other in uses[1:] if uses[0].lineage and other.lineage]
        if texts := sorted(constants_in(uses)):
            listed = call("list_value", *map(text_node, texts))
            self.tests += [
                TextTest(node, [listed, operand], [Use(constants=set(texts)), use], "contains")
                for operand, use in zip(operands, uses, strict=False)
                # A column that is as it was read is checked before the query runs.
                if any(one.column.root is not use.root for one in use.loose_lineage)
            ]
