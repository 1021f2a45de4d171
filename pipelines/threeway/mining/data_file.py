"""The table of past cases that `init` and `mine` read, where no spec says how."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from threeway_core.errors import ThreewayError
from threeway_core.model.sources import File


def data_file(path: str, options: Mapping[str, Any] | None) -> File:
    """The source `file(path, …)` with these options.

    The command line gives `()` for a list that is left out.
    """
    given = {name: value for name, value in (options or {}).items() if value != ()}
    try:
        return File(path=path, **given)
    except ValidationError as error:
        problem = error.errors()[0]
        raise ThreewayError(f"`{problem['loc'][0]}`: {problem['msg']}") from None
