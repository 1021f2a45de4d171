"""`compile`."""

from dataclasses import dataclass

from pipelines.feeds import finder_for
from pipelines.fitting import Past, evaluators
from pipelines.sources.origins import NoFileError, Overrides
from pipelines.specs import AnyPath, Settings, load_spec
from pipelines.steps import steps
from threeway_core.database import Database
from threeway_core.plan import Plan


@dataclass(frozen=True)
class Compiled:
    steps: list[str]
    sql: str  # reads `subjects`: each item to decide, joined to its evidence
    not_fitted: list[str]  # the stages whose history is not there


def compile(
    spec: AnyPath, *, sources: Overrides | None = None, settings: Settings | None = None
) -> Compiled:
    """The steps of a run and the SQL that decides. It fits the models, and writes nothing."""
    loaded = load_spec(spec, settings)
    policy, models, not_fitted = loaded.policy, {}, []
    with Database() as database:
        finder = finder_for(loaded, database, sources)
        for stage, evaluator in evaluators(policy).items():
            try:
                past = Past(loaded, finder, policy.history(evaluator.history))
                models[stage] = past.fit(evaluator, {}).model
            except NoFileError:
                not_fitted.append(stage)
    plan = Plan(policy, models)
    return Compiled([step.name for step in steps(policy)], plan.select(plan.outcome), not_fitted)
