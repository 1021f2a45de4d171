"""`example` lists the examples that come with the package, and copies one."""

from dataclasses import dataclass
from pathlib import Path

from threeway.authoring.examples import Example, copy_example, examples
from threeway.specs import AnyPath
from threeway_core.errors import ThreewayError, suggestion


@dataclass(frozen=True)
class Examples:
    """All the examples; or the one that was copied, with the folder that it is now in."""

    examples: list[Example]
    folder: str | None = None


def example(name: str | None = None, *, to: AnyPath | None = None) -> Examples:
    """List the examples, or copy one into a new folder: `to`, or else one of its name."""
    known = {one.name: one for one in examples()}
    if name is None:
        if to:
            raise ThreewayError("--to is where a copy goes", "name the example to copy")
        return Examples(list(known.values()))
    if name not in known:
        hint = suggestion(name, known) or f"there are {', '.join(known)}"
        raise ThreewayError(f"there is no example called `{name}`", hint)
    copy_example(name, folder := Path(to or name))
    return Examples([known[name]], str(folder))
