"""What a table of past cases holds: its outcome, its key, and the columns worth learning from."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from threeway.authoring.unfit_columns import why_unfit
from threeway.mining.classes import Sides, sides_of
from threeway.mining.identifiers import is_id_name
from threeway.sources.casts import markers
from threeway.sources.resolver import SourceResolver
from threeway.sources.rows import Field, Rows
from threeway_core import sql
from threeway_core.errors import DataError
from threeway_core.model.sources import File, Sql
from threeway_core.policy import DECISION_COLUMNS
from threeway_core.sql.database import Database
from threeway_core.values import NUMBER, TEXT, fold
from threeway_dsl.formatting.unparse import unparse_value

_SAMPLE = 20_000
_MOST_CATEGORIES = 100
_NULL_MARKS: tuple[str, ...] = (
    "?",
    "-",
    ".",
    "na",
    "n/a",
    "#n/a",
    "nan",
    "null",
    "\\n",
    "inf",
    "-inf",
)
_NULL_MARKS += ("#div/0!", "#value!", "#num!", "#ref!")
_DATE = re.compile(r"\d{4}[-/]\d\d?\b.*|\d\d?[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ]\d{2,4}\b.*")


@dataclass(frozen=True)
class CandidateColumn:
    """A column that a first spec could learn from."""

    name: str
    values: list[str | None] | list[float | None]  # in the sample
    is_number: bool


class DataProfile:
    """The outcome, the key and the candidate columns of a table of past cases.

    It reads the table as a run will, so that a spec written from it reads the same values.
    """

    def __init__(
        self,
        database: Database,
        source: File | Sql,
        decision: str,
        good: Sequence[str],
        bad: Sequence[str] = (),
    ) -> None:
        self._database = database
        origins = SourceResolver(database, Path()).origins("DATA", source, required=False)
        if not origins:
            raise DataError(f"there is no file {source.label}")
        part = origins[0].open([decision])
        if part is None:
            raise DataError(f"{origins[0].label} is empty")
        self._headings = part.headings
        self.outcome = " ".join(part.heading(decision).name.split())
        self.left_out: dict[str, str] = {}  # why each column is not a candidate
        self._names = [self.outcome, *self._other_names([h.name for h in part.columns()])]
        fields = [Field(name, TEXT, f"t{n}", name) for n, name in enumerate(self._names)]
        fields += [
            Field(name, NUMBER, f"n{n}", name, lenient=True) for n, name in enumerate(self._names)
        ]
        self._table = Rows(database, origins, source, fields).to_table()
        self.nulls = [*(source.nulls or ()), *self._blank_null_marks(good)]
        self.classes: dict[str, int] = dict(
            database.rows(
                f"SELECT t0, count(*) FROM {self._table} WHERE t0 IS NOT NULL"
                " GROUP BY t0 ORDER BY count(*) DESC, t0"
            )
        )
        sides = self._sides([label.strip() for label in good], bad)
        self.good_values = sides.good
        self.bad_values = sides.bad if bad else []  # only where they were named
        self.cases = sum(self.classes[value] for value in sides.good + sides.bad)
        self.good_cases = sum(self.classes[value] for value in self.good_values)
        self._sample = database.new_name()
        database.run(
            f"""CREATE TEMP TABLE {self._sample} AS FROM {self._table} WHERE t0 IS NOT NULL
            ORDER BY md5(entry::VARCHAR) LIMIT {_SAMPLE}"""
        )
        self.is_good = [value in self.good_values for value in self._sampled("t0")]
        places = range(1, len(self._names))
        self.key = self._key(places)
        self.candidates = [found for place in places if (found := self._candidate(place))]
        self.markers = {name: self._markers_in(name) for name in self._names}

    def outermost(self, names: Sequence[str]) -> list[str]:
        """The file's own columns that these are, or that they are nested in."""
        own = {fold(heading.name) for heading in self._headings}
        return list(dict.fromkeys(n if fold(n) in own else n.partition(".")[0] for n in names))

    def _markers_in(self, name: str) -> list[str]:
        """The column's texts, such as `NA`, that may mean no value, and are not among `nulls`."""
        cell = f"t{self._names.index(name)}"
        is_marker = markers.is_one_of(cell, markers.IN_TEXT)
        query = f"SELECT DISTINCT {cell} FROM {self._table} WHERE {is_marker}"
        return sorted(marker for (marker,) in self._database.rows(query))

    def _other_names(self, headings: list[str]) -> list[str]:
        counts, names = Counter(map(fold, headings)), []
        for name in (" ".join(heading.split()) for heading in headings):
            if name and (counts[fold(name)] > 1 or not name.isprintable()):
                self.left_out[name] = "a spec cannot name it: it is repeated, or not printable"
            elif name and fold(name) != fold(self.outcome):
                names.append(name)
        return names

    def _blank_null_marks(self, good: Sequence[str]) -> list[str]:
        """A mark such as `?` means no value where it stands among numbers or outcomes."""
        marks: set[str] = set()
        for place in range(len(self._names)):
            words = self._words(place, limit=100)
            found = {word for word in words if word.lower() in _NULL_MARKS}
            has_numbers = self._database.value(f"SELECT count(n{place}) FROM {self._table}")
            if place == 0 or (has_numbers and found == set(words)):
                marks |= found - set(good)
        for place in range(len(self._names)) if marks else ():
            is_mark = f"t{place} IN {sql.literal(sorted(marks))}"
            self._database.run(f"UPDATE {self._table} SET t{place} = NULL WHERE {is_mark}")
        return sorted(marks)

    def _words(self, place: int, limit: int) -> list[str]:
        """The first of the column's values that are not numbers."""
        rows = self._database.rows(
            f"""SELECT DISTINCT t{place} FROM {self._table}
            WHERE t{place} IS NOT NULL AND n{place} IS NULL ORDER BY ALL LIMIT {limit}"""
        )
        return [word for (word,) in rows]

    def _sides(self, good: Sequence[str], bad: Sequence[str]) -> Sides:
        """A case of neither side is left with no outcome."""
        if not self.classes:
            raise DataError(f"no row has a value for `{self.outcome}`")
        sides = sides_of(self.classes, good, bad, self.outcome)
        if sides.doubt:
            raise sides.doubt
        known = sql.literal(sides.good + sides.bad)
        self._database.run(f"UPDATE {self._table} SET t0 = NULL WHERE t0 NOT IN {known}")
        return sides

    def _sampled(self, column: str) -> list[Any]:
        return [value for (value,) in self._database.rows(f"SELECT {column} FROM {self._sample}")]

    def _key(self, places: range) -> str | None:
        for place in sorted(places, key=lambda place: not is_id_name(self._names[place])):
            if fold(self._names[place]) not in DECISION_COLUMNS and self._identifies(place):
                return self._names[place]
        return None

    def _identifies(self, place: int) -> bool:
        """Amounts and times may all differ too, but only by chance."""
        text, number = f"t{place}", f"n{place}"
        [(rows, distinct, numbers, whole, span, first, lengths)] = self._database.rows(
            f"""SELECT count(*), count(DISTINCT {text}), count({number}),
                count(*) FILTER ({number} = round({number})), max({number}) - min({number}),
                min({text}), count(DISTINCT length({text})) FROM {self._table}"""
        )
        if distinct < rows:
            return False
        is_serial = whole == rows and (span < rows or (lengths == 1 and len(first) > 6))
        is_code = not numbers and not _DATE.fullmatch(first) and not re.fullmatch(r"[\d.,]+", first)
        return is_id_name(self._names[place]) or is_serial or is_code

    def _candidate(self, place: int) -> CandidateColumn | None:
        name, texts = self._names[place], self._sampled(f"t{place}")
        distinct = set(texts) - {None}
        words = self._words(place, limit=1)
        # Few numbers are codes or flags more often than amounts.
        is_number = not words and len(distinct) > 4
        if name == self.key:
            return None
        if len(distinct) < 2:
            self.left_out[name] = "it does not vary"
        elif is_id_name(name, len(distinct)) or (is_number and self._identifies(place)):
            no_key = "" if self.key else ", but a cell is empty or repeated, so it is no key"
            self.left_out[name] = f"it looks like an id{no_key}"
        elif why := why_unfit(name, distinct if words else ()):
            self.left_out[name] = why
        elif words and words[0].startswith("[") and words[0].endswith("]"):
            self.left_out[name] = "it is a list, which `has` and `length` can read"
        elif words and _DATE.fullmatch(words[0]):
            self.left_out[name] = "it is a date"
        elif not is_number and len(distinct) > min(_MOST_CATEGORIES, max(4, len(texts) // 2)):
            self.left_out[name] = _why_not_numbers(words[0], any(self._sampled(f"n{place}")))
        else:
            return CandidateColumn(
                name, self._sampled(f"n{place}") if is_number else texts, is_number
            )
        return None


def _why_not_numbers(word: str, has_numbers: bool) -> str:
    shown = unparse_value(word[:20])
    if re.fullmatch(r"[+-]?[\d., ]+", word):
        return f"{shown} is not clearly a number without --decimal"
    return f"{shown} is not a number" if has_numbers else "it has too many different values"
