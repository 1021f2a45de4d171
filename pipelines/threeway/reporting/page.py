"""What a page is made of, and how it becomes one file that needs no network."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

from threeway.atomic import replacing
from threeway.ledger import sha256_of
from threeway.version import VERSION
from threeway_core.errors import ThreewayError

Chart = dict[str, Any]  # a Vega-Lite specification

_BUNDLE = "window.vegaEmbed = vegaEmbed;", "6.4"  # its script, and the version of Vega-Lite
_OPENING = '<!doctype html>\n<meta name="generator" content="threeway'


@dataclass(frozen=True)
class PageTable:
    """A table of texts, whose first `labels` columns name its rows."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1  # how many of the first columns are words; the rest are numbers

    @property
    def least_width(self) -> int:
        """About how many pixels it needs. With fewer, each row is shown as a block of its own."""

        def letters(column: int) -> int:
            cells = [row[column] for row in self.rows]
            pieces = cells if column >= self.labels else " ".join(cells).split()
            return max(map(len, [*pieces, *self.header[column].split(), ""]))

        return sum(round(8.8 * letters(column)) + 8 for column in range(len(self.header)))


@dataclass(frozen=True)
class Figure:
    """A chart, a table or both, under a title."""

    title: str
    caption: str = ""
    chart: Chart | None = None
    legend: Mapping[str, str] = field(default_factory=dict)  # label to colour
    table: PageTable | None = None  # under a chart, it is folded away
    wide: bool = False
    key_table: PageTable | None = None  # a few rows, which come before `table`


@dataclass(frozen=True)
class Section:
    """A part of a page: a heading, a lead and its figures."""

    title: str
    lead: str
    figures: Sequence[Figure] = ()
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class Tile:
    """One headline number."""

    label: str
    value: str
    detail: str
    colour: str


@dataclass(frozen=True)
class Page:
    """All that a page shows."""

    kind: str
    title: str
    subtitle: str
    tiles: Sequence[Tile]
    sections: Sequence[Section]
    provenance: Sequence[tuple[str, str]] = ()


def check_destination(path: Path) -> None:
    """A page replaces only an earlier page: never a spec, a source, a ledger or anything else."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise ThreewayError(f"{path}: a page is written as .html", "end the name with .html")
    try:
        with path.open("rb") as file:
            opening = file.read(len(_OPENING))
    except FileNotFoundError:
        return
    except OSError as error:
        raise _unwritable(path, error) from None
    if opening not in (b"", _OPENING.encode()):
        message = f"{path} is there, and is not a page that threeway wrote"
        raise ThreewayError(message, "write to another file")


def write_page(path: Path, page: Page) -> None:
    """Render a page and write it, whole or not at all."""
    check_destination(path)
    html = _render(page)
    try:
        _write_atomically(path, html)
    except OSError as error:
        raise _unwritable(path, error) from None


def _write_atomically(path: Path, text: str) -> None:
    with replacing(path) as pending:
        pending.write_bytes(text.encode(errors="replace"))


def _unwritable(path: Path, error: OSError) -> ThreewayError:
    return ThreewayError(f"{path} cannot be written: {error.strerror}")


def _render(page: Page) -> str:
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    template = templates.get_template("page.html")
    notices = files(__package__).joinpath("notices.txt").read_text(encoding="utf-8")
    library = f"/*!\n{notices}*/\n{_chart_library()}"
    return template.render(page=page, version=VERSION, library=library)


def _chart_library() -> str:
    """Vega, Vega-Lite and Vega-Embed as one script. Bundling is slow, so the result is kept."""
    import platformdirs
    import vl_convert

    identity = sha256_of(repr((version("vl-convert-python"), _BUNDLE)))[:16]
    kept = platformdirs.user_cache_path("threeway") / f"charts-{identity}.js"
    with suppress(OSError):
        return kept.read_bytes().decode()
    script = vl_convert.javascript_bundle(*_BUNDLE)
    with suppress(OSError):
        _write_atomically(kept, script)
    return script
