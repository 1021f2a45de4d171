"""`model` shows a spec's fitted models, and saves them for `pinned:`."""

from dataclasses import dataclass
from pathlib import Path

from threeway.atomic import create
from threeway.sources.feeds import resolver_for
from threeway.sources.resolver import Overrides
from threeway.specs import AnyPath, Settings, load_spec
from threeway.training.fitting import fit_models
from threeway.training.model_sheets import ModelSheet, model_sheets, pinnable
from threeway_core.errors import ThreewayError
from threeway_core.learning.model_files import saved_text
from threeway_core.sql.database import Database


@dataclass(frozen=True)
class ModelListing:
    """A spec's models, and the stages whose models were saved in `out`."""

    models: list[ModelSheet]
    out: str | None
    saved: list[str]


def model(
    spec: AnyPath,
    *,
    out: AnyPath | None = None,
    profile: str | None = None,
    sources: Overrides | None = None,
    settings: Settings | None = None,
) -> ModelListing:
    """The models that a run would use now. `out` saves those that can be pinned, in a new file."""
    loaded = load_spec(spec, settings, profile)
    with Database() as database:
        fitted = fit_models(loaded, resolver_for(loaded, database, sources))
    saved = pinnable(loaded.policy, fitted) if out else {}
    if out and not saved:
        hint = "`scorecard`, `boosted` and `logistic` can be pinned"
        raise ThreewayError(f"{spec} has no model to save", hint)
    if out:
        create(Path(out), saved_text(saved))
    return ModelListing(model_sheets(loaded.policy, fitted), str(out) if out else None, list(saved))
