"""Runs under a real Prefect server."""

import json
import os
import socket
import subprocess
import sys

from filelock import FileLock

from tests.support import HEAD, SCREEN, Project, day
from tests.waiting import eventually

SECRET = "Quetzal-7731"
SPEC = f"""
evidence e = file("e.csv") key id
history past = file("past.csv") good when outcome = "good"
stage policy {{ reject when score < 0.05 because name }}
{SCREEN}
stage alike {{
 evaluate rough(past, on: [e.kind], min_support: 1)
 accept >= 0.8
}}
output file("out.csv") with [name]
"""
STEPS = ["open ledger", "read rows", "read e", "fit alike", "store inputs", "decide"]
STEPS += ["check", "seal and commit", "write outputs"]


def define(project, decision="d"):
    items = f"id,name,score\n{SECRET}a,{SECRET},0.01\nb,Bo,0.9\nc,Cy,0.5\nd,Di,0.5\n"
    project.write("e.csv", f"id,kind\nc,{SECRET}\n")
    project.write("past.csv", f"kind,outcome\n{SECRET},good\nother,bad\n")
    return project.define(SPEC, items, HEAD.replace("decision d", f"decision {decision}"))


def finish(process):
    output, errors = process.communicate(timeout=200)
    return process.returncode, output, errors


def tasks_of(server, flow, count):
    def found():
        tasks = server.find(
            "task_runs", flows={"name": {"any_": [flow]}}, sort="EXPECTED_START_TIME_ASC"
        )
        ended = [task for task in tasks if task["state_type"] in ("COMPLETED", "FAILED")]
        return len(ended) == count and ended

    return eventually(found)


def test_same_ledger_with_a_task_for_each_step(project, tmp_path, prefect_server):
    direct = define(Project(tmp_path / "direct"), "same")
    direct.run(prefect=False)
    run = define(project, "same").start(
        "run", "--as-of", day(1), "--json", env=prefect_server.environment
    )
    status, output, _ = finish(run)
    assert status == 0

    direct.ledger, project.ledger = (p.folder / "same.ledger.duckdb" for p in (direct, project))
    assert project.contents() == direct.contents()
    assert project.decisions()["c"] == "accept"
    names = [
        task["name"].rpartition("-")[0] for task in tasks_of(prefect_server, "same", len(STEPS))
    ]
    assert names == STEPS
    [artifact] = prefect_server.find("artifacts", artifacts={"key": {"any_": ["same-summary"]}})
    assert "| all items | 2 | 1 | 1 |" in artifact["data"]
    assert json.loads(output)["seal"] in artifact["data"]
    assert SECRET.encode() not in prefect_server.stored_bytes()


def test_a_stopped_run_fails_its_flow_and_a_warning_is_an_event(project, prefect_server):
    lines = "expect backlog = 0 else warn\nexpect max(cost) < 5 else warn\nexpect min(cost) < 5\n"
    head = HEAD.replace("decision d", "decision stopped")
    project.define(SCREEN + lines, "id,score,cost\na,0.5,731.25\n", head)
    environment = prefect_server.environment
    assert finish(project.start("run", "--dry-run", env=environment))[0] == 1
    status, _, errors = finish(project.start("run", env=environment))
    assert status == 1 and "min(cost) is 731.25" in errors and "Traceback" not in errors
    [flow_run] = prefect_server.find("flow_runs", flows={"name": {"any_": ["stopped"]}})
    assert flow_run["state_type"] == "FAILED"
    assert "stopped by expect min(cost) < 5" in flow_run["state"]["message"]

    def warnings():
        wanted = {"event": {"name": ["threeway.expectation.warned"]}, "order": "ASC"}
        events = prefect_server.find("events", filter=wanted)["events"]
        return len(events) == 2 and [event["payload"]["figures"] for event in events]

    assert eventually(warnings) == [{"backlog": 1}, {}]
    assert b"731.25" not in prefect_server.stored_bytes()


def test_a_challenger_that_fails_is_an_event_without_its_cell(project, prefect_server):
    head = HEAD.replace("decision d", "decision challenged")
    learned = 'history past = file("past.csv") good when ok\n'
    learned += SCREEN.replace("score", "rough(past, on: [kind], min_support: 1)")
    project.write("next.3wd", head + learned)
    project.write("past.csv", f"kind,ok\nx,{SECRET}\n")
    project.define(SCREEN + 'challenger "next.3wd"', "id,score\na,0.5\n", head)
    status, output, _ = finish(project.start("run", env=prefect_server.environment))
    assert status == 0 and SECRET in output
    wanted = {"event": {"name": ["threeway.challenger.failed"]}}
    [event] = eventually(lambda: prefect_server.find("events", filter=wanted)["events"])
    assert event["payload"] == {"run": 1, "path": "next.3wd", "problem": "could not be fitted"}
    assert SECRET.encode() not in prefect_server.stored_bytes()


def test_a_failure_tells_the_user_the_cell_and_the_server_only_the_step(project, prefect_server):
    define(project, "failing").write("items.csv", f"id,name,score\na,Al,{SECRET}\n")
    status, _, errors = finish(project.start("run", env=prefect_server.environment))
    assert status == 2
    assert f"line 2, column `score`: '{SECRET}'" in errors
    assert "Traceback" not in errors
    failed = tasks_of(prefect_server, "failing", 5)[-1]
    assert (failed["state_type"], failed["run_count"]) == ("FAILED", 1)
    stored = prefect_server.stored_bytes()
    assert b"`store inputs` failed: DataError" in stored
    assert SECRET.encode() not in stored


def test_compile_flow_retries_a_busy_ledger(project, prefect_server):
    define(project, "busy")
    script = f"""if True:
        import threeway
        flow = threeway.compile_flow("d.3wd", resources=threeway.Resources(wait=1))
        print(flow.name, flow(as_of="{day(3)}").as_of)"""
    with FileLock(project.folder / "busy.ledger.duckdb.lock"):
        process = subprocess.Popen(
            [sys.executable, "-c", script],
            cwd=project.folder,
            env=prefect_server.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        assert any("is busy" in line for line in process.stderr)
    assert finish(process)[:2] == (0, "busy 2026-03-03 00:00:00\n")
    assert tasks_of(prefect_server, "busy", 9)[0]["run_count"] > 1


def test_prefect_with_no_server_configured(project):
    status, output, _ = finish(define(project).start("run", "--prefect", "--json"))
    assert (status, json.loads(output)["totals"]) == (0, {"accept": 2, "reject": 1, "defer": 1})
    assert "prefect.db" in os.listdir(os.environ["PREFECT_HOME"])  # noqa: PTH208


def test_a_server_that_is_down_is_not_a_traceback(project):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/api"
        status, _, errors = finish(
            define(project).start("run", env=os.environ | {"PREFECT_API_URL": url})
        )
    assert (status, project.contents()) == (2, None)
    assert "--no-prefect" in errors
    assert "Traceback" not in errors
