"""The spec and the models of each earlier run, rebuilt from the ledger."""

import json
from collections.abc import Mapping

from threeway.ledger.file import Ledger
from threeway.ledger.records import RunRecord
from threeway_core.model.kinds import Model
from threeway_core.policy import Policy
from threeway_dsl import parse


class PastRuns:
    """The policies and models of earlier runs. Each version of the spec is parsed only once."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self._policies: dict[tuple[str, str, int], Policy] = {}

    def policy(self, record: RunRecord) -> Policy:
        """The policy of a run, under that run's settings and language."""
        version = record.spec_sha256, json.dumps(record.settings), record.language
        if version not in self._policies:
            text, name = self.ledger.text(record.spec_sha256), f"<spec of run {record.run}>"
            spec = parse(text, name, record.settings, language=record.language)
            self._policies[version] = spec.policy
        return self._policies[version]

    def models(self, record: RunRecord) -> Mapping[str, Model]:
        """The models that a run used, by slot."""
        with self.ledger.reporting_damage():
            return {
                slot: json.loads(self.ledger.text(about["sha256"]))
                for slot, about in record.models.items()
            }
