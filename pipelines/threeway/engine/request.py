"""What a run is asked to do."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from threeway.options import Cluster, Resources
from threeway.sources.resolver import Overrides
from threeway_dsl import Spec


@dataclass(frozen=True)
class RunRequest:
    """What a run is asked to do: the spec, the ledger, and the options of `threeway run`."""

    spec: Spec
    ledger: Path
    as_of: str | datetime | None
    sources: Overrides
    resources: Resources
    cluster: Cluster | None = None
    patches: Overrides = field(default_factory=dict)
    force: bool = False
    adopt_outputs: bool = False
    rename_key: bool = False
    by: str | None = None  # who forces it
    dry_run: bool = False
    changes: Path | None = None  # where a dry run writes them
    adopt_ledger: bool = False  # though its last run had another profile
    keeps_clock: bool = False  # though it is a dry run, which may otherwise have any time
