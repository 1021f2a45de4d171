"""A run, as one ordered list of steps. They are called directly, or each as a Prefect task."""

from functools import partial

from threeway.engine.run import Run, Step
from threeway_core.compiler.fit_tasks import fit_tasks
from threeway_core.policy import Policy


def steps(policy: Policy, dry_run: bool = False) -> list[Step]:
    """The steps of a run of this policy, in order."""
    on_history = [task for task in fit_tasks(policy) if not task.is_on_committed]
    on_committed = [task for task in fit_tasks(policy) if task.is_on_committed]
    ending = [Step("seal and commit", Run.commit)]
    ending += [Step("write outputs", Run.publish)] if policy.outputs else []
    return [
        Step("open ledger", Run.open),
        *(Step(f"read {feed.name}", partial(Run.read, feed=feed)) for feed in policy.facts),
        *(Step(f"fit {task.slot}", partial(Run.fit, task=task)) for task in on_history),
        *([Step("fit the challenger", Run.fit_challenger)] if policy.challenger else []),
        Step("store inputs", Run.store),
        *([Step("fit on committed", Run.fit_on_committed)] if on_committed else []),
        Step("decide", Run.decide),
        Step("check", Run.check),
        *([Step("erase the expired", Run.retain)] if policy.retention else []),
        *([Step("seal", Run.rehearse)] if dry_run else ending),
    ]
