"""An editor for tests: pygls's client, talking to a real `threeway lsp` over its pipes."""

import asyncio
import re
import time
from pathlib import Path
from urllib.parse import unquote

from lsprotocol import types
from pygls.lsp.client import LanguageClient

from tests.support import THREEWAY

CURSOR = "‸"
_BYTES = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
_LINE_END = re.compile(r"\r\n|\r|\n")


class Editor:
    """Each method waits for its answer. It counts positions by encoding, not as the server does."""

    def __init__(self, folder, encoding="utf-16", has_workspace=True, program=THREEWAY, env=None):
        self.folder, self.texts, self.messages, self.log = Path(folder), {}, [], []
        self._codec, self._unit = _BYTES[encoding]
        self._published, self._versions, self._edits = {}, {}, 0
        self._runner, self.client = asyncio.Runner(), LanguageClient("test", "1")

        @self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def published(params):
            self._published[unquote(params.uri)] = params

        @self.client.feature(types.WINDOW_SHOW_MESSAGE)
        def shown(params):
            self.messages.append(params.message)

        async def start():
            await self.client.start_io(str(program), "lsp", cwd=self.folder, env=env)
            self.process = self.client._server
            self._logging = asyncio.ensure_future(self._keep_log())

        self._runner.run(start())
        general = types.GeneralClientCapabilities(position_encodings=[encoding])
        root = self.folder.as_uri() if has_workspace else None
        start = types.InitializeParams(types.ClientCapabilities(general=general), root_uri=root)
        self.capabilities = self.request(types.INITIALIZE, start).capabilities
        self.notify(types.INITIALIZED, types.InitializedParams())

    async def _keep_log(self):
        async for line in self.process.stderr:
            self.log.append(line.decode())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        """The server must leave when told, having logged nothing."""
        try:
            self.request(types.SHUTDOWN, None)
            self.notify(types.EXIT, None)
        finally:
            self.vanish()

    def vanish(self):
        """Close the server's input, as a crash would."""
        try:
            self._runner.run(asyncio.wait_for(self._leave(), 30))
        finally:
            if self.process.returncode is None:
                self.process.kill()
            self._runner.close()
        ending = self.process.returncode, "".join(self.log)
        assert ending == (0, ""), ending

    async def _leave(self):
        self.process.stdin.close()
        await self.client.stop()
        await self._logging

    def request(self, method, params):
        async def ask():
            return await asyncio.wait_for(
                self.client.protocol.send_request_async(method, params), 60
            )

        return self._runner.run(ask())

    def notify(self, method, params):
        async def tell():
            self.client.protocol.notify(method, params)

        self._runner.run(tell())

    def until(self, condition):
        async def wait():
            while not (found := condition()):
                await asyncio.sleep(0.001)
            return found

        try:
            return self._runner.run(asyncio.wait_for(wait(), 30))
        except TimeoutError:
            raise AssertionError(f"{self._published}\n{''.join(self.log)}") from None

    def uri(self, name):
        return (self.folder / name).as_uri()

    def name(self, uri):
        return unquote(uri).removeprefix(f"file://{self.folder}/")

    def type(self, text, name="d.3wd"):
        """Open or change a document. Gives its identifier, and the position of any `CURSOR`."""
        before, uri = text.partition(CURSOR)[0], self.uri(name)
        text, self._edits = text.replace(CURSOR, ""), self._edits + 1
        if name in self.texts:
            document = types.VersionedTextDocumentIdentifier(self._edits, uri)
            change = types.TextDocumentContentChangeWholeDocument(text)
            params = types.DidChangeTextDocumentParams(document, [change])
            self.notify(types.TEXT_DOCUMENT_DID_CHANGE, params)
        else:
            item = types.TextDocumentItem(uri, "threeway", self._edits, text)
            self.notify(types.TEXT_DOCUMENT_DID_OPEN, types.DidOpenTextDocumentParams(item))
        self.texts[name], self._versions[name] = text, self._edits
        return types.TextDocumentIdentifier(uri), self.end_of(before)

    def close(self, *names):
        for name in names or list(self.texts):
            del self.texts[name], self._versions[name]
            params = types.DidCloseTextDocumentParams(types.TextDocumentIdentifier(self.uri(name)))
            self.notify(types.TEXT_DOCUMENT_DID_CLOSE, params)

    def end_of(self, text):
        *above, line = _LINE_END.split(text)
        units = len(line.encode(self._codec, "surrogatepass")) // self._unit
        return types.Position(len(above), units)

    def text_of(self, name):
        return (
            self.texts[name] if name in self.texts else (self.folder / name).read_bytes().decode()
        )

    def offset(self, text, position):
        start = [0, *(end.end() for end in _LINE_END.finditer(text))][position.line]
        line = _LINE_END.split(text[start:], maxsplit=1)[0].encode(self._codec, "surrogatepass")
        assert position.character * self._unit <= len(line)
        return start + len(
            line[: position.character * self._unit].decode(self._codec, "surrogatepass")
        )

    def at(self, span, name="d.3wd"):
        """The text in a range."""
        text = self.text_of(name)
        return text[self.offset(text, span.start) : self.offset(text, span.end)]

    def edited(self, edits, name="d.3wd"):
        text = self.text_of(name)
        spans = [[self.offset(text, end) for end in (e.range.start, e.range.end)] for e in edits]
        for (start, end), edit in sorted(zip(spans, edits, strict=True), reverse=True):
            text = text[:start] + edit.new_text + text[end:]
        return text

    def diagnostics(self, name="d.3wd", count=None):
        """Those for the document as it is now, once there are `count` of them."""

        def current():
            found = self._published.get(unquote(self.uri(name)))
            is_current = found and found.version == self._versions.get(name)
            return is_current and count in (None, len(found.diagnostics)) and found

        return list(self.until(current).diagnostics)

    def complete(self, text, name="d.3wd"):
        params = types.CompletionParams(*self.type(text, name))
        return {item.label: item for item in self.request(types.TEXT_DOCUMENT_COMPLETION, params)}

    def until_offered(self, text, label):
        """Columns come a moment after the text that names their source."""
        params, deadline = types.CompletionParams(*self.type(text)), time.monotonic() + 30
        while label not in [i.label for i in self.request(types.TEXT_DOCUMENT_COMPLETION, params)]:
            assert time.monotonic() < deadline, "".join(self.log)
            time.sleep(0.05)

    def hover(self, text, name="d.3wd"):
        found = self.request(types.TEXT_DOCUMENT_HOVER, types.HoverParams(*self.type(text, name)))
        return found and found.contents.value

    def definition(self, text, name="d.3wd"):
        """The file, the line from 1, and the text there."""
        params = types.DefinitionParams(*self.type(text, name))
        if found := self.request(types.TEXT_DOCUMENT_DEFINITION, params):
            file = self.name(found.uri)
            return file, found.range.start.line + 1, self.at(found.range, file)
        return None

    def rename(self, text, new_name, name="d.3wd"):
        """The new text of each file that changes."""
        params = types.RenameParams(*self.type(text, name), new_name)
        changes = self.request(types.TEXT_DOCUMENT_RENAME, params).changes
        return {self.name(uri): self.edited(all, self.name(uri)) for uri, all in changes.items()}

    def actions(self, span, name="d.3wd"):
        document = types.TextDocumentIdentifier(self.uri(name))
        params = types.CodeActionParams(document, span, types.CodeActionContext([]))
        return self.request(types.TEXT_DOCUMENT_CODE_ACTION, params)

    def outline(self, name="d.3wd"):
        params = types.DocumentSymbolParams(types.TextDocumentIdentifier(self.uri(name)))
        return self.request(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL, params)

    def formatted(self, name="d.3wd"):
        document, options = (
            types.TextDocumentIdentifier(self.uri(name)),
            types.FormattingOptions(4, True),
        )
        params = types.DocumentFormattingParams(document, options)
        return self.edited(self.request(types.TEXT_DOCUMENT_FORMATTING, params), name)
