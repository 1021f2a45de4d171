"""Sets aside, in one pass, the incoming rows that are just as the ledger has them."""

from threeway.ledger.facts import INTEGER_KEY, VersionedInput, as_integer
from threeway.ledger.segments import is_large
from threeway.sources.rows import Rows
from threeway_core import sql
from threeway_core.sql.database import Database

_SAMPLE_ROWS = 2048


class Differences:
    """Incoming rows against the stored ones. Each attribute is a relation, or counts one.

    `new` has the rows of unknown keys, and `known` those that may differ from the stored row
    `old_entry`. With `finds_lost`, `lost` has the `old_entry` of each row that did not come.
    """

    def __init__(
        self,
        database: Database,
        incoming: str,
        rows: Rows,
        stored: VersionedInput,
        finds_lost: bool,
    ) -> None:
        self._stored = stored
        self._keys = {field.sql: f"new.{field.sql}" for field in stored.shape.key}  # old: new
        if rows.has_integer_key or stored.has_integer_key:
            [key] = self._keys.values()
            self._keys = {INTEGER_KEY: key if rows.has_integer_key else as_integer(key)}
        self._on = sql.all_of(f"{new} = old.{old}" for old, new in self._keys.items())
        # Of rows that came before, few differ, and they are held. Others are read again.
        is_held = not is_large(len(rows.entries)) or bool(
            database.rows(
                f"""SELECT 1 FROM {stored.all()} old
                SEMI JOIN (FROM {incoming} WHERE entry <= {_SAMPLE_ROWS}) new
                ON {self._on} LIMIT 1"""
            )
        )
        table = database.temp_table(self._unequal(incoming, is_held, finds_lost))
        [(self.new_count, self.known_count)] = database.rows(
            f"""SELECT count(*) FILTER (old_entry IS NULL), count(old_entry)
            FROM {table} WHERE entry IS NOT NULL"""
        )
        whole = table if is_held else f"{incoming} JOIN {table} USING (entry)"
        self.new = f"(FROM {whole} WHERE old_entry IS NULL)"
        self.known = f"(FROM {whole} WHERE old_entry IS NOT NULL AND entry IS NOT NULL)"
        self.lost = f"(SELECT old_entry FROM {table} WHERE entry IS NULL)"

    def _unequal(self, incoming: str, with_values: bool, finds_lost: bool) -> str:
        """The stored side is held in memory, so one hash stands for all its numbers.

        That hash always changes with one number, and with several but for a chance of 2^-64.
        DuckDB's hash of a text is weaker, so all else is compared as it is.
        """
        stored, shape = self._stored, self._stored.shape
        fields = [field for field in shape.fields if field not in shape.key]
        numbers = [field.sql for field in fields if field.sql_type == "DOUBLE"]
        others = [field.sql for field in fields if field.sql_type != "DOUBLE"]
        others += ["invalid"] * shape.holds
        is_stale = sql.any_of(["old.removed IS NOT NULL", stored.has_other_columns("old")])
        numbers_of = {
            side: f"hash({', '.join(f'{side}.{name}' for name in numbers) or 0})"
            for side in ("old", "new")
        }
        kept = [*self._keys, *others]
        old = f"""(SELECT entry, {sql.case([(is_stale, "NULL")], numbers_of["old"])} AS numbers,
            {", ".join(kept)} FROM {stored.last_seen()} old)"""
        differs = sql.any_of(
            [
                "new.entry IS NULL",
                f"old.numbers IS DISTINCT FROM {numbers_of['new']}",
                *(f"old.{name} IS DISTINCT FROM new.{name}" for name in others),
            ]
        )
        return f"""SELECT new.{"*" if with_values else "entry"}, old.entry AS old_entry
            FROM {incoming} new {"FULL" if finds_lost else "LEFT"} JOIN {old} old ON {self._on}
            WHERE {differs}"""
