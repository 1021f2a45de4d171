"""`diff` shows which decisions an edited spec would change."""

from dataclasses import replace

from threeway.audit.diff import Diff as Diff
from threeway.audit.diff import compare_decisions, given_facts
from threeway.ledger import reading
from threeway.options import DEFAULT_RESOURCES, Resources
from threeway.sources.resolver import Overrides
from threeway.specs import AnyPath, Settings, ledger_path, load_spec
from threeway_core.errors import ThreewayError


def diff(
    spec: AnyPath,
    *,
    fail_above: float | None = None,
    profile: str | None = None,
    ledger: AnyPath | None = None,
    sources: Overrides | None = None,
    settings: Settings | None = None,
    resources: Resources = DEFAULT_RESOURCES,
) -> Diff:
    """What this spec would decide for the ledger's items, against what stands. Writes nothing.

    A committed item is taken as it was when it was committed, unless `reconsider` would open it or
    `sources` has news of it. The result is not `ok` if more than the share `fail_above` changes.
    """
    if fail_above is not None and not 0 <= fail_above <= 1:
        raise ThreewayError(f"--fail-above {fail_above:g}: this is no share", "for 2%, write 0.02")
    loaded = load_spec(spec, settings, profile)
    policy, path = loaded.policy, ledger_path(loaded, ledger)
    given = given_facts(policy, sources or {})
    with reading(path, None, resources) as opened:
        opened.check_belongs_to(policy.name, policy.items.key)
        if not given:
            return replace(compare_decisions(opened, loaded, sources), fail_above=fail_above)

    from threeway.engine.request import RunRequest
    from threeway.engine.run import Run

    with Run(
        RunRequest(loaded, path, None, sources or {}, resources, force=True, dry_run=True)
    ) as run:
        trial = run.store_only(given)
        result = compare_decisions(trial.ledger, loaded, sources, trial.number)
    return replace(result, fail_above=fail_above)
