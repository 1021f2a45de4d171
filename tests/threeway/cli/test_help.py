"""`--help` lists every command once, under its job."""

import re
import subprocess
import sys

from click.testing import CliRunner

import threeway
from threeway.cli import JOBS, main


def test_each_command_has_one_job():
    assert sorted(name for names in JOBS.values() for name in names) == sorted(threeway.COMMANDS)


def test_the_help_has_each_jobs_commands_with_their_whole_first_sentence():
    text = CliRunner().invoke(main, ["--help"]).stdout
    sections = dict(re.findall(r"(?m)^(\w.*):\n((?: .*\n)+)", text))
    del sections["Options"]
    listed = {job: tuple(re.findall(r"(?m)^  (\w+) ", rows)) for job, rows in sections.items()}
    assert listed == JOBS
    assert "..." not in "".join(sections.values())


def test_the_help_loads_nothing_heavy():
    heavy = {"duckdb", "lark", "logging", "lsprotocol", "pydantic", "pygls"}
    code = "import sys; from threeway.cli import main; main(['--help'], standalone_mode=False)\n"
    code += f"print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("set()\n")
