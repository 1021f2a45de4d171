"""Runs on a Dask cluster on loopback, beside the same runs in one process."""

import os
import signal
import time
from pathlib import Path

import duckdb
import psutil
import pytest
from distributed import Client, LocalCluster, WorkerPlugin

import threeway
from tests.buckets import only_s3
from tests.support import HEAD, Project, day
from threeway.engine.cluster import ON_LOOPBACK, DaskWorkers

SPEC = """
evidence bureau = file("bureau.csv") key id
history past = file("past.csv") good when ok
stage screen {
    evaluate rough(past, on: [kind], min_support: 1)
    accept >= 0.8
    reject <= 0.2 because concat("KIND_", kind)
}
stage rating { accept when bureau.rating > 5 }
resolve { after 2 days: reject }
terms { code = concat(kind, "/", coalesce(bureau.rating, 0)) }
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        **ON_LOOPBACK,
        local_directory=tmp_path_factory.mktemp("dask"),
    ) as cluster:
        yield cluster


def prepared(folder):
    project = Project(folder)
    project.write("past.csv", "kind,ok\n0,1\n1,1\n1,0\n2,0\n")
    return project.define(SPEC, "id,kind\n" + "".join(f"k{n},{n % 4}\n" for n in range(3000)), HEAD)


def three_days(folder, **options):
    project = prepared(folder)
    project.run(1, **options)
    project.write("bureau.csv", "id,rating\n" + "".join(f"k{n},{n % 9}\n" for n in range(2000)))
    assert [project.run(on, **options).events > 0 for on in (2, 2, 3)] == [True, False, True]
    project.assert_sound()
    return project.contents()


def test_what_a_killed_run_left_in_the_shared_folder_is_cleared(tmp_path, cluster):
    shared, seen = tmp_path / "shared", set()
    shared.mkdir()
    options = {"cluster": cluster.scheduler_address, "shared": shared}
    ours, theirs = prepared(tmp_path / "ours"), prepared(tmp_path / "theirs")
    ours.run(1, on_step=lambda _: seen.update(shared.iterdir()), **options)
    [left] = seen
    left.mkdir()
    theirs.run(1, **options)
    assert left.exists()
    ours.run(2, **options)
    assert list(shared.iterdir()) == []


def test_a_small_run_on_a_cluster_writes_the_very_ledger_that_one_process_does(tmp_path, cluster):
    shared = tmp_path / "shared"
    shared.mkdir()
    options = {"cluster": cluster.scheduler_address, "shared": shared}
    assert three_days(tmp_path / "many", **options) == three_days(tmp_path / "one")
    assert list(shared.iterdir()) == []


def large_run(folder, more="", **options):
    """Enough rows for segments, in two files, with evidence that is partly in the catalog."""
    project = prepared(folder).define(SPEC, head=HEAD.replace("items.csv", "in/*.parquet"))
    project.write("bureau.csv", "id,rating\n" + "".join(f"k{n},{n % 9}\n" for n in range(2000)))
    (folder / "in").mkdir()
    for name, rows in {"1": "range(70_000)", "2": "range(69_990, 90_000)"}.items():
        query = f"SELECT 'k' || n AS id, n % 4 AS kind FROM {rows} t(n) {more}"
        duckdb.execute(f"COPY ({query}) TO '{folder}/in/{name}.parquet'")
    project.run(1, **options)
    project.assert_sound()
    return project


@pytest.mark.parametrize("sees_ledger", [True, False])
def test_workers_write_the_segments_of_a_large_run(tmp_path, cluster, monkeypatch, sees_ledger):
    if not sees_ledger:  # as workers on other machines, with only `--shared`
        monkeypatch.setattr(DaskWorkers, "can_read", lambda *_: False)
    many = large_run(tmp_path / "many", cluster=cluster.scheduler_address)
    log = "FROM decision_log ORDER BY event"
    assert many.query(log) == large_run(tmp_path / "one").query(log)
    assert threeway.relink(many.spec).segments == (8 if sees_ledger else 2)


@only_s3
def test_workers_read_the_copies_of_a_buckets_objects(tmp_path, cluster, bucket):
    one, many = large_run(tmp_path / "one"), Project(tmp_path / "many")
    for name in ("past.csv", "bureau.csv", "in/1.parquet", "in/2.parquet"):
        bucket.put(name, (one.folder / name).read_bytes())
    many.write("d.3wd", one.spec.read_text().replace('file("', f'file("{bucket.url}/'))
    many.run(1, cluster=cluster.scheduler_address)
    log = "FROM decision_log ORDER BY event"
    assert many.query(log) == one.query(log)
    assert threeway.relink(many.spec).segments == 8


def test_keys_are_checked_across_the_workers_parts(tmp_path, cluster):
    with pytest.raises(threeway.DataError, match="the key `k0` has different values"):
        large_run(tmp_path, "UNION ALL SELECT 'k0', 3", cluster=cluster.scheduler_address)
    assert not list(tmp_path.glob("*.segments"))


def test_a_killed_worker_loses_nothing(tmp_path, cluster):
    victim = tmp_path / "victim"

    class DieOnce(WorkerPlugin):
        def transition(self, key, start, finish, **_):
            # The share is written by now, but the scheduler will never hear of it.
            if finish == "memory" and not victim.exists():
                Path(victim).write_text(str(os.getpid()))
                os.kill(os.getpid(), signal.SIGKILL)

    with Client(cluster, set_as_default=False) as client:
        client.register_plugin(DieOnce())
    survived = large_run(tmp_path / "many", cluster=cluster.scheduler_address)
    assert not psutil.pid_exists(int(victim.read_text()))
    assert survived.decisions() == large_run(tmp_path / "one").decisions()


def test_a_local_cluster_listens_only_on_loopback_and_its_shares_are_tasks(
    tmp_path, prefect_server
):
    project = prepared(tmp_path / "many")
    process = project.start(
        "run", "--cluster", "local", "--as-of", day(1), env=prefect_server.environment
    )
    listening, family = set(), set()
    while process.poll() is None:
        try:
            family |= {psutil.Process(process.pid), *psutil.Process(process.pid).children(True)}
            sockets = [
                socket for one in family if one.is_running() for socket in one.net_connections()
            ]
            listening |= {socket.laddr.ip for socket in sockets if socket.status == "LISTEN"}
            time.sleep(0.1)
        except psutil.Error:
            continue
    assert process.returncode == 0, process.stderr.read()
    assert listening == {"127.0.0.1"}
    alone = prepared(tmp_path / "one")
    alone.run(1)
    assert project.contents() == alone.contents()
    for _ in range(100):  # the server records tasks a moment after they end
        if prefect_server.find("task_runs", task_runs={"name": {"like_": "write part"}}):
            return
        time.sleep(0.2)
    pytest.fail("no share was recorded as a task")


def test_a_cluster_with_no_workers_changes_nothing(tmp_path):
    project = prepared(tmp_path)
    with LocalCluster(n_workers=0, **ON_LOOPBACK) as empty:
        result = project.cli("run", "--cluster", empty.scheduler_address, "--wait", 1)
    assert (result.exit_code, project.contents()) == (2, None)
    assert "cannot be used" in result.stderr
