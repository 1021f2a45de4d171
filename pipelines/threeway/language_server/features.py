"""Each message of the protocol that the server answers."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from lsprotocol import types
from lsprotocol.types import CompletionItemKind as Item
from lsprotocol.types import SymbolKind
from pygls.exceptions import JsonRpcException

from threeway.language_server.buffers import is_elsewhere, is_file, path_of
from threeway.language_server.renaming import rename_everywhere, target_at
from threeway.language_server.server import SpecServer
from threeway.language_server.source_checks import is_local_file
from threeway_core.errors import ThreewayError
from threeway_dsl import Diagnostic, formatted
from threeway_dsl.diagnostics import Span, SpecFile
from threeway_dsl.editing.analysis import SOURCE_SORTS
from threeway_dsl.editing.completion import candidates
from threeway_dsl.editing.cursor import cursor_at
from threeway_dsl.editing.fixes import Replacement, fixes_for
from threeway_dsl.editing.hover import hover, mention_near, type_in_words
from threeway_dsl.editing.manual import Manual
from threeway_dsl.editing.outline import OutlineEntry, outline

F = TypeVar("F", bound=Callable[..., Any])

READ_SOURCES = "threeway.readSources"

_ITEMS = {
    "option": Item.Property,
    "column": Item.Field,
    "name": Item.Variable,
    "kind": Item.Class,
    "word": Item.Constant,
    "function": Item.Function,
    "keyword": Item.Keyword,
}
_SYMBOLS = {
    **dict.fromkeys(SOURCE_SORTS, SymbolKind.Struct),
    **dict.fromkeys(("let", "term"), SymbolKind.Variable),
    **dict.fromkeys(("table", "losses"), SymbolKind.Array),
    **dict.fromkeys(("stage", "resolve"), SymbolKind.Function),
    "decision": SymbolKind.Module,
    "column": SymbolKind.Field,
    "include": SymbolKind.File,
    "test": SymbolKind.Method,
}
_FEATURES: list[tuple[str, object, Callable[..., Any]]] = []


def create_server() -> SpecServer:
    """A server with every feature of this module."""
    server = SpecServer()
    for method, options, handler in _FEATURES:
        server.feature(method, options)(handler)
    server.command(READ_SOURCES)(_read_sources)
    protocol = logging.getLogger("pygls.protocol.json_rpc")
    protocol.setLevel(logging.ERROR)  # it warns of each request that is cancelled too late
    protocol.addFilter(_is_no_refusal)
    return server


def _on(method: str, options: object = None) -> Callable[[F], F]:
    def register(handler: F) -> F:
        _FEATURES.append((method, options, handler))
        return handler

    return register


class _RefusalError(JsonRpcException):
    CODE = types.LSPErrorCodes.RequestFailed


def _is_no_refusal(record: logging.LogRecord) -> bool:
    """pygls logs each error that it sends, with its traceback."""
    return not (record.exc_info and isinstance(record.exc_info[1], _RefusalError))


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except ThreewayError as error:
        reason = "; ".join(filter(None, (error.message, error.hint)))
        raise _RefusalError(f"Cannot rename: {reason}") from None


@cache
def _manual() -> Manual:
    """A wheel has the pages inside the package, and a checkout at its top."""
    package = Path(__file__).parents[1]
    pages = list(package.glob("docs/*.md")) or package.parents[1].glob("docs/*.md")
    in_order = sorted(pages, key=lambda page: (page.name != "language.md", page.name))
    return Manual(page.read_text(encoding="utf-8") for page in in_order)


def _markdown(text: str | None) -> types.MarkupContent | None:
    return types.MarkupContent(types.MarkupKind.Markdown, text) if text else None


@_on(types.TEXT_DOCUMENT_DID_OPEN)
@_on(types.TEXT_DOCUMENT_DID_CHANGE)
def _take_text(ls: SpecServer, params: types.DidChangeTextDocumentParams) -> None:
    document = ls.workspace.get_text_document(params.text_document.uri)
    ls.specs.buffers.put(document.uri, document.source, params.text_document.version)
    ls.publish_soon()


@_on(types.TEXT_DOCUMENT_DID_CLOSE)
def _close(ls: SpecServer, params: types.DidCloseTextDocumentParams) -> None:
    ls.specs.buffers.close(params.text_document.uri)
    ls.publish_soon()


@_on(types.TEXT_DOCUMENT_DID_SAVE)
@_on(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)
@_on(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS)
def _reread_disk(ls: SpecServer, _: object) -> None:
    ls.reread_disk()


@_on(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=["."]))
def _complete(ls: SpecServer, params: types.CompletionParams) -> list[types.CompletionItem]:
    spec, at = ls.locate(params.text_document.uri, params.position, is_typing=True)
    if (cursor := cursor_at(at)) is None:
        return []
    word, is_quoted = ls.positions.range(cursor.word), cursor.word.text.startswith("`")
    return [
        types.CompletionItem(
            one.text.strip(),
            kind=_ITEMS[one.role],
            detail=type_in_words(spec.analysis, one.symbol) if one.symbol else None,
            documentation=_markdown(one.entry(_manual())),
            sort_text=f"{rank:05}",
            filter_text=one.text if is_quoted else one.text.strip("` "),
            text_edit=types.TextEdit(word, one.text),
        )
        for rank, one in enumerate(candidates(spec.analysis, cursor, ls.sources.of(spec).columns))
    ]


@_on(types.TEXT_DOCUMENT_HOVER)
def _hover(ls: SpecServer, params: types.HoverParams) -> types.Hover | None:
    spec, at = ls.locate(params.text_document.uri, params.position)
    found = hover(spec.analysis, at, ls.sources.of(spec).columns, _manual())
    if found and (text := _markdown(found[1].strip())):
        return types.Hover(text, ls.positions.range(found[0]))
    return None


@_on(types.TEXT_DOCUMENT_DEFINITION)
def _definition(ls: SpecServer, params: types.DefinitionParams) -> types.Location | None:
    spec, at = ls.locate(params.text_document.uri, params.position)
    analysis = spec.analysis
    if mention := mention_near(analysis, at, ls.sources.of(spec).columns):
        place = analysis.definition_of(mention.symbol)
        return _location(ls, place) if place else None
    if (written := analysis.included_at(at)) and written.isprintable():
        path = Path(at.path).parent / written.replace("\\", "/")
        if not is_elsewhere(path) and is_file(path):
            return _location(ls, Span(SpecFile(str(path), ""), 1, 1, 0))
    return None


@_on(types.TEXT_DOCUMENT_REFERENCES)
def _references(ls: SpecServer, params: types.ReferenceParams) -> list[types.Location]:
    spec, at = ls.locate(params.text_document.uri, params.position)
    if not (mention := spec.analysis.mention_at(at)):
        return []
    is_wanted = params.context.include_declaration
    skipped = None if is_wanted else spec.analysis.definition_of(mention.symbol)
    return [_location(ls, s) for s in spec.analysis.mentions_of(mention.symbol) if s != skipped]


def _location(ls: SpecServer, span: Span) -> types.Location:
    return types.Location(ls.specs.buffers.uri_of(span.path), ls.positions.range(span))


@_on(types.TEXT_DOCUMENT_PREPARE_RENAME)
def _prepare_rename(ls: SpecServer, params: types.PrepareRenameParams) -> types.Range:
    with _refusing():
        _, span = target_at(*ls.locate(params.text_document.uri, params.position))
        return ls.positions.range(span)


@_on(types.TEXT_DOCUMENT_RENAME)
async def _rename(ls: SpecServer, params: types.RenameParams) -> types.WorkspaceEdit:
    with _refusing():
        return await rename_everywhere(ls, params)


@_on(types.TEXT_DOCUMENT_CODE_ACTION)
def _actions(
    ls: SpecServer, params: types.CodeActionParams
) -> list[types.CodeAction | types.Command]:
    uri = params.text_document.uri
    spec, start = ls.locate(uri, params.range.start)

    def is_wanted(span: Span) -> bool:
        return span.file == start.file and start.line <= span.line <= params.range.end.line + 1

    def quick_fix(found: Diagnostic, fix: Replacement) -> types.CodeAction:
        edit = types.WorkspaceEdit({uri: [types.TextEdit(ls.positions.range(fix.span), fix.text)]})
        kind = types.CodeActionKind.QuickFix
        return types.CodeAction(f"Write {fix.text}", kind, [ls.to_protocol(found)], edit=edit)

    here = [found for found in dict.fromkeys(ls.diagnostics_of(spec)) if is_wanted(found.place)]
    fixes = [quick_fix(found, fix) for found in here for fix in fixes_for(found)]
    analysis = spec.analysis
    unread = [name for name, source in analysis.sources().items() if not is_local_file(source)]
    symbols = filter(None, (analysis.lookup(name, *SOURCE_SORTS) for name in unread))
    if analysis.spec and any(is_wanted(analysis.names.places[symbol]) for symbol in symbols):
        title = "Read the columns of every source, which runs the spec's queries"
        return [*fixes, types.Command(title, READ_SOURCES, arguments=[uri])]
    return [*fixes]


def _read_sources(ls: SpecServer, uri: str) -> None:
    for spec in ls.specs.around(path_of(uri)):
        ls.sources.ask(spec, reads_all=True)


@_on(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL)
def _outline(ls: SpecServer, params: types.DocumentSymbolParams) -> list[types.DocumentSymbol]:
    def symbol(entry: OutlineEntry) -> types.DocumentSymbol:
        return types.DocumentSymbol(
            entry.label,
            _SYMBOLS.get(entry.keyword, SymbolKind.Key),
            ls.positions.range(entry.start, entry.end),
            ls.positions.range(entry.name),
            detail=entry.keyword,
            children=[symbol(child) for child in entry.children],
        )

    path = path_of(params.text_document.uri)
    file = SpecFile(str(path), ls.specs.buffers.read(path))
    return [symbol(entry) for entry in outline(file, ls.specs.lines)]


@_on(types.TEXT_DOCUMENT_FORMATTING)
def _format(ls: SpecServer, params: types.DocumentFormattingParams) -> list[types.TextEdit]:
    if not (buffer := ls.specs.buffers.get(path_of(params.text_document.uri))):
        return []
    try:
        text = formatted(buffer.text)
    except ThreewayError:  # which the diagnostics show; a save should not be interrupted for it
        return []
    file, rows = SpecFile(str(buffer.path), buffer.text), buffer.text.split("\n")
    whole = ls.positions.range(Span(file, 1, 1), Span(file, len(rows), 1, len(rows[-1])))
    return [types.TextEdit(whole, text.replace("\n", buffer.line_end))] * (text != buffer.text)
