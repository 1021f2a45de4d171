"""`check` finds a spec's errors and warnings without running it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from threeway.authoring.headers import Headers
from threeway.authoring.surroundings import among_specs, under_profiles
from threeway.options import DEFAULT_RESOURCES, LedgerBusyError, Resources
from threeway.progress import stepping
from threeway.sources.feeds import resolver_for
from threeway.sources.resolver import Overrides
from threeway.specs import (
    AnyPath,
    Settings,
    challengers_among,
    decision_files,
    ledger_path,
    load_spec,
    profile_of,
    read_spec_text,
)
from threeway_core.errors import ThreewayError
from threeway_core.expression_sql.constants import constant_values
from threeway_core.model.losses import Cuts, cuts_of
from threeway_core.sql.database import Database
from threeway_dsl import Diagnostic, Spec, parse_draft
from threeway_dsl.checks.lints import warnings_in


@dataclass(frozen=True)
class Finding:
    """An error or a warning, at a line and column of a spec or of a file that it includes."""

    path: str
    line: int
    column: int
    message: str
    hint: str | None
    text: str  # all of the above, with the line of the spec


@dataclass(frozen=True)
class NextRun:
    """What would come of running a spec now: the exit status, and the refusal if there is one."""

    spec: str
    ledger: str
    is_first: bool  # there is no such ledger yet
    exit_status: int = 0
    error: str | None = None
    hint: str | None = None


@dataclass(frozen=True)
class CheckResult:
    """What `check` found, and the thresholds that the loss tables imply."""

    errors: list[Finding]
    warnings: list[Finding]
    losses: dict[str, Cuts]  # of each constant loss table
    not_checked: list[str]  # the sources that have no data yet to check columns against
    specs: list[str]  # those that were checked. With several, each name above starts with its own.
    next_runs: list[NextRun] = field(default_factory=list)  # only with `ledger`


def check(
    spec: AnyPath,
    *more: AnyPath,
    ledger: AnyPath | bool = False,
    profile: str | None = None,
    sources: Overrides | None = None,
    settings: Settings | None = None,
    resources: Resources = DEFAULT_RESOURCES,
) -> CheckResult:
    """Find what is wrong or doubtful in specs, or folders of them. Errors are returned.

    With `ledger`, true or a path, it also makes each spec's next run, and commits nothing.
    """
    files = decision_files([spec, *more])
    challengers = challengers_among(files)  # which have no profile and no ledger of their own
    chosen = None if isinstance(ledger, bool) else ledger
    if chosen and len(files) - len(challengers) > 1:
        raise ThreewayError("a ledger is one spec's", "for each spec's own, give --ledger no path")
    found = {
        path: _check(path, profile, sources, settings, path in challengers)
        for path in stepping("check spec", files)
    }
    runnable = [path for path in files if not (path in challengers or found[path].errors)]
    next_runs = [
        _next_run(load_spec(path, settings, profile), chosen, sources or {}, resources)
        for path in (runnable if ledger is not False else ())
    ]
    results = {f"{path}: " * (len(found) > 1): result for path, result in found.items()}
    return CheckResult(
        _distinct(error for one in results.values() for error in one.errors),
        _distinct(warning for one in results.values() for warning in one.warnings),
        {of + name: cuts for of, one in results.items() for name, cuts in one.losses.items()},
        [of + name for of, one in results.items() for name in one.not_checked],
        list(found),
        next_runs,
    )


def _next_run(
    spec: Spec, ledger: AnyPath | None, sources: Overrides, resources: Resources
) -> NextRun:
    from threeway.commands.run import run_directly
    from threeway.engine.request import RunRequest

    path = ledger_path(spec, ledger)
    request = RunRequest(spec, path, None, sources, resources, dry_run=True, keeps_clock=True)
    is_first = not path.exists()
    try:
        run_directly(request)
    except LedgerBusyError:
        raise
    except ThreewayError as error:
        return NextRun(spec.path, str(path), is_first, error.exit_status, error.message, error.hint)
    return NextRun(spec.path, str(path), is_first)


def _distinct(found: Iterable[Finding]) -> list[Finding]:
    """A file that two specs include, by whatever paths, has its mistakes only once."""
    return list({(Path(f.path).resolve(), f.line, f.column, f.message): f for f in found}.values())


def _check(
    path: str,
    profile: str | None,
    sources: Overrides | None,
    settings: Settings | None,
    is_challenger: bool,
) -> CheckResult:
    text = read_spec_text(path)
    chosen = profile_of(path, text, None if is_challenger else profile)
    parsed, errors = parse_draft(text, path, settings, read=read_spec_text, profile=chosen)
    warnings, losses, absent = [], {}, []
    if parsed and not errors:
        policy, warnings = parsed.policy, warnings_in(parsed)
        if not (profile or is_challenger):
            warnings += under_profiles(parsed, text, read_spec_text)
        losses = {
            name: cuts_of(cells)
            for name, table in policy.losses.items()
            if (cells := constant_values(table.cells(), policy.lets, policy.dialect))
        }
        parsed, found = among_specs(parsed, sources or {})
        errors = [one for one in found if one.severity == "error"]
        warnings += [one for one in found if one.severity == "warning"]
    # A source that is overridden may be the very one whose line is wrong.
    if parsed and not (errors and sources):
        with Database() as database:
            headers = Headers(parsed, resolver_for(parsed, database, sources))
        errors, absent = errors + headers.errors, headers.absent
        warnings += headers.unwatchable()
    return CheckResult(findings(errors), findings(warnings), losses, absent, [path])


def findings(diagnostics: list[Diagnostic]) -> list[Finding]:
    """The diagnostics as findings: rendered, in the spec's order, and without repeats."""
    return [
        Finding(d.place.path, d.place.line, d.place.column, d.message, d.hint, d.render())
        for d in sorted(dict.fromkeys(diagnostics), key=lambda found: found.place)
    ]
