"""`report` writes an HTML page on a ledger's decisions."""

from dataclasses import replace
from pathlib import Path

from threeway.guards.attempts import last_deciding_seal, stopped_since
from threeway.ledger import reading
from threeway.monitoring.figures import measure_monitoring
from threeway.monitoring.known_outcomes import read_outcomes
from threeway.options import DEFAULT_RESOURCES, Resources
from threeway.outputs.clashes import refuse_clashes
from threeway.reporting import backlog, flow, losses, outcomes, scores, trend
from threeway.reporting.current_decisions import CurrentDecisions
from threeway.reporting.page import check_destination, write_page
from threeway.reporting.report import Report, page_of
from threeway.reporting.sample import ScoreSample
from threeway.reviews.audits import agreement
from threeway.sources.resolver import Overrides
from threeway.specs import AnyPath, Settings, ledger_path, load_spec
from threeway_core.errors import ThreewayError
from threeway_core.model.sources import File
from threeway_core.policy import Output
from threeway_dsl import Spec, SpecError


def report(
    spec: AnyPath,
    *,
    out: AnyPath,
    profile: str | None = None,
    ledger: AnyPath | None = None,
    sources: Overrides | None = None,
    settings: Settings | None = None,
    resources: Resources = DEFAULT_RESOURCES,
) -> Report:
    """Write one HTML page on the ledger's decisions, and give the numbers that it shows.

    Only `outcomes` and `monitor by` are read as today's spec says. All else comes from the ledger.
    """
    loaded, path = load_spec(spec, settings, profile), Path(out)
    policy, ledger_file = loaded.policy, ledger_path(loaded, ledger)
    _refuse_clashes(loaded, ledger_file, sources or {}, path)
    check_destination(path)
    with reading(ledger_file, None, resources) as opened:
        opened.check_belongs_to(policy.name, policy.items.key)
        known = read_outcomes(opened, loaded, sources)
        current = CurrentDecisions(opened)
        steps, sample = flow.measure(current), ScoreSample(current)
        numbers = Report(
            out=str(path),
            decision=policy.name,
            run=current.last.run,
            as_of=current.last.clock,
            seal=current.last.seal,
            spec_sha256=current.last_deciding.spec_sha256,
            settings=current.last_deciding.settings,
            totals=current.last.totals,
            withdrawn=current.last.withdrawn,
            flow=steps,
            sampled=sample.size,
            scores=[scores.measure(sample, stage) for stage in sample.stages],
            losses=losses.measure(sample),
            backlog=backlog.measure(current),
            runs=trend.measure(opened),
            outcomes=[outcomes.measure(current, steps, one) for one in known],
            stopped=stopped_since(ledger_file, last_deciding_seal(opened)),
            monitoring=measure_monitoring(opened, policy, known, one_in=sample.one_in),
            audit=agreement(opened),
        )
    write_page(path, page_of(numbers))
    return numbers


def _refuse_clashes(spec: Spec, ledger: Path, sources: Overrides, out: Path) -> None:
    """The page is held to the rules for an output, so that no source's glob takes it in either."""
    outputs = (Output(destination=File(path=str(out.absolute()))),)
    with_page = replace(spec, policy=spec.policy.replace(outputs=outputs))
    try:
        refuse_clashes(with_page, ledger, sources, run=0)
    except SpecError as error:
        raise ThreewayError(
            f"{out}: {error.diagnostics[0].message}", "write it elsewhere"
        ) from None
