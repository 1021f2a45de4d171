"""`fmt` lays out specs in the standard way."""

from dataclasses import dataclass
from pathlib import Path

from threeway.atomic import replacing
from threeway.specs import AnyPath, read_spec_text, spec_files
from threeway_core.errors import ThreewayError
from threeway_dsl import formatted


@dataclass(frozen=True)
class Formatted:
    """The paths of the specs that `fmt` changed, and of those that it left alone."""

    changed: list[str]  # with `check`, those that would change
    unchanged: list[str]


def fmt(*specs: AnyPath, check: bool = False) -> Formatted:
    """Lay out specs, and those in folders, in place. If one has a syntax error, none is written."""
    texts = {path: read_spec_text(path) for path in spec_files(specs)}
    laid_out = {path: formatted(text, path) for path, text in texts.items()}
    changed = [path for path in texts if laid_out[path] != texts[path]]
    for path in () if check else changed:
        _rewrite(path, laid_out[path])
    return Formatted(changed, [path for path in texts if path not in changed])


def _rewrite(path: str, text: str) -> None:
    """Whole or not at all, through any link, and with the file's own mode and line ends."""
    target = Path(path).resolve()
    try:
        with target.open("r+b") as file:  # a rename would get past a read-only mode
            newline = "\r\n" if file.readline().endswith(b"\r\n") else "\n"
        with replacing(target) as pending:
            pending.write_text(text, encoding="utf-8", newline=newline)
    except OSError as error:
        raise ThreewayError(f"{path}: cannot write the spec: {error.strerror}") from None
