"""Refuses a renaming of evidence that would make rows which came look as if they never had."""

from threeway.ledger.facts import VersionedInput, input_schema, layouts
from threeway.ledger.file import Ledger
from threeway_core.errors import ThreewayError
from threeway_core.policy import Facts, Policy


def refuse_lost_evidence(ledger: Ledger, run: int, before: Policy, now: Policy) -> None:
    """Stop if evidence takes the place of other evidence, but lacks some of its keys.

    Call it once the run has stored its inputs. A source that still has its rows may be renamed.
    """
    known = layouts(ledger)
    old, new = ({input_schema(p, e).source: e for e in p.evidence} for p in (before, now))

    def keys(policy: Policy, evidence: Facts) -> str:
        shape = input_schema(policy, evidence)
        columns = ", ".join(field.sql for field in shape.key)
        return f"SELECT [{columns}] FROM {VersionedInput(known, shape, run).current()}"

    # A snapshot is the whole truth, whatever came before it.
    added = [one for source, one in new.items() if source not in old and one.mode != "snapshot"]
    for gone in (old[source] for source in old if source not in new):
        lost = [
            ledger.database.value(
                f"SELECT count(*) FROM ({keys(before, gone)} EXCEPT {keys(now, other)})"
            )
            for other in added
        ]
        if lost and all(lost):
            other = added[lost.index(min(lost))]
            raise ThreewayError(
                f"the evidence {_named(other)} takes the place of {_named(gone)},"
                f" but lacks {min(lost):,} of the keys that came from it",
                "keep the old name and key, or give it those rows again;"
                " if it is other evidence, run once with both, under two names",
            )


def _named(evidence: Facts) -> str:
    return f"`{evidence.name}` (key {', '.join(evidence.key)})"
