"""A column that reaches a query as text, where SQL could take a cell for something else."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby

from pipelines.sources import cells
from pipelines.sources.clues import Use
from pipelines.sources.complaints import complaint, miscased
from pipelines.sources.parts import Part
from pipelines.sources.rows import Rows
from threeway_core import sql
from threeway_core.database import Database
from threeway_core.errors import DataError
from threeway_core.values import NUMBER, TIMESTAMP

_DIGITS = r"\d+([.,]\d+)+"
_SEPARATED_NUMBER = r"[+-]?\d+([.,]\d{3})*[.,]\d+"  # unlike the date 01.03.2026


@dataclass(frozen=True)
class QueryText:
    database: Database
    rows: Rows
    table: str
    alias: str
    name: str
    use: Use  # its root
    parts: Mapping[int, Part]  # by origin

    def checked(self) -> str:
        """SQL for its values."""
        use = self.use
        if use.spellings:
            self._refuse_other_spellings(sorted(use.spellings))
        if "cast from text" in use.marks and not (use.is_seen_as_text or use.spellings):
            return self._in_sql_notation()
        if use.separators:
            self._refuse_misread_numbers()
        return self.alias

    def _refuse_other_spellings(self, spellings: Sequence[str]) -> None:
        name, text = self.name, self.alias
        exact = f"`{name}::text`"
        if found := self._first(f"{cells.unless_miscased(text, spellings)} IS NULL"):
            place, cell = found
            hint = f"in the query, compare `lower({name})` if they mean the same, or {exact} if not"
            raise DataError(f"{place}: {miscased(cell, spellings, name)[0]}", hint)
        if "like a date" not in self.use.marks:
            return
        time, *times = (
            cells.converted(one, "VARCHAR", TIMESTAMP, next(iter(self.parts.values())))
            for one in (text, *map(sql.literal, spellings))
        )
        is_unlisted = f"NOT list_contains({sql.literal(spellings)}, {text})"
        if found := self._first(f"{is_unlisted} AND {time} IN ({', '.join(times)})"):
            place, cell = found
            cause = f"{cell!r} is a date that the query spells another way and compares as text"
            raise DataError(f"{place}: {cause}", f"use `{name}` only as a date, or compare {exact}")

    def _in_sql_notation(self) -> str:
        """Numbers stay text, so that a long one keeps its digits, but lose their grouping."""
        text, number = self.alias, self._number(self.alias)
        is_separated = f"regexp_full_match({text}, '{_SEPARATED_NUMBER}')"
        if found := self._first(f"{is_separated} AND {number} IS NULL"):
            place, cell = found
            cause, hint = complaint(cell, NUMBER, self.name)
            raise DataError(f"{place}: {cause}", hint)
        ungrouped = [f"regexp_replace({text}, '[{group}''\\pZ]', '', 'g')" for group in ",."]
        notations = [text, *(f"replace({one}, ',', '.')" for one in ungrouped)]
        return sql.case([(f"TRY_CAST({n} AS DOUBLE) = {number}", n) for n in notations], text)

    def _refuse_misread_numbers(self) -> None:
        """The query may cut a number out of anywhere in the cell."""
        name, as_sql = self.name, "TRY_CAST(replace(digits, ',', '') AS DOUBLE)"
        misread = {
            ",": "contains(digits, ',')",
            ".": f"contains(digits, '.') AND {self._number('digits')} IS DISTINCT FROM {as_sql}",
        }
        is_misread = sql.any_of(misread[one] for one in sorted(self.use.separators))
        if found := self._first(
            f"regexp_full_match(digits, '{_SEPARATED_NUMBER}') AND ({is_misread})",
            f", unnest(regexp_extract_all({self.alias}, '{_DIGITS}')) AS digits",
        ):
            place, cell = found
            raise DataError(
                f"{place}: the query uses {cell[:60]!r} as text and then as a number,"
                " so its separators could be misread",
                f"cast only the bare column, as in `{name}::double`; or settle them in the query:"
                f" `replace(replace({name}, '.', ''), ',', '.')` for 1.200,5,"
                f" `replace({name}, ',', '')` and `decimal: \".\"` for 1,200.5",
            )

    def _number(self, text: str) -> str:
        """The number that this text would be in the file that its row is from."""
        readings = [cells.converted(text, "VARCHAR", NUMBER, part) for part in self.parts.values()]
        ends = accumulate(self.rows.counts[origin] for origin in self.parts)
        runs = groupby(zip(readings, ends, strict=True), key=lambda pair: pair[0])
        return sql.case((f"entry <= {list(run)[-1][1]}", reading) for reading, run in runs)

    def _first(self, condition: str, more_columns: str = "") -> tuple[str, str] | None:
        """The place and the text of the first such cell."""
        [(entry, cell)] = self.database.rows(
            f"""SELECT min(entry), arg_min({self.alias}, entry)
            FROM (SELECT *{more_columns} FROM {self.table})
            WHERE {self.alias} IS NOT NULL AND ({condition})"""
        )
        return (f"{self.rows.place(entry)}, column `{self.name}`", cell) if entry else None
