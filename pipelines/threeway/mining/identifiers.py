"""Finds the columns of a table of past cases that name a case, and so explain nothing about it."""

import math
import re

from threeway_core.sql.database import Database

_ID = re.compile(r"\b(id|uuid|guid|key|ref|reference|index|unnamed)\b|编号")
_NUMBERED = re.compile(r"\b(no|nr|num|number|code)$")  # an id, if it has many values
_FEWEST_CASES = 5  # in a smaller table, any column's values may all differ


def is_called(pattern: re.Pattern[str], name: str) -> bool:
    """Whether the words of a column's name match."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name)
    return bool(pattern.search(words.lower().strip()))


def is_id_name(name: str, values: float = math.inf) -> bool:
    """Whether a column with this name, and this many different values, looks like an id."""
    return is_called(_ID, name) or (values > 12 and is_called(_NUMBERED, name))


def identifying_values(
    database: Database, table: str, column: str, name: str, is_measured: bool
) -> int | None:
    """How many values the column has, if by them alone it gives each case its class `c0`.

    A column that `is_measured` is not compared by equality, so only its name can make it an id.
    """
    [(cases, values, mixed)] = database.rows(
        f"""SELECT sum(n), count(value), count(value) FILTER (is_mixed) FROM (
            SELECT {column} AS value, count(*) AS n, min(c0) != max(c0) AS is_mixed
            FROM {table} GROUP BY ALL)"""
    )
    is_named = is_id_name(name, values) and values >= cases / 2
    is_unique = not is_measured and cases >= _FEWEST_CASES and values >= 0.9 * cases
    return values if (is_named and not mixed) or is_unique else None
