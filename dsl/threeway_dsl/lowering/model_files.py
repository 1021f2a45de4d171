"""Reads the evaluators whose model is in a file: `model(PATH)`, and those that are `pinned`.

A file says which columns a spec reads, so it is read with the spec and sealed with its text.
"""

import json
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

from lark import Tree

from threeway_core.evaluators.imported import Imported
from threeway_core.evaluators.learned_score import LearnedScore
from threeway_core.learning.model_files import SavedModel, imported_model, saved_models
from threeway_core.model.expressions import Attribute
from threeway_core.model.kinds import Model
from threeway_core.values import TEXT, ValueType, fold
from threeway_dsl.diagnostics import SourceError, Syntax, span_of
from threeway_dsl.lowering.calls import arguments_of, read_kind
from threeway_dsl.lowering.expressions import Lowering
from threeway_dsl.lowering.type_inference import expect
from threeway_dsl.parsing.parser import name_token, parts

_SAVE_OWN = (
    'save it with `save_model("risk.txt")` in LightGBM, or `save_model("risk.json")` in XGBoost'
)
_SAVE_PINNED = "without `pinned`, `threeway model SPEC --out FILE` saves a newly fitted one"


def read_imported(lowering: Lowering, stage: str, call: Syntax, side: str | None) -> Imported:
    """The evaluator that `model(…)` describes. `side` is the class whose chance it gives."""
    arguments = arguments_of(call, Imported)
    if "path" not in arguments:
        raise SourceError(call, "`model` needs `path`", 'as in `model("risk.txt")`')
    if side is None:
        hint = "write `evaluate chance of good model(…)` if its label 1 is good, or `chance of bad`"
        raise SourceError(call, "a model file does not say what its score is the chance of", hint)
    at = arguments["path"]
    path = str(lowering.constant(at, TEXT))
    model = _content(lowering, stage, path, at, imported_model, _SAVE_OWN)
    features = tuple(_feature(lowering, one, at) for one in model["features"])
    if len(set(features)) < len(features):
        raise SourceError(
            at, f"two features of {path} have the same name", "letter case does not count"
        )
    derived = {"features": features, "predicts": side, "saved": json.dumps(model)}
    kind = read_kind(lowering, call, {Imported.keyword: Imported}, "evaluator", **derived)
    if strays := [one.label for one in kind.empty if one not in features]:
        raise SourceError(arguments["empty"], f"no tree of {path} reads `{strays[0]}`")
    return kind


def with_pinned_model(
    lowering: Lowering, stage: str, call: Syntax, kind: LearnedScore
) -> LearnedScore:
    """The evaluator with the model that it is pinned to, which must be of the same call."""
    arguments = arguments_of(call, type(kind))
    at, path = arguments["pinned"], str(kind.pinned)

    def matching(content: bytes) -> SavedModel:
        stages = {fold(name): saved for name, saved in saved_models(content).items()}
        if len(stages) > 1 and fold(stage) not in stages:
            raise ValueError(f"it has several models, and none for a stage `{stage}`")
        saved = stages.get(fold(stage)) or stages.popitem()[1]
        for option, now in kind.fitted_with().items():
            if (then := saved["call"].get(option)) != now:
                raise ValueError(f"it was fitted with {_option(option, then)}")
        return saved

    saved = _content(lowering, stage, path, at, matching, _SAVE_PINNED)
    types = saved["types"][len(kind.numbers) :]
    for node, name in zip(parts(arguments["categories"]) if types else (), types, strict=True):
        if name in ("number", "boolean", "text"):  # or its levels would now be spelt another way
            expect(lowering.typed(node).type, ValueType(name=name), span_of(node))
    return kind.model_copy(update={"saved": json.dumps(saved["model"])})


def _option(name: str, value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False).replace('"', "")
    return f"`{value}`" if name == "kind" else f"`{name}: {text}`" if value else f"no `{name}`"


def _content(
    lowering: Lowering,
    stage: str,
    path: str,
    at: Syntax,
    parse: Callable[[bytes], object],
    hint: str,
) -> Model:
    def load(file: Path) -> str:
        try:
            return _as_json(parse, file.read_bytes())
        except OSError as error:
            raise SourceError(at, f"cannot read {path}: {error.strerror}", hint) from None
        except ValueError as error:
            raise SourceError(at, f"cannot use {path}: {error}", hint) from None

    return dict(json.loads(lowering.names.files.model(stage, path, at, load)))


@lru_cache(8)  # as an editor reads a spec at each keystroke
def _as_json(parse: Callable[[bytes], object], content: bytes) -> str:
    return json.dumps(parse(content), sort_keys=True)


def _feature(lowering: Lowering, feature: Model, at: Syntax) -> Attribute:
    """What the feature's name would mean in the spec: a `let`, `source.column`, or a column."""
    first, _, rest = feature["name"].partition(".")
    source = name_token(first, at)
    if rest and lowering.names.find(source, "evidence", "items"):
        words: list[Any] = [source, name_token(rest, at)]
    else:
        words = [name_token(feature["name"], at), None]
    value = lowering.typed(Tree("reference", words, at.meta))
    expect(value.type, ValueType(name=feature["type"]), value.at)
    return lowering.attribute(value.expr)
