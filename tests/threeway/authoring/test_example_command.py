from pathlib import Path

import pytest
from click.testing import CliRunner

import threeway
from tests.support import ROOT
from threeway.cli import main

NAMES = sorted(path.parent.name for path in ROOT.glob("examples/*/*.md"))


def names_here():
    return [path.name for path in Path().iterdir()]


def command(*words):
    return CliRunner().invoke(main, ["example", *words], catch_exceptions=False)


def test_it_lists_each_example():
    assert [line.split()[0] for line in command().stdout.splitlines()[1:-1]] == NAMES


@pytest.mark.parametrize("name", NAMES)
def test_a_copy_runs_by_the_command_that_is_shown(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spec = command(name).stdout.split()[-1]
    assert names_here() == [name]
    assert threeway.run(spec).new_items > 0
    assert command(name).exit_code == 0
    assert threeway.status(spec).run == 1


def test_it_overwrites_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("credit").mkdir()
    Path("credit/credit.3wd").write_text("mine")
    Path("fraud").symlink_to("nowhere")
    for words in (
        ["credit"],
        ["fraud"],
        ["credit", "--to", "."],
        ["credit", "--to", "credit/credit.3wd"],
    ):
        result = command(*words)
        assert (result.exit_code, "is already there" in result.stderr) == (2, True)
    assert "did you mean `credit`" in command("credti").stderr
    assert [path.read_text() for path in Path("credit").iterdir()] == ["mine"]


def test_an_empty_folder_is_filled(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    threeway.example("credit", to=".")
    assert {"credit.3wd", "day2"} <= set(names_here())
    assert not [name for name in names_here() if name.startswith(".")]
