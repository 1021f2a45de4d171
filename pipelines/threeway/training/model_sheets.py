"""Fitted models in the form that people read and sign off."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

from threeway.training.fitting import Fitted
from threeway_core.compiler.fit_tasks import fit_tasks
from threeway_core.compiler.variants import evaluators_of
from threeway_core.evaluators.base import Evaluator
from threeway_core.evaluators.by_rules import RuleEvaluator
from threeway_core.evaluators.learned_score import LearnedScore
from threeway_core.evaluators.logistic import Logistic
from threeway_core.evaluators.rough import Rough
from threeway_core.evaluators.scorecard import Scorecard
from threeway_core.learning.ensembles.nodes import splits_of
from threeway_core.learning.model_files import SavedModel
from threeway_core.model.kinds import Kind, Model
from threeway_core.policy import Policy
from threeway_core.strategies.base import LearnedStrategy
from threeway_core.thresholds.base import Thresholds
from threeway_core.values import TEXT
from threeway_dsl.formatting.unparse import unparse_value

Row = dict[str, str | float | None]


@dataclass(frozen=True)
class ModelSheet:
    """One model: where it came from, a line about it, its table, and all that is stored of it."""

    name: str
    kind: str
    history: str | None
    cases: int | None  # that it learned from, where that is known
    file: str | None  # that it was read from
    summary: str
    table: list[Row]
    stored: Model


def model_sheets(policy: Policy, fitted: Mapping[str, Fitted]) -> list[ModelSheet]:
    """A sheet for each model: the scores, and then what was learned after them."""
    kinds: dict[str, Kind] = {**evaluators_of(policy.stages)}
    kinds |= {task.slot: task.kind for task in fit_tasks(policy) if task.slot in fitted}
    return [
        ModelSheet(
            slot,
            kind.keyword,
            (one := fitted[slot]).history or None,
            one.model.get("cases") if one.file else one.cases,
            one.file,
            *_contents(policy, kind, one.model),
            one.model,
        )
        for slot, kind in kinds.items()
    ]


def pinnable(policy: Policy, fitted: Mapping[str, Fitted]) -> dict[str, SavedModel]:
    """The models that `pinned:` can use, by stage."""
    scope = policy.scope()
    return {
        stage: SavedModel(
            call=kind.fitted_with(),
            types=[(scope.term(one.expr).type or TEXT).name for one in kind.attributes],
            model=fitted[stage].model,
        )
        for stage, kind in evaluators_of(policy.stages).items()
        if isinstance(kind, LearnedScore)
    }


def _contents(policy: Policy, kind: Kind, model: Model) -> tuple[str, list[Row]]:
    match kind:
        case Scorecard() | Logistic():
            rows = _bins(kind, model) if isinstance(kind, Scorecard) else _slopes(kind, model)
            return f"The log-odds of good are {model['average']:.6g}, plus the points.", list(rows)
        case Evaluator() if "trees" in model:
            return f"{len(model['trees']):,} trees.", list(_splits(kind, model))
        case RuleEvaluator():
            names = {"rule": "text", "support": "support", "cases": "matched"}
            rules = [{new: rule[old] for new, old in names.items()} for rule in model["rules"]]
            return f"{len(rules):,} rules, the strongest first.", rules
        case Rough():
            header = [*(attribute.label for attribute in kind.on), "good cases", "all cases"]
            classes = [dict(zip(header, row, strict=True)) for row in model["classes"]]
            return f"{len(classes):,} classes.", classes
        case Thresholds():
            return kind.describe(policy.lets, policy.losses, model), []
        case LearnedStrategy():
            return kind.describe(model), []
    return "It keeps the cases themselves.", []


def _bins(kind: Scorecard, model: Model) -> Iterator[Row]:
    parts = zip(kind.attributes, model["tables"], model["takes_empty"], strict=True)
    for attribute, table, takes_empty in parts:
        if "cuts" in table:
            bins = _ranges(list(map(unparse_value, table["cuts"])))
        else:
            bins = [", ".join(map(unparse_value, levels)) for levels in table["levels"]]
        rows = zip(
            bins + ["empty"] * takes_empty,
            table["points"],
            table["cases"],
            table["good"],
            strict=True,
        )
        for name, points, cases, good in rows:
            yield {
                "attribute": attribute.label,
                "bin": name,
                "points": points,
                "cases": cases,
                "bad": cases - good,
            }


def _ranges(cuts: list[str]) -> list[str]:
    if not cuts:
        return ["any value"]
    between = [f">= {low}, < {high}" for low, high in pairwise(cuts)]
    return [f"< {cuts[0]}", *between, f">= {cuts[-1]}"]


def _slopes(kind: Logistic, model: Model) -> Iterator[Row]:
    for attribute, own in zip(kind.numbers, model["numbers"], strict=True):
        name = f"each 1 above {own['mean']:.6g}"
        yield {"attribute": attribute.label, "for": name, "points": own["slope"]}
    for attribute, own in zip(kind.categories, model["categories"], strict=True):
        for level, points in zip(own["levels"], own["points"], strict=True):
            yield {"attribute": attribute.label, "for": unparse_value(level), "points": points}


def _splits(kind: Evaluator, model: Model) -> Iterator[Row]:
    counts = Counter(split["on"] for split in splits_of(model["trees"]))
    for index, takes_empty in enumerate(kind.takes_empty(model)):
        yield {
            "attribute": kind.attributes[index].label,
            "splits": counts[index],
            "an empty cell": "is a value" if takes_empty else "holds the item",
        }
