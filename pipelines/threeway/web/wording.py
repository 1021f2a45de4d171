"""Values, times and the steps of a decision, in the words and shapes that the pages show."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

from threeway.audit.explanation import DISTANCE
from threeway.audit.trace import StageTrace
from threeway.printing import cell_text, counted
from threeway.web.dossiers import Dossier
from threeway_core.errors import ThreewayError
from threeway_core.model.causes import Cause
from threeway_core.policy import ScoredStage
from threeway_core.sql import zones

DONE = {"accept": "accepted", "reject": "rejected", "defer": "deferred", "withdrawn": "withdrawn"}
_CAUSES = {
    Cause.BOUNDARY: "No stage could decide it",
    Cause.HELD: "A rule holds it",
    Cause.MISSING: "Missing: ",
    Cause.INVALID: "Could not be read: ",
    Cause.NOT_SEEN: "Never stored: ",
    Cause.UNKNOWN_LEVEL: "A value that the model never saw: ",
}
# The notes that are thresholds on the chance of good, with their operators.
_ON_CHANCE = {"accept from a chance of good of": ">=", "reject up to a chance of good of": "<="}
_OPERATORS = {">": "above", ">=": "from", "<": "below", "<=": "up to"}


def is_number(value: object) -> bool:
    """Whether a value is set to the right."""
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def value_text(value: object) -> str:
    """An item's value, with all its digits. None is grouped, as it may be a year or a code."""
    if isinstance(value, float):
        return f"{value:.15g}"
    if is_number(value):
        return str(value)
    return value if isinstance(value, str) else cell_text(value).removesuffix(" 00:00")


def figure_text(value: object) -> str:
    """A score, a threshold or another computed figure, to four digits."""
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1000 else value_text(round(value, 0))
    return value_text(value)


def input_text(value: object) -> str:
    """A value as someone would type it."""
    return f"{value:.15g}" if isinstance(value, float) else cell_text(value)


