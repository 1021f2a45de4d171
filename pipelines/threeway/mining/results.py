"""What `mine` returns. As JSON, each has these fields."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Mined:
    """What every analysis reports: the cases and attributes that it used, and any warnings."""

    cases: int
    left_out: int  # Rows with no decision.
    attributes: list[str]
    warnings: list[str]


@dataclass(frozen=True)
class ConceptSizes:
    """The number of cases in one concept, and in each of its regions."""

    cases: int
    lower: int
    upper: int
    boundary: int
    negative: int
    accuracy: float


@dataclass(frozen=True)
class MinedApproximations(Mined):
    """How well the attributes approximate each concept, and the decision as a whole."""

    dependency: float
    positive_region: int
    concepts: dict[str, ConceptSizes]


@dataclass(frozen=True)
class MinedReduct(Mined):
    """The attributes that suffice for the decision, and how much each one matters."""

    dependency: float
    significance: dict[str, float]
    core: list[str]
    reduct: list[str]
    reducts: list[list[str]] | None


@dataclass(frozen=True)
class MinedRule:
    """One decision rule, with its support and confidence."""

    if_: dict[str, Any]  # A value, or a bound as text such as ">= 3".
    then: Any
    support: int
    confidence: float
    text: str


@dataclass(frozen=True)
class MinedRules(Mined):
    """The decision rules that the cases support."""

    rules: list[MinedRule]


@dataclass(frozen=True)
class MinedStage(Mined):
    """The mined rules, as the text of a stage to paste into a spec."""

    stage: str


@dataclass(frozen=True)
class MinedCuts(Mined):
    """The cut points of each numeric column, and the same as `band(…)` expressions."""

    cuts: dict[str, list[float]]
    bands: list[str]
