"""`lsp` is the language server that an editor starts."""

from threeway.language_server.features import create_server


def lsp() -> None:
    """Speak the Language Server Protocol on standard input and output, until the editor leaves."""
    create_server().start_io()
