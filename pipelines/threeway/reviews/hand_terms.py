"""The terms that a person sets by hand, as texts in which equal values are spelt alike."""

import json
from collections.abc import Mapping

from threeway.engine.review_terms import answer_fields
from threeway.reviews.answers import answer_rows, as_texts
from threeway.sources.rows import Field
from threeway_core import sql
from threeway_core.errors import DataError, suggestion
from threeway_core.policy import Policy
from threeway_core.sql.database import Database
from threeway_core.values import fold


def terms_by_hand(policy: Policy) -> str:
    """SQL for a JSON object of the terms that an answer sets, or null where it sets none."""
    fields = sorted((fold(name), field) for name, field in answer_fields(policy).items())
    members = sql.listed(
        f"{sql.literal(json.dumps(name) + ':')} || {_as_json(field)}" for name, field in fields
    )
    return f"'{{' || {members} || '}}'"


def _as_json(field: Field) -> str:
    text = f"{field.sql}::VARCHAR"
    if field.sql_type == "DOUBLE":
        text = rf"regexp_replace({text}, '\.0$', '')"
    elif field.type.name == "timestamp":
        text += " || 'Z'"
    return sql.case([(f"{field.sql} IS NOT NULL", f"to_json({text})::VARCHAR")])


def read_terms(policy: Policy, typed: Mapping[str, str]) -> dict[str, str]:
    """Read one answer's terms, by folded name, as the cells of a file of their own.

    In one table with others, a person's way of writing numbers or dates would bear on theirs.
    """
    if not typed:
        return {}
    fields = {fold(name): field for name, field in answer_fields(policy).items()}
    for name in typed.keys() - fields.keys():
        raise DataError(f"there is no term `{name}`", suggestion(name, fields))
    with Database() as database:
        cells = as_texts({name: [text] for name, text in typed.items()})
        rows = answer_rows(database, policy, cells, list(fields.values()))
        query = f"SELECT invalid, {terms_by_hand(policy)} FROM {rows.to_table()}"
        [(invalid, terms)] = database.rows(query)
        if invalid:
            error = rows.error_at(1, rows.fields)
            raise DataError(error.message.replace(f"{rows.place(1)}, column", "the term", 1))
    return dict(json.loads(terms or "{}"))
