"""A CART tree: fitted by scikit-learn, and compiled to one nested CASE."""

from collections.abc import Sequence
from typing import Any

from threeway_core import sql
from threeway_core.learning.encoding import Encoded
from threeway_core.model.kinds import Model
from threeway_core.strategies.trees.features import Feature


def fit_cart(encoded: Encoded, numbers: Any, depth: int, min_leaf: int) -> Model:
    """Fit a CART tree, and return its root as JSON.

    A leaf has `good` and `cases`. A fork has `feature`, `cut` or `level`, `no` and `yes`.
    """
    from sklearn.tree import DecisionTreeClassifier

    learner = DecisionTreeClassifier(max_depth=depth, min_samples_leaf=min_leaf, random_state=0)
    tree = learner.fit(encoded.beside_indicators(numbers), encoded.good).tree_
    width = numbers.shape[1]
    indicators = [
        {"feature": width + index, "level": level}
        for index, levels in enumerate(encoded.levels)
        for level in range(1, len(levels) + 1)
    ]

    def node(index: int) -> Model:
        if tree.children_left[index] < 0:
            cases = int(tree.n_node_samples[index])
            return {"good": round(float(tree.value[index, 0, 1]) * cases), "cases": cases}
        column = int(tree.feature[index])
        question = {"feature": column, "cut": float(tree.threshold[index])}
        return (question if column < width else indicators[column - width]) | {
            "no": node(tree.children_left[index]),
            "yes": node(tree.children_right[index]),
        }

    return node(0)


def cart_sql(root: Model, features: Sequence[Feature]) -> tuple[str, list[tuple[str, str]]]:
    """SQL for the number of an item's leaf, from 1, and each leaf's decision and path."""
    leaves: list[tuple[str, str]] = []

    def walk(node: Model, path: list[str]) -> str:
        if "feature" not in node:
            decision = "accept" if 2 * node["good"] > node["cases"] else "reject"
            ending = f"{decision} ({node['good']:,} of {node['cases']:,} cases were good)"
            leaves.append((decision, " → ".join([*path, ending])))
            return str(len(leaves))
        feature = features[node["feature"]]
        if "level" in node:
            test, level = f"{feature.sql} = {node['level']}", feature.levels[node["level"] - 1]
            yes, no = f"{feature.label} is {level}", f"{feature.label} is not {level}"
        else:
            # scikit-learn rounds a value to 32 bits before it compares.
            single = f"least(greatest({feature.sql}, -3e38), 3e38)::FLOAT::DOUBLE"
            test = f"{single} > {sql.literal(node['cut'])}"
            yes, no = (f"{feature.label} {sign} {node['cut']:.6g}" for sign in (">", "<="))
        return sql.case([(test, walk(node["yes"], [*path, yes]))], walk(node["no"], [*path, no]))

    return walk(root, []), leaves
