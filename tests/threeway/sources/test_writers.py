"""With no option, a run does not read half of a line."""

import os
import subprocess
import time

from threeway.sources.connectors import file_readiness as writers


def test_a_run_waits_for_a_line_to_be_finished(project, monkeypatch):
    monkeypatch.delenv(writers.SETTLE, raising=False)
    project.define(items="id,score\na,0.9\nb,0.")
    writer = subprocess.Popen(["sh", "-c", "sleep 1.5; echo 9 >> items.csv"], cwd=project.folder)
    project.run()
    writer.wait()
    assert project.decisions() == {"a": "accept", "b": "accept"}


def test_only_a_fresh_file_with_no_last_line_end_is_waited_for(project, monkeypatch):
    monkeypatch.delenv(writers.SETTLE, raising=False)
    whole, old, fresh = map(project.write, ("a.csv", "b.csv", "c.dat"), ("id\n", "id", "id"))
    started = time.time()
    os.utime(old, (started - 60, started - 60))
    assert set(writers.settled_stamps([whole, old])) == {whole, old}
    assert time.time() - started < 4
    os.utime(fresh, (started - 4, started - 4))
    writers.settled_stamps([fresh])
    assert time.time() >= started + 1
