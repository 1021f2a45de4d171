"""`compile` shows the steps and the SQL that a spec becomes."""

from dataclasses import dataclass

from threeway.engine.steps import steps
from threeway.sources.feeds import resolver_for
from threeway.sources.resolver import Overrides
from threeway.specs import AnyPath, Settings, load_spec
from threeway.training.fitting import Fitter
from threeway.training.histories import Histories
from threeway_core.compiler.fit_tasks import fit_tasks
from threeway_core.compiler.plan import Plan
from threeway_core.sql.database import Database


@dataclass(frozen=True)
class Compiled:
    """The names of a run's steps, and the query that decides."""

    steps: list[str]
    sql: str  # reads `subjects`: each item to decide, joined to its evidence
    not_fitted: list[str]  # the models whose history is not there


def compile(
    spec: AnyPath,
    *,
    profile: str | None = None,
    sources: Overrides | None = None,
    settings: Settings | None = None,
) -> Compiled:
    """The steps of a run and the SQL that decides. It fits the models, and writes nothing."""
    loaded = load_spec(spec, settings, profile)
    policy = loaded.policy
    with Database() as database:
        fitter = Fitter(loaded, Histories(loaded, resolver_for(loaded, database, sources)).sample)
        fitter.fit_histories(without_file=lambda task, error: None)
    plan = Plan(policy, fitter.models)
    wanted = [task.slot for task in fit_tasks(policy) if not task.is_on_committed]
    not_fitted = [slot for slot in wanted if slot not in fitter.fitted]
    return Compiled([step.name for step in steps(policy)], plan.select(plan.outcome), not_fitted)
