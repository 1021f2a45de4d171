"""`erase` removes items, and the data held on them, from a ledger."""

from dataclasses import dataclass
from datetime import datetime

from threeway.ledger import BrokenChainError, Chain, KeyPart, erase_keys, keys_from
from threeway.options import DEFAULT_RESOURCES, Resources
from threeway.reviews.manual_runs import Committed, commit, manual_run
from threeway.sources.leftovers import remove_leftovers
from threeway.specs import AnyPath, Settings


@dataclass(frozen=True)
class Erased(Committed):
    """The run that `erase` committed, and what it removed and kept."""

    erased: int
    restated: list[int]  # the runs that lost rows
    evidence_kept: int  # rows that only these items had used, but that later ones may need


def erase(
    spec: AnyPath,
    *keys: KeyPart,
    by: str | None = None,
    all_evidence: bool = False,
    as_of: str | datetime | None = None,
    force: bool = False,
    profile: str | None = None,
    ledger: AnyPath | None = None,
    settings: Settings | None = None,
    resources: Resources = DEFAULT_RESOURCES,
) -> Erased:
    """Remove items from the ledger's files: their keys, values, events and private evidence.

    They stay out, whatever their source holds, until they are readmitted.
    """
    with manual_run(
        "erase", spec, ledger, settings, as_of, by, resources, force, profile=profile
    ) as transaction:
        if breaches := Chain(transaction.ledger).breaches:
            raise BrokenChainError(breaches[0])
        transaction.begin()
        wanted = keys_from(keys, transaction.record.key_names)
        kept = erase_keys(transaction, wanted, all_evidence)
        remove_leftovers()
        restated = sorted(map(int, transaction.record.restated))
        return Erased(
            **vars(commit(transaction)), erased=len(wanted), restated=restated, evidence_kept=kept
        )
