"""A chain of three-way nodes: each accepts a range, rejects a range, and passes the rest on."""

from collections.abc import Sequence
from typing import Any

from threeway_core import sql
from threeway_core.model.kinds import Model
from threeway_core.rounding import slack
from threeway_core.strategies.trees.features import Feature

_OPERATORS = {"accept": (">=", "<="), "reject": ("<=", ">=")}  # where high is good, and where low
_OPPOSITES = {">=": "<", "<=": ">"}


def fit_chain(
    good: Any,
    columns: Sequence[Any],
    level_counts: Sequence[int],
    importance: Sequence[float],
    purity: float,
    min_leaf: int,
) -> list[Model]:
    """Fit one node a feature, the most important first, and return the nodes as JSON.

    `columns` has each feature's values, or codes where its `level_counts` is not 0.

    A node's `accept` and `reject` are cuts or, for a category, lists of levels from 1.
    """
    import numpy as np

    order = sorted(range(len(columns)), key=lambda feature: -round(importance[feature], 9))
    nodes, is_left = [], np.ones(len(good), dtype=bool)
    for feature in order:
        # A node that too few cases reach learns from all of them: new items may still get there.
        among = is_left if is_left.sum() >= min_leaf else np.ones_like(is_left)
        values, asked = columns[feature], None if feature == order[-1] else purity
        if level_counts[feature]:
            node = _by_levels(values[among], good[among], level_counts[feature], asked, min_leaf)
            is_left &= ~np.isin(values + 1, node["accept"] + node["reject"])
        else:
            node = _by_cuts(values[among], good[among], asked, min_leaf)
            for action, way in (("accept", node["sign"]), ("reject", -node["sign"])):
                if node[action] is not None:
                    is_left &= way * values < way * node[action]
        share = importance[feature] / (sum(importance) or 1)
        nodes.append(node | {"feature": feature, "importance": share})
    return nodes


def _by_levels(codes: Any, good: Any, count: int, purity: float | None, min_leaf: int) -> Model:
    import numpy as np

    cases, goods = np.bincount(codes, minlength=count), np.bincount(codes[good], minlength=count)
    if purity is None:
        accepts = np.where(cases > 0, 2 * goods > cases, 2 * good.sum() > len(good))
        rejects = ~accepts
    else:
        accepts, rejects = (
            (cases >= min_leaf) & (right >= purity * cases - 1e-9)
            for right in (goods, cases - goods)
        )
    sides = {"accept": accepts, "reject": rejects}
    return {action: (np.flatnonzero(side) + 1).tolist() for action, side in sides.items()}


def _by_cuts(values: Any, good: Any, purity: float | None, min_leaf: int) -> Model:
    """A node for a number. Its `sign` is 1 where high values are good, and -1 where low are."""
    from threeway_core.thresholds.grid import ThresholdGrid

    options = []
    for sign in (1, -1):
        grid = ThresholdGrid.of(sign * values, good)
        deferred = grid.deferred(grid.cases)
        if purity is None:
            cost, allowed = grid.errors, deferred == 0
        else:
            # At this price, a range grows only by cases of which `purity` are right.
            cost = grid.errors + (1 - purity) * deferred
            accepted, rejected = grid.accepted(grid.cases), grid.rejected(grid.cases)
            allowed = ((accepted == 0) | (accepted >= min_leaf)) & (
                (rejected == 0) | (rejected >= min_leaf)
            )
        low, high = grid.best(cost, among=allowed)
        cuts = grid.cuts(low, high, meeting=True)
        signed = {action: None if cut is None else sign * cut for action, cut in cuts.items()}
        options.append((round(float(cost[low, high]), 6), signed | {"sign": sign}))
    return min(options, key=lambda option: option[0])[1]


def chain_sql(
    nodes: Sequence[Model], features: Sequence[Feature]
) -> tuple[str, list[tuple[str, str]]]:
    """SQL for the number of an item's leaf, from 1, and each leaf's decision and path."""
    branches: list[tuple[str, str]] = []
    leaves: list[tuple[str, str]] = []
    path: list[str] = []
    for node in nodes:
        feature = features[node["feature"]]
        ranges = {a: found for a in _OPERATORS if (found := _range(node, feature, a))}
        if node is nodes[-1]:  # which is two-way
            *_, last = ranges
            ranges[last] = "true", ranges[last][1] if len(ranges) > 1 else "takes all the rest"
        for action, (test, text) in ranges.items():
            leaves.append((action, " → ".join([*path, f"{feature.label} {text}", action])))
            branches.append((test, str(len(leaves))))
        others = " and ".join(_opposite(text) for _, text in ranges.values())
        path.append(f"{feature.label} {others or 'decides nothing'}")
    return sql.case(branches), leaves


def _opposite(text: str) -> str:
    operator, rest = text.split(" ", 1)
    return f"{_OPPOSITES.get(operator, 'not in')} {rest}"


def _range(node: Model, feature: Feature, action: str) -> tuple[str, str] | None:
    """A region as SQL and in words, unless it is empty."""
    bound = node[action]
    if bound is None or bound == []:
        return None
    if feature.levels:
        names = ", ".join(feature.levels[level - 1] for level in bound)
        return f"{feature.sql} IN ({', '.join(map(str, bound))})", f"in ({names})"
    operator = _OPERATORS[action][node["sign"] < 0]
    loosened = bound - slack(bound) if operator == ">=" else bound + slack(bound)
    return f"{feature.sql} {operator} {sql.literal(loosened)}", f"{operator} {bound:.6g}"
