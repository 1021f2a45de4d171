"""What `mine` returns. As JSON, each has these fields."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Mined:
    cases: int
    left_out: int  # Rows with no decision.
    attributes: list[str]
    warnings: list[str]


@dataclass(frozen=True)
class ConceptSizes:
    cases: int
    lower: int
    upper: int
    boundary: int
    negative: int
    accuracy: float


@dataclass(frozen=True)
class MinedApproximations(Mined):
    dependency: float
    positive_region: int
    concepts: dict[str, ConceptSizes]


@dataclass(frozen=True)
class MinedReduct(Mined):
    dependency: float
    significance: dict[str, float]
    core: list[str]
    reduct: list[str]
    reducts: list[list[str]] | None


@dataclass(frozen=True)
class MinedRule:
    if_: dict[str, Any]  # A value, or a bound as text such as ">= 3".
    then: Any
    support: int
    confidence: float
    text: str


@dataclass(frozen=True)
class MinedRules(Mined):
    rules: list[MinedRule]


@dataclass(frozen=True)
class MinedStage(Mined):
    stage: str


@dataclass(frozen=True)
class MinedCuts(Mined):
    cuts: dict[str, list[float]]
    bands: list[str]
