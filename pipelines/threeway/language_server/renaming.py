"""A rename, across every spec of the editor's folders that shares a file with this one."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from lsprotocol import types

from threeway.language_server.buffers import real
from threeway.language_server.open_specs import AnalysedSpec
from threeway.language_server.server import SpecServer
from threeway.profiles import places_for
from threeway_core.errors import ThreewayError
from threeway_core.model.expressions import Let
from threeway_dsl.diagnostics import Span
from threeway_dsl.editing.rename import rename, require_renamable


def target_at(spec: AnalysedSpec, at: Span) -> tuple[tuple[str, str], Span]:
    """The symbol that a rename at a place would change, and its span. Raises `ThreewayError`."""
    if not (mention := spec.analysis.mention_at(at)):
        raise ThreewayError("only a `let`, a table, a source or a stage can be renamed")
    return require_renamable(mention.symbol), mention.span


async def rename_everywhere(server: SpecServer, params: types.RenameParams) -> types.WorkspaceEdit:
    """The edits of a rename. Raises `ThreewayError` where it cannot be shown to be safe."""
    specs, place = server.specs, (params.text_document.uri, params.position)
    spec, _ = server.locate(*place)
    others = await asyncio.to_thread(specs.search, server.folders, spec.texts, with_readers=True)
    spec, at = server.locate(*place)  # which may have been edited meanwhile
    symbol, _ = target_at(spec, at)
    paths = {real(path): path for path in (*others, spec.path)}.values()
    analyses = [specs.analysed(path).analysis for path in paths]
    declared_at = spec.analysis.names.places[symbol]
    changes: dict[str, list[types.TextEdit]] = defaultdict(list)
    for edit in rename(symbol, declared_at, params.new_name, analyses, specs.buffers.read):
        file = Path(edit.span.path)
        is_seen = any(real(file).is_relative_to(real(one)) for one in server.folders)
        if file not in paths and not is_seen:
            raise ThreewayError(
                f"{file.name} is outside the editor's folders, so specs that it cannot see may"
                " include it too",
                "open a folder that holds them all",
            )
        text_edit = types.TextEdit(server.positions.range(edit.span), edit.text)
        changes[specs.buffers.uri_of(file)].append(text_edit)
    for note in _notes(spec, symbol):
        server.window_show_message(types.ShowMessageParams(types.MessageType.Warning, note))
    return types.WorkspaceEdit(changes=dict(changes))


def _notes(spec: AnalysedSpec, symbol: tuple[str, str]) -> Iterator[str]:
    """What knows the name, outside the specs."""
    (sort, name), parsed = symbol, spec.analysis.spec
    shown = [one.expr for out in (parsed.policy.outputs if parsed else ()) for one in out.extra]
    if sort == "let" and Let(name=name) in shown:
        yield f"An output's column `{name}` gets the new name too."
    if sort == "evidence":
        yield (
            f"A ledger takes the renamed `{name}` for a new source, and refuses a run if that"
            " lacks keys which the old one had."
        )
    for file in [path for path in places_for(spec.path) if path.is_file()][:1]:
        if re.search(rf"(?i)\b{re.escape(name)}\b", file.read_text("utf-8", "replace")):
            yield f"{file} may name `{name}` too, and has not been changed."
