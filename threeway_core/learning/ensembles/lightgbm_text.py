"""Reads the text that LightGBM's `save_model` writes. What is of no use raises ValueError."""

import json
import re
import sys
from dataclasses import dataclass, field

from threeway_core.learning.ensembles.features import ImportedFeature, ImportedTrees
from threeway_core.learning.ensembles.nodes import Grown, TreeNode, joined, require_shallow, scale

_CATEGORICAL, _DEFAULT_LEFT = 1, 2  # bits of a split's `decision_type`
_ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2  # its next two bits


@dataclass
class LightGbmTrees:
    """The trees of a model, and how the splits on each feature treat what is missing."""

    trees: list[TreeNode] = field(default_factory=list)
    missing_types: dict[int, int] = field(default_factory=dict)

    def add(self, block: str) -> None:
        """Append the tree that a block of lines describes."""
        arrays = {name: values.split() for name, values in _entries(block).items()}
        if arrays.get("is_linear") == ["1"]:
            raise ValueError("its leaves are linear models")
        self.trees.append(self._node(arrays, 0 if arrays["split_feature"] else ~0, 0)[0])

    def _node(self, arrays: dict[str, list[str]], index: int, depth: int) -> Grown:
        require_shallow(depth)
        if index < 0:
            mass = float(arrays["leaf_count"][~index]) if depth else 1
            return {"value": float(arrays["leaf_value"][~index])}, mass
        feature, kind = int(arrays["split_feature"][index]), int(arrays["decision_type"][index])
        threshold = float(arrays["threshold"][index])
        self.missing_types[feature] = kind >> 2
        split: TreeNode = {"value": 0, "on": feature}
        if kind & _CATEGORICAL:
            start, end = map(int, arrays["cat_boundaries"][int(threshold) : int(threshold) + 2])
            words = enumerate(map(int, arrays["cat_threshold"][start:end]))
            split["among"] = [32 * n + b for n, word in words for b in range(32) if word >> b & 1]
            split["empty_left"] = False
        else:
            split["at_most"] = min(threshold, sys.float_info.max)  # `inf` parts off the missing
            # With no way of its own, a missing value is taken for 0.
            split["empty_left"] = bool(kind & _DEFAULT_LEFT) if kind >> 2 else threshold >= 0
        sides = (int(arrays[side][index]) for side in ("left_child", "right_child"))
        return joined(split, *(self._node(arrays, child, depth + 1) for child in sides))


def read_trees(text: str) -> LightGbmTrees:
    """The trees of a model, whose splits are `on` the indices of its features."""
    body, end, _ = text.partition("\nend of trees")
    if not end:
        raise ValueError("it is cut short")
    found = LightGbmTrees()
    for block in body.split("\nTree=")[1:]:
        found.add(block)
    return found


def read_lightgbm(text: str) -> ImportedTrees:
    """A binary classifier, with what it knows of its features."""
    head = text.partition("\nTree=")[0]
    header, found = _entries(head), read_trees(text)
    objective, *options = header.get("objective", "custom").split()
    if objective not in ("binary", "cross_entropy"):
        raise ValueError(f"its objective is `{objective}`, which does not give a chance")
    steepness = float(dict(option.split(":") for option in options).get("sigmoid", 1))
    is_forest = "average_output" in head.split("\n")
    scale(found.trees, steepness / len(found.trees) if is_forest else steepness)
    names, infos = header["feature_names"].split(" "), header["feature_infos"].split(" ")
    frame_levels, features = _frame_levels(text), []
    for index, (name, info) in enumerate(zip(names, infos, strict=True)):
        missing = found.missing_types.get(index)
        if info.startswith(("[", "none")):
            features.append(ImportedFeature(name, bool(missing), None, missing == _ZERO_IS_MISSING))
            continue
        binned = set(map(int, info.split(":"))) - {-1}
        levels = frame_levels.get(index, range(max(binned, default=0) + 1))
        # Levels too rare for a bin count as missing too, and the file cannot tell which it saw.
        saw_empty = missing == _NAN_IS_MISSING and len(binned) == len(levels)
        features.append(ImportedFeature(name, saw_empty, levels))
    return ImportedTrees("LightGBM", features, found.trees)


def _frame_levels(text: str) -> dict[int, list[str | float]]:
    """The levels of each pandas category, by the index of its feature."""
    line = re.search(r"(?m)^pandas_categorical:(.*)", text)
    levels = json.loads(line[1]) if line else None
    if not levels:
        return {}
    listed = re.search(r"(?m)^\[categorical_feature: ([\d,]*)\]", text)
    indices = sorted(map(int, re.findall(r"\d+", listed[1] if listed else "")))
    if len(indices) != len(levels):
        raise ValueError(
            "it does not say which features its pandas categories are; train it with each"
            " categorical feature, and no other, as an unordered `category`"
        )
    return dict(zip(indices, levels, strict=True))


def _entries(block: str) -> dict[str, str]:
    return dict(line.split("=", 1) for line in block.split("\n") if "=" in line)