def span_text(span: timedelta) -> str:
    """A length of time, in its largest unit."""
    minutes = max(int(span.total_seconds() // 60), 0)
    if minutes < 60:
        return f"{minutes} min" if minutes else "under 1 min"
    return counted(minutes // 60, "hour") if minutes < 48 * 60 else counted(minutes // 1440, "day")


def due_text(deadline: datetime, now: datetime) -> str:
    """How far off a deadline is. It takes a run to apply one."""
    return f"in {span_text(deadline - now)}" if deadline > now else "at the next run"


def time_text(moment: datetime | date, timezone: str) -> str:
    """A time of the ledger on the spec's clock, or a day."""
    if not isinstance(moment, datetime):
        return f"{moment.day} {moment:%b}"
    local = zones.local(moment, timezone) if 1 < moment.year < 9999 else moment
    return f"{local.day} {local:%b %Y, %H:%M}"


def reason_text(reason: str | None) -> str:
    """Why an item is deferred. The spec's own reasons stay as they are."""
    for cause, words in _CAUSES.items():
        if reason == cause.value or (
            words.endswith(" ") and (reason or "").startswith(cause.value)
        ):
            return words + (reason or "").removeprefix(cause.value)
    return reason or ""


@dataclass(frozen=True)
class ScaleRegion:
    """The scores that a stage accepts or rejects, and where they start on a scale to 100."""

    text: str
    action: str
    is_above: bool
    at: float


@dataclass(frozen=True)
class ScoreScale:
    """A score, drawn among its stage's thresholds."""

    at: float
    regions: list[ScaleRegion]


@dataclass(frozen=True)
class StageStory:
    """What a stage did, as a sentence, with its score's scale and the figures behind it."""

    stage: StageTrace
    score: str
    sentence: str
    scale: ScoreScale | None
    notes: dict[str, Any]


def stage_stories(dossier: Dossier) -> Iterator[StageStory]:
    """Each stage that an item reached."""
    written = {stage.name: stage for stage in dossier.policy.stages}
    for stage in dossier.trace.stages:
        spec = written[stage.stage]
        chance_of = spec.chance_of if isinstance(spec, ScoredStage) else None
        scale = _scale(stage, chance_of)
        drawn = _limits(stage, chance_of) if scale else {}
        notes = {
            label: value
            for label, value in stage.notes.items()
            if not label.startswith(DISTANCE) and label not in (*drawn, "first true rule")
        }
        score = figure_text(stage.score)
        if any(figure_text(limit) == score for *_, limit in drawn.values()):
            score = value_text(stage.score)  # rounded, it would seem to be on its threshold
        sentence = _sentence(stage, score, isinstance(spec, ScoredStage), chance_of)
        yield StageStory(stage, score, sentence, scale, notes)


def _sentence(stage: StageTrace, score: str, is_scored: bool, chance_of: str | None) -> str:
    if stage.outcome == "skipped":
        return "This stage does not apply to it."
    why = reason_text(stage.reason)
    why = why and f" {'Reason: ' * (why == stage.reason)}{why.rstrip('.')}."
    if rule := stage.notes.get("first true rule"):
        return f"It meets the rule “{rule.partition(': ')[2]}”.{why}"
    if stage.score is None:
        passed = "The model has no score for it." if is_scored else "It meets none of the rules."
        return passed if stage.outcome == "passed" else f"It cannot be decided here.{why}"
    measure = f"chance of {chance_of}" if chance_of else "score"
    verdict = {
        "accepted": "which is enough to accept it",
        "rejected": "which rejects it",
        "passed": "which neither accepts nor rejects it",
    }.get(stage.outcome, "but it cannot be decided here")
    return f"Its {measure} is {score}, {verdict}.{why}"


def _limits(stage: StageTrace, chance_of: str | None) -> dict[str, tuple[str, str, float]]:
    """By note: the action, and the operator and the threshold by which the score gets it."""
    limits = {}
    for label, value in stage.notes.items():
        action, _, operator = label.partition(" ")
        if not is_number(value) or action not in ("accept", "reject"):
            continue
        if operator in _OPERATORS:
            limits[label] = action, operator, float(value)
        elif label in _ON_CHANCE and chance_of == "bad":
            limits[label] = action, "<=" if action == "accept" else ">=", 1 - float(value)
        elif label in _ON_CHANCE:
            limits[label] = action, _ON_CHANCE[label], float(value)
    return limits


def _scale(stage: StageTrace, chance_of: str | None) -> ScoreScale | None:
    limits = list(_limits(stage, chance_of).values())
    if not isinstance(stage.score, int | float) or not (limits or chance_of):
        return None
    points = [stage.score, *(limit for *_, limit in limits)]
    low, high = min(points), max(points)
    if low >= 0 and high <= 1:
        low, high = 0, 1
    else:
        margin = (high - low) / 3 or 1
        low, high = low - margin, high + margin

    def place(value: float) -> float:
        return round(100 * (value - low) / (high - low), 2)

    regions = [
        ScaleRegion(
            f"{action} {_OPERATORS[op]} {figure_text(limit)}", action, ">" in op, place(limit)
        )
        for action, op, limit in limits
    ]
    return ScoreScale(place(stage.score), sorted(regions, key=lambda region: region.is_above))


@dataclass(frozen=True)
class ValueGroup:
    """The values that come from one source, or from the spec's own `let`s."""

    title: str
    values: dict[str, Any]
    is_evidence: bool = False
    is_awaited: bool = False


def value_groups(dossier: Dossier) -> Iterator[ValueGroup]:
    """The item's own values, those of each kind of evidence, and those worked out from them."""
    policy, rest = dossier.policy, dict(dossier.trace.values)
    awaited = (dossier.trace.waiting_for or "").split(", ")
    for feed in policy.facts:
        columns = (column for column in policy.columns if column.source == feed.name)
        values = {column.name: rest.pop(policy.label(column), None) for column in columns}
        yield ValueGroup(feed.name, values, feed is not policy.items, feed.name in awaited)
    if rest:
        yield ValueGroup("Worked out", rest)


def prospects(dossier: Dossier) -> Iterator[tuple[datetime, str | None, str]]:
    """The deadlines up to the first that settles an item: the time, the decision and the line."""
    lines = dossier.outlook.deadlines if dossier.outlook else []
    settled_at = next((line.deadline for line in lines if line.decision), None)
    for line in lines:
        is_idle = not line.decision and (line.strategy == "review" or line.deadline == settled_at)
        if line.deadline and not is_idle:
            yield line.deadline, line.decision, line.line
        if line.decision:
            return


def history(dossier: Dossier) -> list[dict[str, Any]]:
    """An item's events, the latest first, each with the `answers` that people gave to it."""
    told: list[dict[str, Any]] = []
    for event in dossier.events:
        answers = [one for one in dossier.answers if one["event"] == event["event"]]
        told.insert(0, event | {"answers": answers})
        if event["kind"] == "review" and told[1:]:  # a run of the desk is many people's
            agreed = (one for one in told[1]["answers"] if one["decision"] == event["decision"])
            names = dict.fromkeys(one["reviewer"] for one in agreed if one["effect"] != "audit")
            told[0]["by"] = " and ".join(names) or event["by"]
    return told


def error_text(error: ThreewayError) -> str:
    """An error and its hint, as sentences."""
    parts = (text.rstrip(".") for text in (error.message, error.hint) if text)
    return " ".join(f"{text[0].upper()}{text[1:]}." for text in parts)
