"""Compiles trees to SQL: one CASE a tree, and what each attribute added on the way to its leaf.

A leaf is one integer: its value in fixed point, with its number in the lowest bits. Integers add
up exactly in any order, and no second walk of a tree is needed to say where an item ended.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from threeway_core import sql
from threeway_core.learning.encoding import level_number
from threeway_core.learning.ensembles.nodes import TreeNode, nodes_of
from threeway_core.model.kinds import Model
from threeway_core.sql.pipeline import Query

_ZERO = 1.0000000180025095e-35  # LightGBM's bound on what counts as zero
_LONGEST_CHAIN = 32
_DIGITS = 9  # of points, which only explain


@dataclass(frozen=True)
class TreeSums:
    """The SQL for an item's log-odds: the `average` plus the `points` of each attribute."""

    odds: str  # null for a level that the model does not know
    average: float
    points: list[str]


def compile_trees(query: Query, model: Model, values: Sequence[str], sign: int = 1) -> TreeSums:
    """Add the trees to a query. `sign` is -1 where they predict the bad class."""
    inputs = query.step("inputs", dict(_inputs(model, values)))
    trees: list[TreeNode] = model["trees"]
    leaves = [[n["value"] for n in nodes_of([tree]) if "children" not in n] for tree in trees]
    mask = 2 ** max(map(len, leaves)).bit_length() - 1
    # Each tree counts from below its lowest leaf, so that every literal is a positive BIGINT.
    floors = [min(own) - 1 for own in leaves]
    unit = 2.0 ** (62 - math.ceil(math.log2(sum(map(max, leaves)) - sum(floors))))
    columns = {}
    for number, (tree, own, floor) in enumerate(zip(trees, leaves, floors, strict=True), 1):
        codes = (round((leaf - floor) * unit) & ~mask | n for n, leaf in enumerate(own, 1))
        columns[f"tree {number}"] = _walk(tree, inputs, map(str, codes))
    reached = query.step("trees", columns)
    lowest = sql.literal(sign * math.fsum([model["base"], *floors]))
    total = f"{lowest} + {_sum(reached)} / {sql.literal(sign * unit)}"
    is_known = sql.all_of(
        f"({value} IS NULL OR {code} IS NOT NULL)"
        for value, code, levels in zip(values, inputs, model["levels"], strict=True)
        if levels
    )
    [odds] = query.step("log-odds", {"log-odds": sql.case([(is_known, total)])})
    terms: list[list[str]] = [[] for _ in values]
    for tree, column in zip(trees, reached, strict=True):
        for attribute, added in _added_by_attribute(tree).items():
            table = sql.literal(str([round(sign * one, _DIGITS) for one in added]))
            terms[attribute].append(f"CAST({table} AS DOUBLE[])[{column} & {mask}]")
    average = sign * (model["base"] + math.fsum(tree["value"] for tree in trees))
    return TreeSums(odds, average, [_sum(own) if own else "0e0" for own in terms])


def _inputs(model: Model, values: Sequence[str]) -> Iterator[tuple[str, str]]:
    for index, (value, levels) in enumerate(zip(values, model["levels"], strict=True)):
        if levels:
            value = f"{level_number(value, levels)} - 1"
        elif index in model.get("zero_is_empty", ()):
            value = sql.case([(f"abs({value}) > {sql.literal(_ZERO)}", value)])
        yield f"x{index + 1}", value


def _walk(node: TreeNode, inputs: Sequence[str], leaves: Iterator[str]) -> str:
    """A null fails any test, so the side that takes an empty cell is the ELSE."""
    if "children" not in node:
        return next(leaves)
    left, right = (_walk(child, inputs, leaves) for child in node["children"])
    value, is_reversed = inputs[node["on"]], node["empty_left"]
    if "among" in node:
        test = f"{'NOT ' * is_reversed}list_contains({sql.literal(node['among'])}, {value})"
    else:
        test = f"{value} {'>' if is_reversed else '<='} {sql.literal(float(node['at_most']))}"
    then, otherwise = (right, left) if is_reversed else (left, right)
    rest = otherwise[5:] if otherwise.startswith("CASE ") else f"ELSE {otherwise} END"
    return f"CASE WHEN {test} THEN {then} {rest}"


def _added_by_attribute(tree: TreeNode) -> dict[int, list[float]]:
    """For each leaf, how far the splits on each attribute moved the mean on the way (Saabas)."""
    paths: list[dict[int, float]] = []

    def descend(node: TreeNode, moved: dict[int, float]) -> None:
        if "children" not in node:
            paths.append(moved)
        for child in node.get("children", ()):
            so_far = moved.get(node["on"], 0) + child["value"] - node["value"]
            descend(child, moved | {node["on"]: so_far})

    descend(tree, {})
    attributes = sorted({attribute for path in paths for attribute in path})
    return {one: [path.get(one, 0.0) for path in paths] for one in attributes}


def _sum(terms: Sequence[str]) -> str:
    """Added in groups, as one long chain would be nested too deep."""
    if len(terms) > _LONGEST_CHAIN:
        starts = range(0, len(terms), _LONGEST_CHAIN)
        return _sum([_sum(terms[start : start + _LONGEST_CHAIN]) for start in starts])
    return f"({' + '.join(terms)})"
