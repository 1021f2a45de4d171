"""The flow of the items through the stages, then through the strategies and review."""

from dataclasses import dataclass

from threeway.ledger import schema
from threeway.reporting.current_decisions import IS_COUNTED, CurrentDecisions, held_by, line_label
from threeway.reporting.page import Figure, PageTable, Section
from threeway.reporting.style import (
    COLOURS,
    GREY,
    NOTHING,
    PALE,
    WHITE,
    Segment,
    shortened,
    stacked_lanes,
)


@dataclass
class FlowNode:
    """A stage, a line of `resolve` or review, with the items that reached and left it."""

    decided_by: str  # a stage's name, `resolve` or `review`
    line: str | None = None  # of `resolve`
    reached: int = 0
    accept: int = 0
    reject: int = 0
    held: int = 0

    @property
    def is_stage(self) -> bool:
        """Whether it is a stage of the spec."""
        return self.decided_by not in ("resolve", "review")

    @property
    def name(self) -> str:
        """Its label on the page."""
        return self.line or self.decided_by


def measure(standing: CurrentDecisions) -> list[FlowNode]:
    """The last spec's steps in its order, each kind followed by those of earlier specs."""
    policy = standing.policy
    known = [FlowNode(stage.name) for stage in policy.stages]
    known += [
        FlowNode("resolve", line_label(policy, x)) for x in policy.resolve if x.strategy.settles
    ]
    steps = {(step.decided_by, step.line): step for step in known}

    def step_of(decided_by: str, line: str | None = None) -> FlowNode:
        return steps.setdefault((decided_by, line), FlowNode(decided_by, line))

    if not all(line.strategy.settles for line in policy.resolve):
        step_of("review")
    for decided_by, line, decision, holder, count in standing.database.rows(
        f"""SELECT decided_by, line, decision, held_by, count(*) FROM (
            SELECT decided_by, decision, {held_by("now")} AS held_by
            FROM {schema.current_decisions()} now
            WHERE decided_by NOT IN ('resolve', 'review') AND {IS_COUNTED}
            UNION ALL BY NAME FROM {standing.detours}
        ) GROUP BY ALL ORDER BY ALL"""
    ):
        if holder:
            step_of(holder).held += count
        if decision == "accept":
            step_of(decided_by, line).accept += count
        if decision == "reject":
            step_of(decided_by, line).reject += count
    ordered = sorted(steps.values(), key=lambda s: (not s.is_stage, s.decided_by == "review"))
    undecided, held = standing.items, 0
    for step in ordered:
        step.reached = undecided - held if step.is_stage else undecided
        undecided -= step.accept + step.reject
        held += step.held
    return ordered


def section(steps: list[FlowNode], totals: dict[str, int]) -> Section:
    """The page's section on the flow."""
    accepted = rejected = held = 0
    bars, rows = [], []
    for step in steps:
        passed = step.reached - step.accept - step.reject - step.held
        middle = [Segment(passed, PALE["defer"], "still deferred")]
        if step.is_stage:
            middle = [
                Segment(passed, GREY, "passed on"),
                Segment(step.held, COLOURS["defer"], "held here"),
                Segment(held, PALE["defer"], "held earlier", None),
            ]
        bars.append(
            [
                Segment(accepted, PALE["accept"], "accepted earlier", None),
                Segment(step.accept, COLOURS["accept"], "accepted here", WHITE),
                *middle,
                Segment(step.reject, COLOURS["reject"], "rejected here", WHITE),
                Segment(rejected, PALE["reject"], "rejected earlier", None),
            ]
        )
        accepted, rejected, held = accepted + step.accept, rejected + step.reject, held + step.held
        counts = [f"{count:,}" for count in (step.reached, step.accept, step.reject)]
        rows.append(
            [step.name, *counts, f"{step.held:,}" if step.is_stage else NOTHING, f"{passed:,}"]
        )
    bars.append(
        [
            Segment(totals["accept"], COLOURS["accept"], "accepted", WHITE),
            Segment(totals["defer"], COLOURS["defer"], "deferred"),
            Segment(totals["reject"], COLOURS["reject"], "rejected", WHITE),
        ]
    )
    figure = Figure(
        "Where the items were decided",
        "Each bar is all the items, and each step narrows the undecided middle."
        " An item is held when a stage defers it and keeps it from later stages, by a rule or for"
        " lack of a value. It is passed on when the stage cannot decide it. Pale parts were settled"
        " or held further up.",
        stacked_lanes([*map(_label, steps), "now"], bars),
        {
            "accepted": COLOURS["accept"],
            "passed on": GREY,
            "held or deferred": COLOURS["defer"],
            "rejected": COLOURS["reject"],
        },
        PageTable(("Step", "Reached", "Accepted", "Rejected", "Held", "Passed on"), rows),
        wide=True,
    )
    return Section("Flow", "Each item counts once, by the decision that stands.", [figure])


def _label(step: FlowNode) -> str:
    deeds = {"accepted": step.accept, "held": step.held, "rejected": step.reject}
    done = ", ".join(f"{count:,} {deed}" for deed, count in deeds.items() if count)
    return f"{'stage ' if step.is_stage else ''}{shortened(step.name)} · {done or 'none'}"
