"""The service as a process of its own, against a real Prefect server."""

import csv
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from filelock import FileLock

from tests.support import HEAD, SCREEN, THREEWAY, Project
from tests.waiting import eventually
from threeway import ThreewayError, serve

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="looks at processes in /proc")

SECRET = "Ocelot-5520"
WATCHED = f"""
evidence e = file("e/*.csv") key id
{SCREEN}
stage second {{ accept when e.rating > 600 }}
resolve {{ after 2 seconds when score < 0.4: reject because "EXPIRED" }}
output changes file("out/{{run}}.csv")
schedule on new data
"""


class Service:
    def __init__(self, folder, *arguments, environment=None):
        self._log = folder / f"serve-{time.monotonic_ns()}.log"
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [THREEWAY, "serve", "--settle", "0.5", *map(str, arguments)],
                cwd=folder,
                env=environment,
                stdout=log,
                stderr=log,
            )

    @property
    def log(self):
        return self._log.read_text()

    def until(self, look):
        def found():
            assert self.process.poll() is None, self.log
            return look()

        return eventually(found, context=lambda: self.log)

    def says(self, pattern):
        return self.until(lambda: re.search(pattern, self.log))

    def children(self):
        lists = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        return [int(pid) for path in lists for pid in path.read_text().split()]

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(60)


@pytest.fixture
def start(tmp_path):
    services = []

    def started(*arguments, **options):
        services.append(Service(tmp_path, *arguments, **options))
        return services[-1]

    yield started
    for service in services:
        service.stop()


@pytest.fixture
def dead_proxy():
    """An environment whose proxy is a port that we hold, and on which nothing listens."""
    others = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{port.getsockname()[1]}"
        yield others | dict.fromkeys(("HTTP_PROXY", "https_proxy", "ALL_PROXY"), address)


