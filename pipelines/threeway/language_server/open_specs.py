"""The specs that the open files belong to, each analysed once for each state of its files."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import starmap
from pathlib import Path

from threeway.language_server.buffers import Buffers, real
from threeway.specs import SPEC_ENDING, spec_files
from threeway_core.errors import ThreewayError
from threeway_core.model.sources import Decisions
from threeway_dsl import decision_name
from threeway_dsl.diagnostics import SpecFile
from threeway_dsl.editing.analysis import SpecAnalysis
from threeway_dsl.parsing.line_cache import LineCache
from threeway_dsl.reader import read_includes

_READS = re.compile(rf"(?i)\b{Decisions.keyword}`?\s*\(")


@dataclass(frozen=True)
class AnalysedSpec:
    """A spec's analysis, with the text of each file that it asked for, or None if it got none."""

    path: Path
    analysis: SpecAnalysis
    texts: dict[Path, str | None]

    def file(self, path: Path) -> SpecFile | None:
        """One of its files, under the path by which it knows that."""
        own = (one for one in self.texts if real(one) == real(path))
        return next((SpecFile(str(one), self.texts[one] or "") for one in own), None)


class OpenSpecs:
    """Each open spec, and each that includes an open file."""

    def __init__(self) -> None:
        self.buffers, self.lines = Buffers(), LineCache()
        self.includers: list[Path] = []  # as last searched for; they need not be open
        self._analysed: dict[Path, AnalysedSpec] = {}

    def all(self) -> list[AnalysedSpec]:
        """The specs that the open files belong to. It forgets any other."""
        found = {spec.path: spec for buffer in self.buffers for spec in self.around(buffer.path)}
        self._analysed = found
        return list(found.values())

    def around(self, path: Path) -> list[AnalysedSpec]:
        """The specs that an open file belongs to: those that include it, or else itself."""
        if not decision_name(self.buffers.read(path)):
            others = [one.path for one in self.buffers if decision_name(one.text)]
            specs = map(self.analysed, {real(p): p for p in self.includers + others}.values())
            if including := [spec for spec in specs if spec.file(path)]:
                return including
        return [self.analysed(path)]

    def analysed(self, path: Path) -> AnalysedSpec:
        """The spec in a file, as its files are now."""
        known = self._analysed.get(path)
        if known and all(self._text(file) == text for file, text in known.texts.items()):
            return known
        texts = {path: self._text(path)}

        def read(file: Path) -> str:
            texts[file] = None
            texts[file] = text = self.buffers.read(file)
            return text

        analysis = SpecAnalysis(texts[path] or "", str(path), read, self.lines)
        self._analysed[path] = AnalysedSpec(path, analysis, texts)
        return self._analysed[path]

    def but_for_line(self, path: Path, line: int) -> AnalysedSpec | None:
        """An analysis that is out of date, if at all, only on that line of that file, from 0."""

        def is_same(file: Path, text: str | None) -> bool:
            then, now = ((one or "").split("\n") for one in (text, self._text(file)))
            if real(file) == real(path):
                del then[line : line + 1], now[line : line + 1]
            return then == now

        known = (spec for spec in self._analysed.values() if spec.file(path))
        return next((spec for spec in known if all(starmap(is_same, spec.texts.items()))), None)

    def forget(self) -> None:
        """Analyse each spec anew when it is next wanted, as a model's file may have changed."""
        self._analysed = {}

    def search(
        self, folders: Iterable[Path], files: Iterable[Path], with_readers: bool = False
    ) -> list[Path]:
        """The specs in `folders`, or beside or above one of `files`, that include one of those.

        `with_readers` adds each that may read any spec's decisions.
        """
        wanted = {real(file) for file in files}
        found = [near for f in wanted for up in f.parents for near in up.glob(f"*{SPEC_ENDING}")]
        for folder in folders:
            with suppress(ThreewayError, OSError):
                found += map(Path, spec_files([folder]))
        found += [buffer.path for buffer in self.buffers]
        specs = {path: self._files_of(path) for path in {real(p): p for p in found}.values()}
        return [
            path
            for path, texts in specs.items()
            if texts.keys() & wanted or (with_readers and any(map(_READS.search, texts.values())))
        ]

    def _files_of(self, path: Path) -> dict[Path, str]:
        """The text of each file of a spec, by its real path. Nothing for a file that is no spec."""
        texts = {}

        def read(file: Path) -> str:
            texts[real(file)] = text = self.buffers.read(file)
            return text

        if decision_name(self._text(path) or ""):
            read_includes(read(path), str(path), read)
        return texts

    def _text(self, path: Path) -> str | None:
        with suppress(ThreewayError):
            return self.buffers.read(path)
        return None
