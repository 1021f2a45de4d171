"""Other ways to write trees as SQL, for tests.benchmarks.trees to hold against the shipped one.

Each gives a query for `score` over `subjects`, and knows only numbers that are never empty.
"""

import numpy as np

from threeway_core import sql
from threeway_core.learning.ensembles.compiled import _sum
from threeway_core.learning.ensembles.nodes import nodes_of, splits_of
from threeway_core.sql.pipeline import Query


def plain_case(trees, inputs):
    """A nested CASE of doubles for each tree, all in one expression."""

    def walk(node):
        if "children" not in node:
            return sql.literal(node["value"])
        left, right = map(walk, node["children"])
        test = f"{inputs[node['on']]} <= {sql.literal(node['at_most'])}"
        return f"CASE WHEN {test} THEN {left} ELSE {right} END"

    return _score(Query(), list(map(walk, trees)))


def split_masks(trees, inputs):
    """No branches: each failed test rules out the leaves to its left, and the first left wins."""
    query, masks = Query(), {}
    tests = sorted({(split["on"], split["at_most"]) for split in splits_of(trees)})
    kind, full = (
        ("UTINYINT", 255) if max(len(_values(t)) for t in trees) <= 8 else ("UINTEGER", 2**32 - 1)
    )
    passed = {
        f"test {n}": f"({inputs[on]} <= {sql.literal(cut)})::{kind} * {full}::{kind}"
        for n, (on, cut) in enumerate(tests)
    }
    passed = dict(zip(tests, query.step("tests", passed), strict=True))
    for n, tree in enumerate(trees):
        masks[f"tree {n}"] = " & ".join(
            f"({passed[split['on'], split['at_most']]} | {full ^ left}::{kind})"
            for split, left, _ in _sides(tree)
        )
    reached = query.step("trees", masks)
    return _score(
        query,
        [
            f"{_table(_values(tree), 'DOUBLE')}[bit_count(xor({mask}, {mask} - 1::{kind}))]"
            for tree, mask in zip(trees, reached, strict=True)
        ],
    )


def bin_masks(trees, inputs):
    """After QuickScorer: an attribute's bin looks up the leaves still open in several trees."""
    query, words = Query(), {}
    cuts = [
        sorted({split["at_most"] for split in splits_of(trees) if split["on"] == on})
        for on in range(len(inputs))
    ]
    found = {f"bin {on}": _search(inputs[on], own, 0, len(own)) for on, own in enumerate(cuts)}
    bins = query.step("bins", found)
    width = max(len(_values(tree)) for tree in trees)
    groups = [trees[n : n + 63 // width] for n in range(0, len(trees), 63 // width)]
    for n, group in enumerate(groups):
        tables = {}
        for place, tree in enumerate(group):
            for split, left, right in _sides(tree):
                own = cuts[split["on"]]
                table = tables.setdefault(split["on"], np.full(len(own) + 1, 2**63 - 1))
                table[own.index(split["at_most"]) + 1 :] &= ~(left << width * place)
                table[: own.index(split["at_most"]) + 1] &= ~(right << width * place)
        looked_up = (f"{_table(t.tolist(), 'BIGINT')}[{bins[on]}]" for on, t in tables.items())
        words[f"word {n}"] = " & ".join(looked_up)
    leaves = [
        f"{_table(_values(tree), 'DOUBLE')}[bit_count(xor(({word} >> {width * place}),"
        f" ({word} >> {width * place}) - 1))]"
        for group, word in zip(groups, query.step("words", words), strict=True)
        for place, tree in enumerate(group)
    ]
    return _score(query, leaves)


FORMS = (plain_case, split_masks, bin_masks)


def _score(query, leaves):
    return query.select(f"1e0 / (1e0 + exp(-{_sum(leaves)})) AS score")


def _values(tree):
    return [node["value"] for node in nodes_of([tree]) if "children" not in node]


def _sides(node, first=0):
    """Each split, with the bits of the leaves to its left and to its right."""
    if "children" in node:
        left, right = node["children"]
        middle = first + len(_values(left))
        yield node, 2**middle - 2**first, 2 ** (middle + len(_values(right))) - 2**middle
        yield from _sides(left, first)
        yield from _sides(right, middle)


def _table(values, kind):
    return f"('{values}'::{kind}[])"


def _search(value, cuts, low, high):
    if low == high:
        return f"{low + 1}::BIGINT"
    middle = (low + high) // 2
    below, above = _search(value, cuts, low, middle), _search(value, cuts, middle + 1, high)
    return f"CASE WHEN {value} <= {sql.literal(cuts[middle])} THEN {below} ELSE {above} END"
