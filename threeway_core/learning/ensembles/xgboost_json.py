"""Reads the JSON that XGBoost's `save_model` writes. What is of no use raises ValueError."""

import math
import struct
from collections import defaultdict
from itertools import pairwise
from typing import Any

from threeway_core.learning.ensembles.features import ImportedFeature, ImportedTrees
from threeway_core.learning.ensembles.nodes import (
    Grown,
    TreeNode,
    joined,
    require_shallow,
    scale,
    splits_of,
)


def read_xgboost(document: Any) -> ImportedTrees:
    """A binary classifier, with what it knows of its features."""
    learner = document["learner"]
    objective, booster = learner["objective"]["name"], learner["gradient_booster"]
    parameters = learner["learner_model_param"]
    if objective not in ("binary:logistic", "reg:logistic"):
        raise ValueError(f"its objective is `{objective}`, which does not give a chance")
    if booster["name"] == "gblinear" or int(parameters.get("num_target", 1)) > 1:
        raise ValueError("it is not a model of trees with one target")
    model = booster.get("gbtree", booster)["model"]  # DART wraps its trees
    trees = [_node(tree, 0, 0)[0] for tree in model["trees"]]
    weights = booster.get("weight_drop") or model.get("weight_drop", ())
    for tree, weight in zip(trees, weights, strict=False):
        scale([tree], weight)
    # XGBClassifier predicts with the trees up to the best round, and a plain Booster with all.
    if {"scikit_learn", "best_iteration"} <= learner["attributes"].keys():
        each_round = int(model["gbtree_model_param"].get("num_parallel_tree", 1))
        trees = trees[: (int(learner["attributes"]["best_iteration"]) + 1) * each_round]
    chance = float(parameters["base_score"].strip("[]"))
    names = learner["feature_names"] or [f"f{n}" for n in range(int(parameters["num_feature"]))]
    features = _features(names, model.get("cats", {}).get("enc", []), trees)
    return ImportedTrees("XGBoost", features, trees, math.log(chance / (1 - chance)))


def _node(tree: Any, index: int, depth: int) -> Grown:
    require_shallow(depth)
    condition = float(tree["split_conditions"][index])
    if tree["left_children"][index] < 0:
        return {"value": condition}, float(tree["sum_hessian"][index])
    sides = ("left_children", "right_children")
    left, right = (_node(tree, tree[side][index], depth + 1) for side in sides)
    on, empty_left = int(tree["split_indices"][index]), bool(tree["default_left"][index])
    split: TreeNode = {"value": 0, "on": on, "empty_left": empty_left}
    if index not in tree.get("categories_nodes", ()):
        return joined(split | {"at_most": _last_below(condition)}, left, right)
    place = tree["categories_nodes"].index(index)
    start, size = tree["categories_segments"][place], tree["categories_sizes"][place]
    among = [int(code) for code in tree["categories"][start : start + size]]
    return joined(split | {"among": among, "empty_left": not empty_left}, right, left)


def _last_below(threshold: float) -> float:
    """The largest number that is below the threshold once both are rounded to 32 bits."""

    def single(number: float) -> float:
        return float(struct.unpack("f", struct.pack("f", number))[0])

    upper = single(threshold)
    [bits] = struct.unpack("I", struct.pack("f", upper or -0.0))
    [lower] = struct.unpack("f", struct.pack("I", bits - 1 if upper > 0 else bits + 1))
    middle: float = (lower + upper) / 2
    return middle if single(middle) < upper else math.nextafter(middle, -math.inf)


def _features(
    names: list[str], encodings: list[Any], trees: list[TreeNode]
) -> list[ImportedFeature]:
    directions: dict[int, set[bool]] = defaultdict(set)
    codes: dict[int, set[int]] = defaultdict(set)
    for split in splits_of(trees):
        directions[split["on"]].add(split["empty_left"])
        codes[split["on"]].update(split.get("among", ()))
    features = []
    for index, name in enumerate(names):
        named = _levels(name, encodings[index]) if encodings else []
        levels = (named or range(max(codes[index]) + 1)) if codes[index] else None
        # Having seen no missing value, XGBoost sends them the same way at every split.
        features.append(ImportedFeature(name, len(directions[index]) == 2, levels))
    return features


def _levels(name: str, encoding: Any) -> list[Any]:
    if "offsets" not in encoding:
        return list(encoding["values"])
    if not all(0 <= byte < 128 for byte in encoding["values"]):
        raise ValueError(f"XGBoost does not keep levels that are not ASCII whole, as in `{name}`")
    text = bytes(encoding["values"]).decode()
    return [text[start:end] for start, end in pairwise(encoding["offsets"])]
