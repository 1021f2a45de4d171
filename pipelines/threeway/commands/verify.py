"""`verify` checks that a ledger has not been changed since its runs were sealed."""

import re
from dataclasses import dataclass

from threeway.ledger import RUNS_TABLE, Breach, Chain, read_past_erasures, reading
from threeway.options import DEFAULT_RESOURCES, Resources
from threeway.specs import AnyPath, find_ledger
from threeway_core.errors import ThreewayError


@dataclass(frozen=True)
class Verification:
    """Whether a ledger matches its seals, and each place where it does not."""

    ok: bool
    runs: int
    seal: str | None  # the last one
    sealed_run: int | None  # the run that has the seal that was given
    breaches: list[Breach]
    restated: dict[int, list[int]]  # the runs that lost rows to an erasure, and which erasures
    linked_to: str | None  # the folder that its views read, if that is not its own


def verify(
    spec: AnyPath,
    *,
    seal: str | None = None,
    profile: str | None = None,
    ledger: AnyPath | None = None,
    resources: Resources = DEFAULT_RESOURCES,
) -> Verification:
    """Check every row against the chain of seals and, given one kept elsewhere, the chain too."""
    if seal is not None and not re.fullmatch("[0-9a-f]{16,64}", seal := seal.strip().lower()):
        raise ThreewayError("a seal is 64 hexadecimal digits; give at least the first 16")
    path, decision = find_ledger(spec, ledger, profile)

    def check() -> Chain:
        with reading(path, None, resources, only_catalog=True) as opened:
            chain = Chain(opened)
            if not chain.breaches:  # a changed name is a breach before it is the wrong ledger
                opened.check_belongs_to(decision)
        return chain

    chain = read_past_erasures(path, check, lambda chain: not chain.breaches)
    breaches, seals = chain.breaches, chain.seals
    sealed_run = next((run for run in seals if seal and seals[run].startswith(seal)), None)
    if seal and sealed_run is None:
        problem = f"none of its {len(seals)} runs has that seal: it was cut short or rewritten"
        breaches = [*breaches, Breach(None, RUNS_TABLE, problem)]
    last = seals[max(seals)] if seals else None
    return Verification(
        not breaches, len(seals), last, sealed_run, breaches, chain.restated, chain.linked_to
    )
