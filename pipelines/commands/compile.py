"""`compile`."""

from dataclasses import dataclass

from pipelines.feeds import finder_for
from pipelines.fitting import Fitter
from pipelines.pasts import Pasts
from pipelines.sources.origins import Overrides
from pipelines.specs import AnyPath, Settings, load_spec
from pipelines.steps import steps
from threeway_core.database import Database
from threeway_core.lessons import lessons
from threeway_core.plan import Plan


@dataclass(frozen=True)
class Compiled:
    steps: list[str]
    sql: str  # reads `subjects`: each item to decide, joined to its evidence
    not_fitted: list[str]  # the models whose history is not there


def compile(
    spec: AnyPath, *, sources: Overrides | None = None, settings: Settings | None = None
) -> Compiled:
    """The steps of a run and the SQL that decides. It fits the models, and writes nothing."""
    loaded = load_spec(spec, settings)
    policy = loaded.policy
    with Database() as database:
        fitter = Fitter(loaded, Pasts(loaded, finder_for(loaded, database, sources)).sample)
        fitter.fit_histories(without_file=lambda lesson, error: None)
    plan = Plan(policy, fitter.models)
    wanted = [lesson.slot for lesson in lessons(policy) if not lesson.is_on_committed]
    not_fitted = [slot for slot in wanted if slot not in fitter.fitted]
    return Compiled([step.name for step in steps(policy)], plan.select(plan.outcome), not_fitted)
