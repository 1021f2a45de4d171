"""What `mine` is asked, and which of its options go together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, get_args

from threeway_core.errors import ThreewayError

Analysis = Literal["approximations", "reduct", "rules", "cuts"]
Family = Literal["equality", "tolerance", "dominance", "interval"]

_ORDERED = {"order", "valued"}
_RULES = {"min_support", "emit"}
_BANDS = {"band", "max_bands"}
# The options of each analysis and family, beyond those that every one has.
_OPTIONS: dict[tuple[Analysis, Family], set[str]] = {
    ("approximations", "equality"): {"on", "alpha", "beta"} | _BANDS,
    ("approximations", "tolerance"): {"on", "alpha", "beta", "within", "method"} | _BANDS,
    ("approximations", "dominance"): {"gain", "cost", "consistency", "epsilon"} | _ORDERED,
    ("approximations", "interval"): {"on", "interval"} | _ORDERED,
    ("reduct", "equality"): {"on", "method", "all", "limit"} | _BANDS,
    ("rules", "equality"): {"on", "all", "max_length"} | _RULES | _BANDS,
    ("rules", "dominance"): {"gain", "cost", "consistency", "epsilon"} | _RULES | _ORDERED,
    ("rules", "interval"): {"on", "interval"} | _RULES | _ORDERED,
    ("cuts", "equality"): {"on", "max_bands"},
}
_METHODS = {"reduct": ("significance", "discernibility"), "approximations": ("tolerance", "blocks")}
_NEEDS = {"limit": "all", "max_length": "all", "emit": "good", "bad": "good"}
_NOT_IN_A_STAGE = ("all", "epsilon", "valued")


@dataclass(frozen=True)
class MiningRequest:
    """The options of one `threeway mine`, each in the field of its name."""

    analysis: Analysis
    decision: str
    good: Sequence[str] = ()
    on: Sequence[str] = ()
    bad: Sequence[str] = ()
    band: Sequence[str] = ()
    max_bands: int = 4
    method: str | None = None
    alpha: float = 1
    beta: float = 0
    all: bool = False
    limit: int | None = None
    max_length: int | None = None
    min_support: int = 1
    emit: bool = False
    within: Mapping[str, float] = field(default_factory=dict)
    gain: Sequence[str] = ()
    cost: Sequence[str] = ()
    consistency: float = 1
    epsilon: float | None = None
    interval: bool = False
    order: Mapping[str, Sequence[str]] = field(default_factory=dict)
    valued: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.analysis not in get_args(Analysis):
            choices = ", ".join(get_args(Analysis))
            raise ThreewayError(f"there is no analysis `{self.analysis}`", f"there are {choices}")
        methods = _METHODS.get(self.analysis, ())
        if methods and self.method not in (None, *methods):
            raise ThreewayError(
                f"`mine {self.analysis}` has no method `{self.method}`",
                f"it has {' and '.join(methods)}",
            )
        for name, levels in self.order.items():
            if len({level.lower() for level in levels}) < max(len(levels), 2):
                raise ThreewayError(f"the order of `{name}` needs two or more values, each once")
        self._check_together(self._given())

    @property
    def family(self) -> Family:
        """The relation between cases that the options ask for."""
        if self.gain or self.cost:
            return "dominance"
        if self.interval:
            return "interval"
        return "tolerance" if self.within or self.method in ("tolerance", "blocks") else "equality"

    @property
    def attributes(self) -> list[str]:
        """The columns that the options name; none where every column is meant."""
        return [*self.on, *self.gain, *self.cost]

    def _given(self) -> list[str]:
        values = ((option, getattr(self, option.name)) for option in fields(self)[2:])
        return [option.name for option, value in values if value not in (option.default, [], {})]

    def _check_together(self, given: list[str]) -> None:
        """An option that would be ignored is refused, so that nobody believes it applied."""
        allowed = _OPTIONS.get((self.analysis, self.family))
        if allowed is None:
            others = " and ".join(
                analysis for analysis, family in _OPTIONS if family == self.family
            )
            raise ThreewayError(f"the {self.family} method gives {others}, not {self.analysis}")
        for name in given:
            if name not in allowed | {"good", "bad"}:
                raise ThreewayError(
                    f"{_flag(name)} does not apply to {self.analysis} by {self.family}",
                    f"these do: {', '.join(map(_flag, sorted(allowed)))}",
                )
            if name in _NEEDS and _NEEDS[name] not in given:
                raise ThreewayError(f"{_flag(name)} needs {_flag(_NEEDS[name])}")
            if self.emit and name in _NOT_IN_A_STAGE:
                raise ThreewayError(f"--emit cannot be used with {_flag(name)}")


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
