"""`check`."""

from dataclasses import dataclass

from dsl import Diagnostic, SpecError
from dsl.warnings import warnings_in
from pipelines.specs import AnyPath, Settings, load_spec, read_spec_text
from threeway_core.constants import constant_values
from threeway_core.losses import Cuts, cuts_of


@dataclass(frozen=True)
class Finding:
    line: int
    column: int
    message: str
    hint: str | None
    text: str  # all of the above, with the line of the spec


@dataclass(frozen=True)
class CheckResult:
    errors: list[Finding]
    warnings: list[Finding]
    losses: dict[str, Cuts]  # of each constant loss table


def check(spec: AnyPath, *, settings: Settings | None = None) -> CheckResult:
    """Find what is wrong or doubtful in a spec. Its errors are returned, not raised."""
    text = read_spec_text(spec)

    def findings(diagnostics: list[Diagnostic]) -> list[Finding]:
        return [
            Finding(d.place.line, d.place.column, d.message, d.hint, d.render(str(spec), text))
            for d in diagnostics
        ]

    try:
        loaded = load_spec(spec, settings)
    except SpecError as error:
        return CheckResult(findings(error.diagnostics), [], {})
    policy = loaded.policy
    losses = {
        name: cuts_of(cells)
        for name, table in policy.losses.items()
        if (cells := constant_values(table.cells(), policy.lets))
    }
    return CheckResult([], findings(warnings_in(loaded)), losses)
