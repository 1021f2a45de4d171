"""A real PostgreSQL server on 127.0.0.1, and a proxy in front of it that drops connections."""

import os
import pwd
import shutil
import signal
import socket
import socketserver
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from tests.servers import free_port

PASSWORD = "made-up-Pa55word"
_NUMBERS = count(1)


def programs():
    """The folder of the server's programs, which Debian keeps off PATH; or None."""
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")]
    return next((Path(one).resolve().parent for one in found if one), None)


@dataclass(frozen=True)
class Postgres:
    port: int
    name: str = "postgres"
    user: str = "risk"

    @property
    def url(self):
        return f"postgresql://{self.user}:{PASSWORD}@127.0.0.1:{self.port}/{self.name}"

    def psql(self, script):
        """The rows, as tuples of text, by a client that shares nothing with the product's."""
        command = [programs() / "psql", "-XAtq", "-F", "\t", "-v", "ON_ERROR_STOP=1", self.url]
        done = subprocess.run(command, input=script, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return [tuple(line.split("\t")) for line in done.stdout.splitlines()]

    def new_database(self):
        name = f"test_{next(_NUMBERS)}"
        self.psql(f"CREATE DATABASE {name}")
        return replace(self, name=name)

    def new_role(self):
        user = f"role_{next(_NUMBERS)}"
        self.psql(f"CREATE ROLE {user} LOGIN PASSWORD '{PASSWORD}'")
        return replace(self, user=user)


@contextmanager
def running_postgres(*settings):
    """A new server. It refuses to run as root, and then runs as `nobody`."""
    nobody = pwd.getpwnam("nobody")
    user = {"user": nobody.pw_uid, "group": nobody.pw_gid} if os.getuid() == 0 else {}
    with tempfile.TemporaryDirectory() as home:
        Path(home, "password").write_text(PASSWORD)
        if user:
            os.chown(home, nobody.pw_uid, nobody.pw_gid)
        options = {"cwd": home, "stdout": subprocess.DEVNULL, **user}
        # SCRAM is slow by design, and the tests log in thousands of times.
        setup = "-D data -U risk --pwfile password -A md5 -E UTF8 --locale C --no-sync"
        subprocess.run([programs() / "initdb", *setup.split()], check=True, **options)
        server = Postgres(free_port())
        settings += (
            "listen_addresses=127.0.0.1",
            f"port={server.port}",
            "unix_socket_directories=",
            "password_encryption=md5",
        )
        command = [programs() / "postgres", "-D", "data", *(f"--{one}" for one in settings)]
        log = Path(home, "log")
        with log.open("w") as file, subprocess.Popen(command, stderr=file, **options) as process:
            try:
                while "ready to accept" not in log.read_text():
                    assert process.poll() is None, log.read_text()
                    time.sleep(0.05)
                yield server
            finally:
                process.send_signal(signal.SIGQUIT)


class Proxy(socketserver.ThreadingTCPServer):
    """Passes bytes on, until `cut(data, is_from_server)` says what to do in their place.

    "before" drops the connection at once. "after" first lets the server act on them.
    """

    daemon_threads = True

    def __init__(self, server):
        super().__init__(("127.0.0.1", 0), None)
        self.upstream, self.cut = server.port, None
        self.url = replace(server, port=self.server_address[1]).url
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, client, _):
        with socket.create_connection(("127.0.0.1", self.upstream)) as server:
            for end in client, server:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            answers = threading.Thread(target=self._pass, args=(server, client, True))
            answers.start()
            self._pass(client, server, False)
            answers.join()

    def _pass(self, source, target, is_from_server):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if when := self.cut and self.cut(data, is_from_server):
                    source.shutdown(socket.SHUT_RDWR)
                    if when == "after":
                        target.sendall(data)
                    break
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_WR)
