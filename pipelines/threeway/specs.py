"""Finds a spec's file, and the ledger that belongs to it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from threeway_core.errors import ThreewayError
from threeway_core.model.expressions import Value
from threeway_core.values import fold
from threeway_dsl import Spec, decision_name, parse, parse_draft
from threeway_dsl.parsing.parser import MAX_BYTES
from threeway_dsl.profile import Profile
from threeway_dsl.reader import read_includes

if TYPE_CHECKING:
    from threeway.profiles import Profiles

T = TypeVar("T")
AnyPath = str | PathLike[str]
Settings = Mapping[str, Value | int]

SPEC_ENDING = ".3wd"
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


def load_spec(path: AnyPath, settings: Settings | None = None, profile: str | None = None) -> Spec:
    """Read, parse and check a spec file, under the profile of that name if there is one."""
    text = read_spec_text(path)
    chosen = profile_of(path, text, profile)
    return parse(text, str(path), settings, read=read_spec_text, profile=chosen)


def profile_of(spec: AnyPath, text: str, name: str | None) -> Profile | None:
    """The profile of that name for a spec's text. One that names no decision fails without it."""
    decision = _checked(name) and decision_name(text)
    return profiles_of(spec).profile(name, decision) if name and decision else None


def profiles_of(spec: AnyPath) -> "Profiles":
    """The profiles that are in reach of a spec."""
    from threeway.profiles import Profiles  # most runs have none

    return Profiles(Path(spec))


def _checked(profile: str | None) -> str | None:
    if profile == "":  # as `--profile "$STAGE"` gives, where that variable is not set
        raise ThreewayError("--profile has no name", "give one, or leave the option out")
    return profile


def files_of(spec: AnyPath, before_reading: Callable[[Path], T]) -> dict[Path, T]:
    """The files that a spec may be read from, there or not, with what `before_reading` gave."""
    from threeway.profiles import places_for

    found = {path: before_reading(path) for path in places_for(Path(spec))}

    def read(path: Path) -> str:
        found[path] = before_reading(path)
        return read_spec_text(path)

    with suppress(ThreewayError):
        read_includes(read(Path(spec)), str(spec), read)
    return found


def spec_files(paths: Iterable[AnyPath]) -> list[str]:
    """The files among `paths`, and each `.3wd` file under its folders, outside hidden ones."""
    found: dict[Path, str] = {}
    for given in paths:
        files = list(_under(Path(given))) if Path(given).is_dir() else [given]
        if not files:
            raise ThreewayError(f"{given} holds no spec", f"a spec's file ends in {SPEC_ENDING}")
        for path in files:
            found.setdefault(Path(path).resolve(), str(path))
    return list(found.values())


def decision_files(paths: Iterable[AnyPath]) -> list[str]:
    """The `spec_files`, less those that are only a part of another, which includes them."""
    files = spec_files(paths)
    if len(files) == 1:
        return files
    specs = [path for path in files if decision_name(read_spec_text(path))]
    parts = {real for spec in specs for real in files_of(spec, Path.resolve).values()}
    return [path for path in files if path in specs or Path(path).resolve() not in parts]


def challengers_among(files: list[str]) -> set[str]:
    """Those of some specs that another of them has as its challenger."""
    named = set()
    for path in files if len(files) > 1 else ():
        spec, _ = parse_draft(read_spec_text(path), path, read=read_spec_text)
        if spec and spec.policy.challenger:
            named |= {(folder_of(spec) / spec.policy.challenger).resolve()} - {Path(path).resolve()}
    return {path for path in files if Path(path).resolve() in named}


def runnable_files(paths: Sequence[AnyPath]) -> list[str]:
    """The `decision_files`, less a folder's challengers, which must commit nothing."""
    files, given = decision_files(paths), set(map(str, paths))
    challengers = challengers_among(files) if set(files) - given else set()
    return [path for path in files if path in given or path not in challengers]


def _under(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.glob("[!.]*")):
        if path.suffix == SPEC_ENDING and path.is_file():
            yield path
        elif path.is_dir() and not (path.is_symlink() or (path / "pyvenv.cfg").exists()):
            yield from _under(path)


def folder_of(spec: Spec) -> Path:
    """What the paths in a spec are relative to."""
    return Path(spec.path).parent


def ledger_path(spec: Spec, chosen: AnyPath | None) -> Path:
    """The `chosen` ledger, or else the one of the spec's profile, or else the one beside it."""
    return Path(chosen) if chosen else _usual(spec.path, spec.policy.name, spec.profile_name)


def find_ledger(
    spec: AnyPath, chosen: AnyPath | None, profile: str | None = None
) -> tuple[Path, str | None]:
    """The ledger, and the decision that it should belong to, for a command that needs no more.

    An audit must not depend on today's spec being whole, or being there: `spec` may be the ledger.
    """
    if Path(spec).suffix == ".duckdb" or (chosen and not Path(spec).exists()):
        return Path(chosen or spec), None
    name = decision_name(read_spec_text(spec)) or load_spec(spec).policy.name
    return Path(chosen) if chosen else _usual(spec, name, _checked(profile)), name


def key_in(spec: AnyPath) -> tuple[str, ...]:
    """The key's columns in today's spec, for a command that works even where that has none."""
    with suppress(ThreewayError):
        if Path(spec).suffix != ".duckdb":
            return load_spec(spec).policy.items.key
    return ()


def _usual(spec: AnyPath, decision: str, profile: str | None) -> Path:
    if not profile:
        return _in_folder(Path(spec).parent, decision)
    folder, name = profiles_of(spec).ledger(profile, decision)
    return folder / name if name else _in_folder(folder, f"{decision}.{profile}")


def _in_folder(folder: Path, stem: str) -> Path:
    """Letter case makes no other name, here as everywhere in a spec."""
    exact = folder / f"{stem}{LEDGER_ENDING}"
    if exact.exists():
        return exact
    ledgers = sorted(exact.parent.glob(f"*{LEDGER_ENDING}"))
    return next((path for path in ledgers if fold(path.name) == fold(exact.name)), exact)
