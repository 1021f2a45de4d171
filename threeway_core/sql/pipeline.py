"""A query as a chain of named layers, each adding columns to the one before.

Naming a value once and reading it by name keeps the SQL as long as the spec, where writing
operands out again would double it at every level.
"""

from dataclasses import dataclass, field

from threeway_core import sql

SUBJECTS = "subjects"


@dataclass
class _Layer:
    title: str
    columns: dict[str, str] = field(default_factory=dict)
    join: str = ""


class Query:
    """A chain of CTEs over the relation `subjects`, which never adds or drops a row."""

    def __init__(self) -> None:
        self.topic = ""  # starts the title of each new layer and the name of each new column
        self._layers: list[_Layer] = []
        self._closed = 0
        self._uses: dict[str, int] = {}

    @property
    def depth(self) -> int:
        """The number of layers so far."""
        return len(self._layers)

    def name(self, hint: str, value: str, after: int) -> tuple[str, int]:
        """Add a column in the first open layer past `after`; give its SQL name and layer."""
        layer = max(after, self._closed) + 1
        if layer > self.depth:
            self._layers.append(_Layer(self._unique("values", "layer")))
        name = self._unique(hint, "column")
        self._layers[layer - 1].columns[name] = value
        return sql.identifier(name), layer

    def step(self, title: str, columns: dict[str, str], join: str = "") -> list[str]:
        """Add a layer that may read every column so far; give the SQL names of its columns."""
        named = {self._unique(hint, "column"): value for hint, value in columns.items()}
        self._layers.append(_Layer(self._unique(title, "layer"), named, join))
        self._closed = self.depth
        return [sql.identifier(name) for name in named]

    def select(self, columns: str) -> str:
        """The whole query: every layer as a CTE, and then a SELECT of `columns` from the last."""
        layers, previous = [], SUBJECTS
        for layer in self._layers:
            added = sql.select_list(layer.columns, ",\n    ")
            source = f"{previous} {layer.join}".rstrip()
            title = sql.identifier(layer.title)
            layers.append(f"{title} AS (\n  SELECT {previous}.*,\n    {added}\n  FROM {source}\n)")
            previous = title
        start = "WITH " + ",\n".join(layers) + "\n" if layers else ""
        return f"{start}SELECT {columns}\nFROM {previous}"

    def _unique(self, hint: str, space: str) -> str:
        # Inputs have a dot in their name and other subject columns no colon, so neither clashes.
        name = f"{self.topic}: {hint}".replace(".", " ").replace("#", " ").strip()
        slot = f"{space} {name.casefold()}"
        count = self._uses[slot] = self._uses.get(slot, 0) + 1
        return name if count == 1 else f"{name} #{count}"


def over(subjects: str, query: str) -> str:
    """A query made by `Query.select`, applied to the rows that `subjects` selects."""
    return f"WITH {SUBJECTS} AS NOT MATERIALIZED ({subjects}) SELECT * FROM ({query})"


def only(query: str, flag: str) -> str:
    """The rows of a query where its column `flag` is true, without that column."""
    # Left to itself, DuckDB would push the filter down and write out each `let` inside it.
    name = sql.identifier(flag)
    flagged = f"SELECT * REPLACE (unnest([{name}]) AS {name}) FROM ({query})"
    return f"SELECT * EXCLUDE {name} FROM ({flagged}) WHERE {name}"
