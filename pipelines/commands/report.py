"""`report`."""

from dataclasses import replace
from pathlib import Path

from dsl import Spec, SpecError
from pipelines.clashes import refuse_clashes
from pipelines.feeds import finder_for
from pipelines.ledger.file import reading
from pipelines.options import DEFAULT_RESOURCES, Resources
from pipelines.pages import backlog, flow, losses, outcomes, scores, trend
from pipelines.pages.page import check_destination, write_page
from pipelines.pages.report import Report, page_of
from pipelines.pages.sample import Sample
from pipelines.pages.standing import Standing
from pipelines.sources.origins import Overrides
from pipelines.specs import AnyPath, Settings, ledger_path, load_spec
from threeway_core.errors import ThreewayError
from threeway_core.policy import Output
from threeway_core.sources import File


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
        finder = finder_for(loaded, book.database, sources)
        standing = Standing(book)
        steps, sample = flow.measure(standing), Sample(standing)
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
                outcomes.measure(standing, steps, loaded, finder, o) for o in policy.outcomes
            ],
        )
    write_page(path, page_of(numbers))
    return numbers


def _refuse_clashes(spec: Spec, ledger: Path, sources: Overrides, out: Path) -> None:
    """The page is held to the rules for an output, so that no source's glob takes it in either."""
    outputs = (Output(destination=File(path=str(out.absolute()))),)
    with_page = replace(spec, policy=spec.policy.but(outputs=outputs))
    try:
        refuse_clashes(with_page, ledger, sources, run=0)
    except SpecError as error:
        raise ThreewayError(
            f"{out}: {error.diagnostics[0].message}", "write it elsewhere"
        ) from None