def is_alive(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


def named(folder, decision, body, items="id,score\na,0.9\n"):
    project = Project(folder).define(
        body, items, HEAD.replace("decision d", f"decision {decision}")
    )
    project.ledger = project.folder / f"{decision}.ledger.duckdb"
    return project


def delivered(project):
    files = sorted(project.folder.glob("out/*.csv"), key=lambda path: int(path.stem))
    rows = [row for path in files for row in csv.DictReader(path.read_text().splitlines())]
    return [(row["id"], row["decision"]) for row in rows]


def flow_runs(server, flow):
    runs = server.find(
        "flow_runs", flows={"name": {"any_": [flow]}}, sort="EXPECTED_START_TIME_ASC"
    )
    return [run for run in runs if run["state_type"] != "SCHEDULED"]


def test_a_stopped_run_waits_for_new_data_though_a_deadline_is_due(tmp_path, prefect_server, start):
    lines = "expect min(score) > 0\nexpect backlog > 0 else warn"
    project = named(tmp_path, "stops", WATCHED + lines, "id,score\nc,0.3\n")
    (tmp_path / "e").mkdir()
    project.run(1, prefect=False)
    project.write("items.csv", "id,score\nd,-1\n")
    service = start(project.spec, environment=prefect_server.environment)
    service.says("the run was stopped; correct")
    time.sleep(3)
    assert service.log.count("running") == 1
    project.write("items.csv", "id,score\nd,1\n")
    service.says("run 2 wrote 2 events")
    service.says("warning: expect backlog > 0 .*: backlog is 0")
    states = [run["state_type"] for run in flow_runs(prefect_server, "stops")]
    assert (states[0], len(states)) == ("FAILED", 2)


def test_a_day_in_service(tmp_path, prefect_server, start):
    """One story, so that the wait for the cron line's minute is not spent idle."""
    server, items = prefect_server, "id,score\na,0.9\nb,0.5\nc,0.3\nd,0.5\n"
    project = named(tmp_path / "a", "watched", WATCHED, items)
    timed = named(tmp_path / "b", "timed", f'{SCREEN}schedule "* * * * *" timezone "Asia/Tokyo"')
    Project(tmp_path).write("pipelines/__init__.py", "raise SystemExit('the wrong pipelines')")
    service = start(project.spec, environment=server.environment)
    other = start(timed.spec, environment=server.environment)

    # It runs at the start, and again for the deadline alone.
    service.says("watched: run 2 ")
    assert "running (deadline)" in service.log
    assert delivered(project)[4:] == [("c", "reject")]

    # Half of this evidence would leave b deferred, and the writer pauses for longer than --settle.
    with project.write("e/1.csv", "").open("w") as file:
        print("id,rating\nx,1", file=file, flush=True)
        service.says("waiting until .*1.csv is no longer being written")
        time.sleep(2)
        file.write("b,700\n")
    service.says("watched: run 3 ")
    assert delivered(project)[5:] == [("b", "accept")]

    # A broken file fails its run, and so does a broken spec.
    project.write("e/2.csv", f"id,rating\nd,{SECRET}\n")
    service.says(f"(?s)2.csv, line 2, column `rating`: '{SECRET}'.*the run failed")
    good_spec = project.spec.read_text()
    project.write("d.3wd", good_spec + "stage {")
    service.says(r"(?s)d\.3wd:\d+.*the run failed")
    states = [run["state_type"] for run in flow_runs(server, "watched")]
    assert states == ["COMPLETED"] * 3 + ["FAILED"] * 2
    assert "Traceback" not in service.log

    # A run that is stuck can be cancelled in the UI.
    with FileLock(f"{project.ledger}.lock"):
        project.write("d.3wd", good_spec)
        stuck = service.until(
            lambda: [r for r in flow_runs(server, "watched") if r["state_type"] == "RUNNING"]
        )
        cancel = {"state": {"type": "CANCELLING"}}
        httpx.post(f"{server.url}/flow_runs/{stuck[0]['id']}/set_state", json=cancel)
        service.says("the run was cancelled")

    # Killed as a run starts, it leaves no process, and the next service finishes the work.
    project.write("e/2.csv", "id,rating\nd,550\n")
    project.write("d.3wd", good_spec.replace("> 600", "> 500"))
    [run] = service.until(service.children)
    service.stop(signal.SIGKILL)
    eventually(lambda: not is_alive(run))
    project.write("items.csv", items + "e,0.1\n")
    service = start(project.spec, environment=server.environment)
    service.says(r"in all 3 accept, 2 reject, 0 defer")
    assert service.stop(signal.SIGINT) == 0
    assert sorted(delivered(project)[6:]) == [("d", "accept"), ("e", "reject")]
    states = [run["state_type"] for run in flow_runs(server, "watched")]
    assert states[5:7] == ["CANCELLED", "CRASHED"]
    project.assert_sound()

    other.says(r"(?s)timed: running \(scheduled\).*timed: run 1 ")
    assert other.stop() == 0
    assert timed.decisions() == {"a": "accept"}
    assert flow_runs(server, "timed")[0]["auto_scheduled"]
    [deployment] = server.find("deployments", flows={"name": {"any_": ["timed"]}})
    assert deployment["schedules"][0]["schedule"]["timezone"] == "Asia/Tokyo"
    assert deployment["paused"]
    assert SECRET.encode() not in server.stored_bytes()


def test_starts_its_own_server_and_leaves_no_process(tmp_path, start):
    first = named(tmp_path / "a", "first", f"{SCREEN}schedule every 1 hour")
    second = named(tmp_path / "b", "second", f'{SCREEN}schedule "0 0 1 1 *"')
    environment = os.environ | {"PREFECT_HOME": str(tmp_path / "prefect")}
    service = start(first.spec, second.spec, "--port", "0", environment=environment)
    ui = service.says(r"UI is at (http://127\.0\.0\.1:\d+)")[1]
    assert "<html" in httpx.get(ui, follow_redirects=True).text.lower()
    service.says(r"(?s)first: running \(overdue\).*first: run 1 ")

    again = start(first.spec, "--port", "0", environment=environment)
    assert again.process.wait(60) == 2
    assert "already being served" in again.log

    second.define(f"{SCREEN}schedule every 2 seconds", head=HEAD.replace(" d\n", " second\n"))
    service.says(r"(?s)second: running \(scheduled\)")
    children = service.until(lambda: len(found := service.children()) == 2 and found)
    assert service.stop() == 0
    assert not any(map(is_alive, children))
    assert "Traceback" not in service.log
    assert first.query("SELECT count(*) FROM runs") == [(1,)]


def test_behind_a_proxy_and_beside_a_broken_spec(tmp_path, start, dead_proxy):
    good = named(tmp_path / "a", "good", f'{SCREEN}schedule on new data\nschedule "0 2 LW * *"')
    late = named(tmp_path / "b", "late", f'{SCREEN}schedule "0 2 31 2 *"')
    environment = dead_proxy | {"PREFECT_HOME": str(tmp_path / "prefect")}
    service = start(good.spec, late.spec, "--port", "0", environment=environment)
    service.says(r"(?s)is not served until it is mended.*not a cron line.*good: run 1 ")
    late.spec.write_text(late.spec.read_text().replace('"0 2 31 2 *"', "on new data"))
    service.says("late: run 1 ")
    assert service.stop() == 0
    assert good.decisions() == late.decisions() == {"a": "accept"}
    assert "Traceback" not in service.log


def test_a_temporary_server_behind_a_proxy(project, dead_proxy):
    environment = dead_proxy | {"PREFECT_HOME": str(project.folder / "prefect")}
    run = project.define(items="id,score\na,0.9\n").start("run", "--prefect", env=environment)
    _, errors = run.communicate(timeout=200)
    assert run.returncode == 0, errors
    assert project.decisions() == {"a": "accept"}


@pytest.mark.parametrize(
    ("body", "options", "message"),
    [
        (SCREEN, {}, "has no schedule"),
        (SCREEN + 'schedule "0 0 2 * * *"', {}, "five fields"),
        (SCREEN + 'schedule on new data\noutput file("items.csv")', {}, "would overwrite"),
        (SCREEN + "schedule on new data", {"sources": {"row": "x.csv"}}, "no source called"),
        (SCREEN + "schedule on new data", {"settle": -1}, "--settle"),
    ],
)
def test_refuses_to_start(project, body, options, message):
    with pytest.raises(ThreewayError, match=message):
        serve(project.define(body).spec, port=0, **options)
