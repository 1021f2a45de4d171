"""`mine`."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from pipelines.mining.analyses import analyse
from pipelines.mining.classes import labels
from pipelines.mining.data_file import data_file
from pipelines.mining.past import SOURCE, Past
from pipelines.mining.request import Analysis, Request
from pipelines.mining.results import Mined
from threeway_core.database import Database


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
    source = data_file(str(data) if is_path else SOURCE, file_options)
    with Database() as database:
        return analyse(Past(database, source, None if is_path else data, request))
