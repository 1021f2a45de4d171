import gc
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest
from hypothesis import HealthCheck, settings

from tests.buckets import bucket, isolate_clients, object_servers  # noqa: F401
from tests.postgres import programs, running_postgres
from tests.servers import require
from tests.support import Project

_PREFECT_HOME = tempfile.TemporaryDirectory()
os.environ.pop("PREFECT_API_URL", None)
os.environ |= {
    "PREFECT_HOME": _PREFECT_HOME.name,
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "DO_NOT_TRACK": "1",
    "THREEWAY_SETTLE": "0",  # or each file without a last line end would be waited for
    "OMP_NUM_THREADS": "1",  # idle threads spin, and take the core of the other pytest worker
}
gc.set_threshold(50_000)
isolate_clients()

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="session")
def postgres():
    """One real server on loopback, in which each test makes a database of its own."""
    require(programs(), "PostgreSQL")
    with running_postgres("fsync=off") as server:
        yield server


@dataclass
class PrefectServer:
    url: str
    home: Path

    @property
    def environment(self):
        return os.environ | {"PREFECT_API_URL": self.url}

    def find(self, things, **filters):
        return httpx.post(f"{self.url}/{things}/filter", json=filters).raise_for_status().json()

    def stored_bytes(self):
        return b"".join(path.read_bytes() for path in self.home.iterdir() if path.is_file())


@pytest.fixture(scope="session")
def prefect_server(tmp_path_factory):
    """One real server on loopback, for all the tests that need one."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    server = PrefectServer(f"http://127.0.0.1:{port}/api", tmp_path_factory.mktemp("prefect"))
    command = [sys.executable, "-m", "prefect", "server", "start", "--no-ui"]
    with (server.home / "server.log").open("w") as log:
        process = subprocess.Popen(
            [*command, "--host", "127.0.0.1", "--port", str(port)],
            env=server.environment | {"PREFECT_HOME": str(server.home)},
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        _wait_for_health(server, process)
        yield server
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _wait_for_health(server, process):
    deadline = time.monotonic() + 180
    while process.poll() is None and time.monotonic() < deadline:
        try:
            httpx.get(f"{server.url}/health").raise_for_status()
        except httpx.HTTPError:
            time.sleep(0.3)
        else:
            return
    pytest.fail(f"Prefect did not start:\n{(server.home / 'server.log').read_text()}")


# Whole folders and files that need no server, browser or child process, less their random tests.
QUICK = (
    "test_source.py",
    "threeway_dsl/",
    "threeway_core/model/",
    "threeway_core/sql/",
    "threeway_core/expression_sql/test_expressions.py",
    "threeway/test_atomic.py",
    "threeway/commands/",
    "threeway/engine/test_lifecycle.py",
    "threeway/engine/test_snapshots.py",
    "threeway/ledger/test_interface.py",
    "threeway/outputs/test_outputs.py",
    "threeway/sources/test_connectors.py",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        name = item.nodeid.removeprefix("tests/")
        is_long = hasattr(item.obj, "hypothesis") or "test_limits" in name
        if name.startswith(QUICK) and not is_long:
            item.add_marker(pytest.mark.quick)
