"""`mine`."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from pipelines.mining.analyses import analyse
from pipelines.mining.classes import labels
from pipelines.mining.past import SOURCE, Past
from pipelines.mining.request import Analysis, Request
from pipelines.mining.results import Mined
from threeway_core.database import Database
from threeway_core.errors import ThreewayError
from threeway_core.sources import File


def mine(
    analysis: Analysis,
    data: object,
    *,
    decision: str,
    on: Sequence[str] = (),
    good: str | float | Sequence[str | float] = (),
    bad: str | float | Sequence[str | float] = (),
    file_options: Mapping[str, Any] | None = None,
    **options: Any,
) -> Mined:
    """Analyse past cases without a spec: their "approximations", "reduct", "rules" or "cuts".

    `data` is a path, a DataFrame or an Arrow table. `file_options` are those of `file(…)`, such as
    `nulls`. `options` are the fields of `Request`, which are the command's options.
    """
    request = Request(analysis, decision, labels(good), on, labels(bad), **options)
    is_path = isinstance(data, str | os.PathLike)
    try:
        source = File(path=str(data) if is_path else SOURCE, **(file_options or {}))
    except ValidationError as error:
        problem = error.errors()[0]
        raise ThreewayError(f"`{problem['loc'][0]}`: {problem['msg']}") from None
    with Database() as database:
        return analyse(Past(database, source, None if is_path else data, request))
