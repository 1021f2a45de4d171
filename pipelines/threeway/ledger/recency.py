"""Refuses values of `latest by` that would win over every true correction."""

from datetime import datetime

from threeway.ledger.facts import VersionedInput
from threeway.sources.casts import moments
from threeway.sources.rows import Field, Rows
from threeway_core.errors import DataError
from threeway_core.sql.database import Database
from threeway_core.values import NUMBER


def _is_like_a_date(moment: str) -> str:
    return f"({moment} >= 10000000 AND {moment} < 100000000)"


def check_moments(
    database: Database, rows: Rows, table: str, stored: VersionedInput, horizon: datetime | None
) -> str:
    """Check the values of `latest by`; give the condition that `old` and `new` have no order.

    `horizon` is the latest time that a row may have; None lets any through.
    """
    latest = stored.shape.latest
    if not (latest and latest.is_moment) or latest.type == NUMBER:
        return "false"
    value = latest.sql
    both = f"(SELECT entry, {value} FROM {table})"
    if not latest.type.is_time:
        both = f"({both} UNION ALL SELECT NULL, {value} FROM {stored.current()})"
        if not _may_be_wrong_times(database, rows, both, latest, horizon):
            return "false"
    is_unlike = f"NOT {_is_like_a_date(f'old.{value}')}"
    if horizon is None:
        return is_unlike
    limit = moments.at(horizon)
    ahead = f"SELECT min(entry), arg_min({value}, entry) FROM {table} WHERE {value} > {limit}"
    [(entry, moment)] = database.rows(ahead)
    if entry:
        day = str(int(moment))
        raise DataError(
            f"{rows.place(entry)}, column `{latest.name}`: {day[:4]}-{day[4:6]}-{day[6:]} is more"
            " than a day ahead, so under `latest by` no true correction could replace this row",
            "correct it, or add --force if it is meant",
        )
    return f"({is_unlike} OR old.{value} > {limit})"


def _may_be_wrong_times(
    database: Database, rows: Rows, both: str, latest: Field, horizon: datetime | None
) -> bool:
    """A column of no declared type holds numbers or times, but must not mix the two."""
    value, is_like = latest.sql, _is_like_a_date(latest.sql)
    [(lowest, highest)] = database.rows(f"SELECT min({value}), max({value}) FROM {both}")
    if lowest is None or highest < 10**7 or lowest >= 10**8:
        return False
    if lowest >= 10**7 and (
        highest < 10**8 if horizon is None else highest < int(f"{horizon:%Y%m%d}")
    ):
        return False  # whether they are dates or not
    days = f"SELECT DISTINCT floor({value}::DOUBLE)::INTEGER AS day FROM {both} WHERE {is_like}"
    is_date = "try_strptime(day::VARCHAR, '%Y%m%d') IS NOT NULL"
    if not database.value(f"SELECT bool_and({is_date}) FROM ({days})"):
        return False
    if lowest < 10**7 or highest >= 10**8:
        [(number, time)] = database.rows(
            f"SELECT min(entry) FILTER (NOT {is_like}), min(entry) FILTER ({is_like}) FROM {both}"
        )
        places = [rows.place(entry) if entry else "an earlier run" for entry in (number, time)]
        raise DataError(
            f"`latest by {latest.name}` cannot order a number ({places[0]})"
            f" and a date ({places[1]})",
            f"write them all one way; where that changed for good, declare which with"
            f" `column {latest.label}: timestamp` or `column {latest.label}: number`",
        )
    return True
