"""The examples that come with the package."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from threeway.specs import SPEC_ENDING
from threeway_core.errors import ThreewayError

_PACKAGE = Path(__file__).parent.parent
# A wheel has them in the package. An editable install has only those of its checkout.
_HOMES = (_PACKAGE / "examples", _PACKAGE.parent.parent / "examples")
# What running one in a checkout leaves there.
_RESULTS = shutil.ignore_patterns(".*", "__pycache__", "*.ledger.duckdb*", "*.html", "out")


@dataclass(frozen=True)
class Example:
    """An example, with the title of its README and the spec to run first."""

    name: str
    title: str
    spec: str


def examples() -> list[Example]:
    """Each example, by name."""
    return [
        Example(readme.parent.name, _title(readme), readme.parent.name + SPEC_ENDING)
        for readme in sorted(_home().glob("*/README.md"))
    ]


def copy_example(name: str, folder: Path) -> None:
    """Copy an example, whole or not at all, to a new or empty folder, unless it is there."""
    try:
        if _is_copy(_home() / name, folder):
            return
        if os.path.lexists(folder) and not (folder.is_dir() and not any(folder.iterdir())):
            raise ThreewayError(f"{folder} is already there", "name a new folder, with --to")
        is_new = not folder.exists()
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(
            prefix=".threeway-", dir=folder.parent if is_new else folder
        ) as spare:
            copy = _copied(_home() / name, Path(spare) / name)
            # An empty folder may be someone's working directory, which must stay what it is.
            for path in [copy] if is_new else copy.iterdir():
                path.rename(folder if is_new else folder / path.name)
    except OSError as error:
        raise ThreewayError(f"{folder} cannot be written: {error.strerror or error}") from None


def _copied(source: Path, target: Path) -> Path:
    """With no permissions, as an installed package may be read-only."""
    target.mkdir()
    for name in _names_in(source):
        (_copied if (source / name).is_dir() else shutil.copyfile)(source / name, target / name)
    return target


def _is_copy(source: Path, target: Path) -> bool:
    if source.is_dir():
        return all(_is_copy(source / name, target / name) for name in _names_in(source))
    return target.is_file() and target.read_bytes() == source.read_bytes()


def _names_in(folder: Path) -> set[str]:
    names = [path.name for path in folder.iterdir()]
    return set(names) - _RESULTS(folder, names)


def _home() -> Path:
    return next((home for home in _HOMES if home.is_dir()), _HOMES[0])


def _title(readme: Path) -> str:
    return readme.read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")
