"""Has another process compare specs with their data, so that a slow source delays nothing else."""

import asyncio
import json
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal, TypeGuard

from threeway.language_server.buffers import is_elsewhere
from threeway.language_server.open_specs import AnalysedSpec
from threeway_core.model.sources import File, Source
from threeway_dsl import Diagnostic

_PAUSE_SECONDS = 0.15  # in the typing, so that half a name is not called missing
_SECONDS_TO_TIDY_UP = 1
# Without -P, a `duckdb.py` in the folder that the editor has open would be run.
_READER = sys.executable, "-P", "-m", f"{__package__}.header_reader"


def is_local_file(source: Source) -> TypeGuard[File]:
    """Whether a source may be read unasked: it needs no query, database or network."""
    return isinstance(source, File) and not is_elsewhere(source.path)


@dataclass(frozen=True)
class HeaderRequest:
    """A spec to survey, with the text of each of its files."""

    path: str
    texts: dict[str, str | None]
    reads_all: bool = False  # databases, queries and buckets too


@dataclass(frozen=True)
class DataFinding:
    """A diagnostic that needed data. It follows its part of the spec through later edits."""

    about: str  # the `repr` of a key of `Spec.places`
    message: str
    hint: str | None
    severity: Literal["error", "warning"]


@dataclass(frozen=True)
class HeaderSurvey:
    """What the sources of a spec have, and what they lack."""

    columns: dict[str, list[str]] = field(default_factory=dict)  # by source
    findings: list[DataFinding] = field(default_factory=list)

    def diagnostics(self, spec: AnalysedSpec) -> Iterator[Diagnostic]:
        """The findings about the parts that the spec still has, where those are now."""
        known = spec.analysis.names.places if self.findings else {}
        places = {repr(key): span for key, span in known.items()}
        for one in self.findings:
            if one.about in places:
                yield Diagnostic(places[one.about], one.message, one.hint, one.severity)


class SourceChecks:
    """The last survey of each spec. Of those asked for meanwhile, only the newest is made."""

    def __init__(self, threads: Executor, on_news: Callable[[], None]) -> None:
        self._threads, self._on_news = threads, on_news
        self._surveys: dict[Path, HeaderSurvey] = {}
        self._asked: dict[Path, AnalysedSpec] = {}
        self._waiting: dict[Path, HeaderRequest] = {}
        self._process: subprocess.Popen[bytes] | None = None
        self._task: asyncio.Task[None] | None = None
        self._starting, self._is_stopped = threading.Lock(), False

    def of(self, spec: AnalysedSpec) -> HeaderSurvey:
        """The last survey, which is empty until one has been made."""
        return self._surveys.get(spec.path) or HeaderSurvey()

    def ask(self, spec: AnalysedSpec, reads_all: bool = False) -> None:
        """Have a spec surveyed, unless it has been as it is."""
        if self._asked.get(spec.path) is spec and not reads_all:
            return
        self._asked[spec.path] = spec
        reads_all |= spec.path in self._waiting and self._waiting[spec.path].reads_all
        texts = {str(path): text for path, text in spec.texts.items()}
        self._waiting[spec.path] = HeaderRequest(str(spec.path), texts, reads_all)
        if not self._task or self._task.done():
            self._task = asyncio.ensure_future(self._work())

    def stop(self) -> None:
        """End the process for good, whatever it is reading."""
        with self._starting:
            self._is_stopped, process = True, self._process
        if process:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_SECONDS_TO_TIDY_UP)
            process.kill()

    async def _work(self) -> None:
        while self._waiting:
            path, request = next(iter(self._waiting.items()))
            await asyncio.sleep(_PAUSE_SECONDS)
            if self._waiting.get(path) is request:
                del self._waiting[path]
                survey = self._threads.submit(self._survey, request)
                self._surveys[path] = await asyncio.wrap_future(survey)
                self._on_news()

    def _survey(self, request: HeaderRequest) -> HeaderSurvey:
        # The process may have ended before it was asked; or this very spec ends it.
        if not (line := self._exchange(request) or self._exchange(request)):
            return HeaderSurvey()
        found = json.loads(line)
        return HeaderSurvey(found["columns"], [DataFinding(**one) for one in found["findings"]])

    def _exchange(self, request: HeaderRequest) -> bytes:
        with self._starting:
            if self._is_stopped:
                return b""
            pipe = subprocess.PIPE
            process = self._process or subprocess.Popen(_READER, stdin=pipe, stdout=pipe)
            self._process = process
        assert process.stdin and process.stdout
        with suppress(OSError):
            process.stdin.write(json.dumps(asdict(request)).encode() + b"\n")
            process.stdin.flush()
        if not (line := process.stdout.readline()):
            process.communicate()
            self._process = None
        return line
