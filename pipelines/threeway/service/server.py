"""A Prefect server on this machine, for when none is configured."""

import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import httpx

from threeway.service.child_process import ChildProcess
from threeway_core.errors import ThreewayError

_HOST = "127.0.0.1"  # the server asks for no password
_USUAL_PORT = 4200
_STARTUP_SECONDS = 180


@dataclass(frozen=True)
class Server:
    """The addresses of a Prefect server, and its process if the service started it."""

    api: str
    ui: str
    process: ChildProcess | None = None

    def require_alive(self) -> None:
        """Raise if the server's process has ended."""
        if self.process and self.process.status is not None:
            raise ThreewayError(f"the Prefect server at {self.ui} has stopped")


@contextmanager
def own_server(port: int | None) -> Iterator[Server]:
    """Run a Prefect server for the block: on `port`, or else the usual one or any free one."""
    port = _free_port(port)
    ui = f"http://{_HOST}:{port}"
    process = ChildProcess(
        "uvicorn",
        *("--factory", "prefect.server.api.server:create_app", "--app-dir", os.devnull),
        *("--host", _HOST, "--port", str(port), "--log-level", "error"),
        environment={
            "PREFECT_API_URL": f"{ui}/api",
            "PREFECT_SERVER_LOGGING_LEVEL": "ERROR",
            "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
            # Or else any page in the user's browser could call it.
            "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": ui,
        },
    )
    try:
        server = Server(f"{ui}/api", ui, process)
        _await_health(server)
        yield server
    finally:
        process.stop()


def _free_port(chosen: int | None) -> int:
    for port in (_USUAL_PORT, 0) if chosen is None else (chosen,):
        with suppress(OSError, OverflowError), socket.create_server((_HOST, port)) as probe:
            return int(probe.getsockname()[1])
    hint = "choose another with --port, or set PREFECT_API_URL to use a server that is running"
    raise ThreewayError(f"port {chosen} is not free", hint)


def _await_health(server: Server) -> None:
    deadline = time.monotonic() + _STARTUP_SECONDS
    while time.monotonic() < deadline:
        server.require_alive()
        with suppress(httpx.HTTPError):
            if httpx.get(f"{server.api}/health", trust_env=False).is_success:
                return
        time.sleep(0.2)
    raise ThreewayError(f"the Prefect server did not start in {_STARTUP_SECONDS} seconds")
