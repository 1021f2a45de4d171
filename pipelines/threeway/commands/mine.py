"""`mine` runs a rough-set analysis on a table of past cases."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from threeway.mining.analyses import analyse
from threeway.mining.classes import labels
from threeway.mining.data_file import data_file
from threeway.mining.past_cases import SOURCE, PastCases
from threeway.mining.request import Analysis, MiningRequest
from threeway.mining.results import Mined
from threeway_core.sql.database import Database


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
    `nulls`. `options` are the fields of `MiningRequest`, which are the command's options.
    """
    request = MiningRequest(analysis, decision, labels(good), on, labels(bad), **options)
    is_path = isinstance(data, str | os.PathLike)
    source = data_file(str(data) if is_path else SOURCE, file_options)
    with Database() as database:
        return analyse(PastCases(database, source, None if is_path else data, request))
