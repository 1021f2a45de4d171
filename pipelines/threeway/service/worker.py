"""What the service asks of each run, and the process that carries it out."""

import json
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from threeway.engine.request import RunRequest
from threeway.guards.results import RunStoppedError
from threeway.options import LedgerBusyError, Resources
from threeway.printing import counted, printable
from threeway.service.news import tell
from threeway.sources.connectors.file_readiness import UnfinishedFileError
from threeway.sources.connectors.protocol import OutageError
from threeway.specs import load_spec
from threeway_core.errors import ThreewayError

BAD_INPUT = ThreewayError.exit_status  # the same files would fail again
STOPPED = 4  # by a check. Its own status, 1, is also that of a crash.


@dataclass(frozen=True)
class ServedSpec:
    """A spec in service, with the options of its runs.

    It goes straight to the run's process, so the server cannot change what is run.
    """

    decision: str
    spec: str
    ledger: str
    sources: dict[str, str]
    settings: dict[str, str]
    resources: Resources
    profile: str | None = None

    def request(self) -> RunRequest:
        """The request for one run, of the spec as its file is now."""
        spec = load_spec(self.spec, self.settings, self.profile)
        return RunRequest(spec, Path(self.ledger), None, self.sources, self.resources)

    def to_json(self) -> str:
        """The text that the run's process is given on its command line."""
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        """The inverse of `to_json`."""
        fields = json.loads(text)
        return cls(**fields | {"resources": Resources(**fields["resources"])})


def _carry_out(served: ServedSpec, flow_run: str) -> int:
    from threeway.flows.tasks import StepError, take_flow_run

    try:
        summary = take_flow_run(flow_run, served.decision, served.request)
    except StepError as error:
        if isinstance(error.original, RunStoppedError):
            return STOPPED
        may_pass = isinstance(error.original, LedgerBusyError | UnfinishedFileError | OutageError)
        return BAD_INPUT if isinstance(error.original, ThreewayError) and not may_pass else 1
    totals = ", ".join(f"{count:,} {decision}" for decision, count in summary.totals.items())
    totals += f", {summary.withdrawn:,} withdrawn" if summary.withdrawn else ""
    events = f"run {summary.run} wrote {counted(summary.events, 'event')}; in all {totals}"
    tell(f"{served.decision}: {events}; seal {summary.seal}")
    for check in summary.checks:
        if check.status == "warned":
            tell(f"{served.decision}: warning: {printable(str(check))}")
    if (challenger := summary.challenger) and challenger.problem:
        cause = printable(str(challenger.error))
        tell(f"{served.decision}: the challenger {challenger.problem}: {cause}")
    return 0


if __name__ == "__main__":
    sys.exit(_carry_out(ServedSpec.from_json(sys.argv[1]), sys.argv[2]))
