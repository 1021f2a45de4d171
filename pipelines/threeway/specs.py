"""Finds a spec's file, and the ledger that belongs to it."""

from collections.abc import Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path

from threeway_core.errors import ThreewayError
from threeway_core.model.expressions import Value
from threeway_core.values import fold
from threeway_dsl import Spec, decision_name, parse
from threeway_dsl.parsing.parser import MAX_BYTES

AnyPath = str | PathLike[str]
Settings = Mapping[str, Value | int]

LEDGER_ENDING = ".ledger.duckdb"


def read_spec_text(path: AnyPath) -> str:
    """A spec file's text."""
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            return file.read(MAX_BYTES + 1)  # enough for the parser to refuse it
    except OSError as error:
        raise ThreewayError(f"{path}: cannot read the spec: {error.strerror}") from None
    except UnicodeError:
        raise ThreewayError(f"{path}: the spec is not UTF-8 text", "save it as UTF-8") from None


def load_spec(path: AnyPath, settings: Settings | None = None) -> Spec:
    """Read, parse and check a spec file."""
    return parse(read_spec_text(path), str(path), settings)


def folder_of(spec: Spec) -> Path:
    """What the paths in a spec are relative to."""
    return Path(spec.path).parent


def ledger_path(spec: Spec, chosen: AnyPath | None) -> Path:
    """The `chosen` ledger, or else the one beside the spec."""
    return Path(chosen) if chosen else _beside(spec.path, spec.policy.name)


def find_ledger(spec: AnyPath, chosen: AnyPath | None) -> tuple[Path, str | None]:
    """The ledger, and the decision that it should belong to, for a command that needs no more.

    An audit must not depend on today's spec being whole, or being there: `spec` may be the ledger.
    """
    if Path(spec).suffix == ".duckdb" or (chosen and not Path(spec).exists()):
        return Path(chosen or spec), None
    name = decision_name(read_spec_text(spec)) or load_spec(spec).policy.name
    return Path(chosen) if chosen else _beside(spec, name), name


def key_in(spec: AnyPath) -> tuple[str, ...]:
    """The key's columns in today's spec, for a command that works even where that has none."""
    with suppress(ThreewayError):
        if Path(spec).suffix != ".duckdb":
            return load_spec(spec).policy.items.key
    return ()


def _beside(spec: AnyPath, decision: str) -> Path:
    """Letter case makes no other name, here as everywhere in a spec."""
    exact = Path(spec).parent / f"{decision}{LEDGER_ENDING}"
    if exact.exists():
        return exact
    ledgers = sorted(exact.parent.glob(f"*{LEDGER_ENDING}"))
    return next((path for path in ledgers if fold(path.name) == fold(exact.name)), exact)
