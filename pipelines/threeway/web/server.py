"""Listens on an address, and serves an application there until it is interrupted."""

import socket
import ssl
from collections.abc import Sequence
from ipaddress import ip_address

import uvicorn
from starlette.types import ASGIApp

from threeway.specs import AnyPath
from threeway_core.errors import ThreewayError


class Listener:
    """An address to serve on. Nothing is bound until `bind`."""

    def __init__(self, host: str, certificate: AnyPath | None) -> None:
        try:
            found = socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM)[0]
        except (OSError, UnicodeError):
            raise ThreewayError(f"--host {host}: this is no address or known name") from None
        self._host, self._family, self._address = host, found[0], ip_address(found[4][0])
        self.is_loopback = self._address.is_loopback
        self.tls = _tls(certificate) if certificate else None

    def bind(self, port: int) -> socket.socket:
        """A listening socket; on port 0, any that is free."""
        try:
            bound = socket.create_server((str(self._address), port), family=self._family)
        except OSError as error:
            message = f"cannot listen on {self._host}, port {port}: {error.strerror}"
            raise ThreewayError(message.partition(" (while")[0], "choose another --port") from None
        bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # its connections inherit it
        return bound

    def names(self, allowed: Sequence[str]) -> list[str]:
        """The hosts that a request may name. The first is the one for the link."""
        for name in allowed:
            if not name or set(name) & set("*/") or (":" in name and not name.endswith("]")):
                hint = "write it like desk.example.org, with no scheme, port or wildcard"
                raise ThreewayError(f"--allow-host {name}: this is not a host's name", hint)
        own = f"[{self._host}]" if ":" in self._host else self._host
        if self._address.is_unspecified:
            return [*allowed, socket.gethostname(), "localhost", "127.0.0.1", "[::1]"]
        return [own, *allowed, *["localhost"] * self.is_loopback]

    def serve(self, app: ASGIApp, bound: socket.socket) -> None:
        """Answer requests until SIGINT or SIGTERM."""
        tls = self.tls
        config = uvicorn.Config(
            app,
            lifespan="off",
            ws="none",
            log_config=None,
            log_level="critical",
            access_log=False,  # an address may hold the secret, a key or a search
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=10,
            ssl_context_factory=(lambda *_: tls) if tls else None,
        )
        uvicorn.Server(config).run([bound])


def _tls(certificate: AnyPath) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, password="")
    except OSError as error:
        cause = "it cannot be used" if isinstance(error, ssl.SSLError) else error.strerror
        hint = "give one PEM file, with the unencrypted private key and the certificate chain"
        raise ThreewayError(f"--certificate {certificate}: {cause}", hint) from None
    return context
