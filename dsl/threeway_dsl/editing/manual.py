"""Finds the entry for a function, a kind, an option or a keyword in the manual's own pages."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from threeway_core.model.kinds import Kind

_TABLE = re.compile(r"(?m)^(\|.*)\n\|[-:| ]+\n((?:\|.*\n)+)")
_SECTION = re.compile(r"(?m)^#+ `(\w+)`\n\n(?!```|\|)(.+)")
_LINK = re.compile(r"\[([^\]]+)\]\([^)\s]+\)")


@dataclass(frozen=True)
class _Row:
    """A row of one of the manual's tables, whose first cell says what it is about."""

    header: list[str]
    cells: list[str]

    def has(self, pattern: str) -> bool:
        return any(re.match(pattern, code) for code in re.findall(r"`([^`]+)`", self.cells[0]))

    def __str__(self) -> str:
        named = dict(zip(self.header[1:], self.cells[1:], strict=False))
        example = [f"{named.pop('Example')} gives {named.pop('Gives')}"] if "Gives" in named else []
        cells = [f"{name}: {cell}" if len(named) > 1 else cell for name, cell in named.items()]
        return "\n\n".join([self.cells[0], *cells, *example])


class Manual:
    """The entries of some Markdown pages. Of two for one word, that of the earlier page counts."""

    def __init__(self, pages: Iterable[str]) -> None:
        text = _LINK.sub(r"\1", "\n".join(pages))
        self._sections = dict(reversed(_SECTION.findall(text)))
        self._rows = [row for row in _rows(text) if row.header[0] not in ("Example", "Command")]

    def function(self, name: str) -> str | None:
        """The entry for a function, or for a measure of `expect`."""
        return self._find(rf"{name}\(") or self.word(name)

    def word(self, word: str) -> str | None:
        """The entry for a type or a built-in name."""
        return self._find(rf"{re.escape(word)}$", "Name", "Type", "Column", "Measure")

    def keyword(self, word: str) -> str | None:
        """The fullest entry for the statement or the line that a keyword starts."""
        rows = (row for row in self._rows if row.header[0] in ("Statement", "Line", "Word"))
        entries = [str(row) for row in rows if re.match(rf"`{word}[ `]", row.cells[0])]
        return max(entries, key=len, default=None)

    def kind(self, kind: type[Kind]) -> str:
        """How a kind is called, and the manual's entry for it or else its own docstring."""
        named = [f"{name}: …" for name in kind.options() if name not in kind.positional]
        call = f"{kind.keyword}({', '.join([*map(str.upper, kind.positional), *named])})"
        entry = self._sections.get(kind.keyword) or self._find(rf"{kind.keyword}\(")
        docstring = " ".join((kind.__doc__ or "").partition("\n\n")[0].split())
        return f"```threeway\n{call.removesuffix('()')}\n```\n\n{entry or docstring}"

    def option(self, kind: type[Kind], name: str) -> str:
        """What a kind says of its option, or else the manual's entry for it or for the kind."""
        field = kind.model_fields[name]
        if field.description:
            has_default = not field.is_required() and isinstance(field.default, int | float)
            return field.description + f"\n\nDefault: {field.default}" * has_default
        return self._find(rf"{name}(:|$)", "Option") or self.kind(kind)

    def _find(self, pattern: str, *headings: str) -> str | None:
        rows = (row for row in self._rows if not headings or row.header[0] in headings)
        return next((str(row) for row in rows if row.has(pattern)), None)


def _rows(text: str) -> Iterator[_Row]:
    for header, body in _TABLE.findall(text):
        yield from (_Row(_cells(header), _cells(line)) for line in body.splitlines())


def _cells(line: str) -> list[str]:
    return [cell.strip().replace(r"\|", "|") for cell in re.split(r"(?<!\\)\|", line)[1:-1]]
