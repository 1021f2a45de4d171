"""The text of model files: a team's own trees, and what `threeway model --out` saves.

Text that is of no use raises ValueError, which says why.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import Any, TypedDict

from threeway_core.learning.ensembles.lightgbm_text import read_lightgbm
from threeway_core.learning.ensembles.xgboost_json import read_xgboost
from threeway_core.model.kinds import Model

_FORMAT = "threeway models 1"
_DAMAGE = (LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)


class SavedModel(TypedDict):
    """A stage's model, with the arguments and the types that it was fitted with."""

    call: dict[str, Any]
    types: list[str]
    model: Model


def imported_model(content: bytes) -> Model:
    """The stored form of a LightGBM or XGBoost model."""
    is_lightgbm = content.startswith((b"tree\n", b"tree\r\n"))
    if not is_lightgbm and not content.lstrip(b"{ \t\r\n").startswith(b'"learner"'):
        raise ValueError("it is neither LightGBM's text nor XGBoost's JSON")
    try:
        text = content.decode().replace("\r\n", "\n")
        trees = read_lightgbm(text) if is_lightgbm else read_xgboost(json.loads(text))
        return dict(json.loads(json.dumps(trees.to_model(), allow_nan=False)))
    except (*_DAMAGE, json.JSONDecodeError, UnicodeError):
        raise ValueError("it is damaged") from None


def saved_text(models: Mapping[str, SavedModel]) -> str:
    """The file for some models, by stage, with a checksum that an edit breaks."""
    has_trees = any("trees" in saved["model"] for saved in models.values())
    document = {"format": _FORMAT, "sha256": _checksum(models), "stages": models}
    return json.dumps(document, indent=None if has_trees else 1, ensure_ascii=False) + "\n"


def saved_models(content: bytes) -> dict[str, SavedModel]:
    """The models in a file that `saved_text` made."""
    try:
        document = json.loads(content)
        is_ours, stages = document["format"] == _FORMAT, dict(document["stages"])
    except (*_DAMAGE, ValueError):
        is_ours = False
    if not is_ours:
        raise ValueError("`threeway model --out` did not write it")
    if document.get("sha256") != _checksum(stages):
        raise ValueError("it has been changed since it was saved")
    return stages


def _checksum(models: Mapping[str, SavedModel]) -> str:
    return hashlib.sha256(json.dumps(models, sort_keys=True).encode()).hexdigest()
