"""The server's state, and how it keeps the editor's diagnostics in step with the files."""

import asyncio
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from threeway.language_server.buffers import Positions, path_of
from threeway.language_server.open_specs import AnalysedSpec, OpenSpecs
from threeway.language_server.source_checks import SourceChecks
from threeway.version import VERSION
from threeway_dsl import Diagnostic, decision_name
from threeway_dsl.diagnostics import Span

_GATHERING_SECONDS = 0.005  # so that keystrokes which have queued up cost one analysis
_MOST_SHOWN = 200  # in one file
_SEVERITIES = {"error": types.DiagnosticSeverity.Error, "warning": types.DiagnosticSeverity.Warning}


class SpecServer(LanguageServer):
    """A language server for specs. `features.create_server` gives one that answers requests."""

    def __init__(self) -> None:
        # In pygls, a partial change lands on the wrong line after a form feed or U+2028.
        super().__init__("threeway", VERSION, types.TextDocumentSyncKind.Full)
        self.specs, self.sources = OpenSpecs(), SourceChecks(self.thread_pool, self.publish_soon)
        self._published: dict[str, tuple[int | None, list[types.Diagnostic]]] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._sought: set[Path] = set()  # the files whose includers have been searched for
        self._searches: dict[asyncio.Task[None], list[Path]] = {}
        self._has_exited = False
        self.feature(types.EXIT)(lambda _: self._fall_silent())

    def _fall_silent(self) -> None:
        """pygls is about to close the output, and would report a late write to it without end."""
        self._has_exited = True

    def shutdown(self) -> None:
        """pygls calls this however the editor left, and then waits for each thread."""
        self.sources.stop()
        super().shutdown()  # type: ignore[no-untyped-call]

    @property
    def positions(self) -> Positions:
        """The converter for the units that the editor chose."""
        return Positions(self.workspace.position_codec)

    @property
    def folders(self) -> list[Path]:
        """The folders that the editor has open."""
        uris = [folder.uri for folder in self.workspace.folders.values()]
        return [path_of(uri) for uri in uris or [self.workspace.root_uri] if uri]

    def locate(
        self, uri: str, position: types.Position, is_typing: bool = False
    ) -> tuple[AnalysedSpec, Span]:
        """A spec that a document belongs to, and a place in that.

        While one `is_typing` there, the analysis need not know that line as it now is.
        """
        path = path_of(uri)
        recent = self.specs.but_for_line(path, position.line) if is_typing else None
        spec = recent or self.specs.around(path)[0]
        file = spec.file(path)
        assert file
        return spec, self.positions.span(
            replace(file, text=self.specs.buffers.read(path)), position
        )

    def diagnostics_of(self, spec: AnalysedSpec) -> list[Diagnostic]:
        """All that is known to be wrong or doubtful in a spec's files."""
        return [*spec.analysis.diagnostics, *self.sources.of(spec).diagnostics(spec)]

    def to_protocol(self, found: Diagnostic) -> types.Diagnostic:
        """A diagnostic as the editor takes it."""
        return types.Diagnostic(
            self.positions.range(found.place),
            found.message + f"\nhint: {found.hint}" * bool(found.hint),
            _SEVERITIES[found.severity],
            source="threeway",
        )

    def reread_disk(self) -> None:
        """Take nothing for granted of the files that are not open."""
        self.specs.forget()
        self._sought.clear()
        self.publish_soon()

    def publish_soon(self) -> None:
        """Send the diagnostics that have changed, once the messages that wait have been read."""
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(_GATHERING_SECONDS, self._publish)

    def _publish(self) -> None:
        if self._has_exited:
            return
        buffers = self.specs.buffers
        self._seek_includers([one.path for one in buffers if not decision_name(one.text)])
        # Until its includers are known, a shared file would seem to lack most of a spec.
        undecided = {path for paths in self._searches.values() for path in paths}
        by_path: dict[str, list[Diagnostic]] = defaultdict(list)
        for spec in (one for one in self.specs.all() if one.path not in undecided):
            self.sources.ask(spec)
            for found in self.diagnostics_of(spec):
                by_path[found.place.path].append(found)
        by_uri = {one.uri: list[Diagnostic]() for one in buffers if one.path not in undecided}
        for path, some in by_path.items():
            by_uri.setdefault(buffers.uri_of(path), []).extend(some)
        for uri in {*by_uri, *self._published}:
            self._send(uri, by_uri.get(uri, []))

    def _send(self, uri: str, found: list[Diagnostic]) -> None:
        distinct = {(one.place.line, one.place.column, one.message): one for one in found}
        shown = [self.to_protocol(distinct[key]) for key in sorted(distinct)[:_MOST_SHOWN]]
        buffer = self.specs.buffers.get(path_of(uri))
        version = buffer.version if buffer else None
        if self._published.get(uri) != (version, shown):
            self._published[uri] = version, shown
            params = types.PublishDiagnosticsParams(uri, shown, version)
            self.text_document_publish_diagnostics(params)

    def _seek_includers(self, shared: list[Path]) -> None:
        async def search() -> None:
            self.specs.includers = await asyncio.to_thread(self.specs.search, self.folders, shared)

        def finish(task: asyncio.Task[None]) -> None:
            del self._searches[task]
            self.publish_soon()

        if new := [path for path in shared if path not in self._sought]:
            self._sought.update(new)
            task = asyncio.ensure_future(search())
            self._searches[task] = new
            task.add_done_callback(finish)
