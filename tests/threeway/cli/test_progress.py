"""The contract of progress: it goes through `logging`, and what is printed is a handler's doing."""

import logging
import os
import pty
import re
import subprocess
import sys
import time
from contextlib import suppress
from logging.handlers import BufferingHandler

import pytest

from threeway.cli import progress
from threeway.engine.steps import steps
from threeway.service.news import tell
from threeway.specs import load_spec

ITEMS = "id,score\na,0.9\n"
STAMP = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\dZ"


@pytest.fixture
def listen():
    """Adds a handler to a logger for one test, and gives it back."""
    added = []

    def listening(name, handler):
        logging.getLogger(name).addHandler(handler)
        added.append((name, handler))
        return handler

    yield listening
    for name, handler in added:
        logging.getLogger(name).removeHandler(handler)


def python(project, code, environment=None):
    command = [sys.executable, "-c", f"import threading, threeway\n{code}"]
    return subprocess.run(
        command, cwd=project.folder, env=environment, capture_output=True, text=True, check=True
    )


def test_the_api_is_silent(project):
    done = python(project.define(items=ITEMS), "threeway.run('d.3wd')")
    assert (done.stdout, done.stderr) == ("", "")
    assert project.decisions() == {"a": "accept"}


def test_a_program_hears_each_step_through_the_logger(project, caplog):
    with caplog.at_level(logging.INFO, "threeway"):
        project.define(items=ITEMS).run()
    heard = [record.message for record in caplog.records if record.name == "threeway.progress"]
    assert heard == [step.name for step in steps(load_spec(project.spec).policy)]


def test_the_command_shows_a_slow_step_and_leaves_the_logger_as_it_was(
    project, listen, monkeypatch
):
    class Slow(logging.Handler):
        def emit(self, record):
            time.sleep(0.3)

    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    listen("threeway.progress", Slow())
    logger = logging.getLogger("threeway.progress")
    before = logger.level, logger.propagate, list(logger.handlers)
    lines = project.define(items=ITEMS).cli("run").stderr.splitlines()
    shown = {re.fullmatch(r"\[\d+ s\] (.+) …", line)[1] for line in lines}
    assert shown and shown <= {step.name for step in steps(load_spec(project.spec).policy)}
    assert (logger.level, logger.propagate, logger.handlers) == before


def test_a_short_run_shows_nothing(capsys):
    with progress.progress():
        logging.getLogger("threeway.progress").info("decide")
    assert capsys.readouterr() == ("", "")


def test_the_service_logs_to_its_logger_and_to_standard_error(listen, capsys):
    ours, above = (listen(name, BufferingHandler(10)) for name in ("threeway.serve", "threeway"))
    tell("100% done")
    assert re.fullmatch(f"{STAMP} 100% done\n", capsys.readouterr().err)
    assert ([record.getMessage() for record in ours.buffer], above.buffer) == (["100% done"], [])


def test_serve_from_python_writes_each_line_once(project, prefect_server):
    project.define("stage s { accept when score > 0 }\nschedule on new data\n", ITEMS)
    code = "stop = threading.Event(); stop.set(); threeway.serve('d.3wd', stop=stop)"
    log = python(project, code, prefect_server.environment).stderr
    assert len(re.findall("d: runs on new data", log)) == 1
    assert re.search(f"^{STAMP} stopped$", log, re.MULTILINE)


def test_a_failure_is_printed_but_not_sent_even_if_prefect_collects_our_log(
    project, prefect_server
):
    project.define(items="id,score\na,Margay-7731\n")
    code = "import logging; logging.getLogger('threeway').setLevel('INFO')\n"
    code += "threeway.compile_flow('d.3wd')(return_state=True)"
    collecting = {"PREFECT_LOGGING_EXTRA_LOGGERS": "threeway"}
    assert "Margay-7731" in python(project, code, prefect_server.environment | collecting).stderr
    first_step = steps(load_spec(project.spec).policy)[0].name
    assert first_step in [
        log["message"] for log in prefect_server.find("logs", sort="TIMESTAMP_DESC")
    ]
    assert b"Margay-7731" not in prefect_server.stored_bytes()


def on_terminal(project, *words):
    """All that a command writes to a terminal, with each step made slow and no quiet start."""
    code = (
        "import logging, time; from threeway.cli import main, progress\n"
        "progress._QUIET_SECONDS = 0\n"
        "logging.getLogger('threeway.progress').addFilter(lambda _: time.sleep(0.25) or True)\n"
        "main()"
    )
    ours, theirs = pty.openpty()
    command, written = [sys.executable, "-c", code, *words], b""
    with subprocess.Popen(command, cwd=project.folder, stdout=theirs, stderr=theirs):
        os.close(theirs)
        with suppress(OSError):  # which is how a terminal ends
            while piece := os.read(ours, 4096):
                written += piece
    os.close(ours)
    return written.decode()


def test_any_long_command_shows_progress_on_a_terminal_and_clears_it_first(project):
    project.define(items=ITEMS).run()
    drawn, _, printed = on_terminal(project, "verify", "d.3wd").rpartition("\r\x1b[K")
    assert re.search(r"\r\[\d+ s\] verify …", drawn)
    assert re.search(r"\r\[\d+ s\] verify table 1 of \d+ …", drawn)
    piped = project.cli("verify")
    assert (printed.replace("\r\n", "\n"), "") == (piped.stdout, piped.stderr)
