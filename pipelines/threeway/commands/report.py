"""`report`."""

from dataclasses import replace
from pathlib import Path

from threeway.ledger.file import reading
from threeway.options import DEFAULT_RESOURCES, Resources
from threeway.outputs.clashes import refuse_clashes
from threeway.reporting import backlog, flow, losses, outcomes, scores, trend
from threeway.reporting.current_decisions import CurrentDecisions
from threeway.reporting.page import check_destination, write_page
from threeway.reporting.report import Report, page_of
from threeway.reporting.sample import ScoreSample
from threeway.sources.feeds import resolver_for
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
    ledger: AnyPath | None = None,
    sources: Overrides | None = None,
    settings: Settings | None = None,
    resources: Resources = DEFAULT_RESOURCES,
) -> Report:
    """Write one HTML page on the ledger's decisions, and give the numbers that it shows.

    Only the `outcomes` are read as today's spec says. All else comes from the ledger.
    """
    loaded, path = load_spec(spec, settings), Path(out)
    policy, book_path = loaded.policy, ledger_path(loaded, ledger)
    _refuse_clashes(loaded, book_path, sources or {}, path)
    check_destination(path)
    with reading(book_path, None, resources) as book:
        book.check_belongs_to(policy.name, policy.items.key)
        resolver = resolver_for(loaded, book.database, sources)
        standing = CurrentDecisions(book)
        steps, sample = flow.measure(standing), ScoreSample(standing)
        numbers = Report(
            out=str(path),
            decision=policy.name,
            run=standing.last.run,
            as_of=standing.last.as_of,
            seal=standing.last.seal,
            spec_sha256=standing.last_deciding.spec_sha256,
            settings=standing.last_deciding.settings,
            totals=standing.last.totals,
            withdrawn=standing.last.withdrawn,
            flow=steps,
            sampled=sample.size,
            scores=[scores.measure(sample, stage) for stage in sample.stages],
            losses=losses.measure(sample),
            backlog=backlog.measure(standing),
            runs=trend.measure(book),
            outcomes=[
                outcomes.measure(standing, steps, loaded, resolver, o) for o in policy.outcomes
            ],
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
