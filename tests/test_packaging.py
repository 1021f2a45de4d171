"""The product as others install it: from a wheel and from a git URL, outside the checkout."""

import json
import os
import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.support import ROOT

SHIPPED = ("threeway_core", "dsl", "pipelines", "pyproject.toml", "README.md")


def run(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def requirement(how, folder):
    source = folder / "source"
    source.mkdir()
    for name in SHIPPED:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    if how == "wheel":
        run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", cwd=source)
        return next(source.glob("dist/*.whl"))
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.org")
    for words in (["init"], ["add", "."], ["commit", "-m", "All"]):
        run(*git, *words, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("how", ["wheel", "git"])
def test_an_install_runs_the_example_beside_another_pipelines_package(how, tmp_path):
    # The dependencies are borrowed from this environment, but not its link to the checkout.
    venv.create(tmp_path / "env")
    [packages] = tmp_path.glob("env/lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    pip = (tmp_path / "env/bin/python", "-m", "pip", "install", "--ignore-installed")
    run(*pip, "--no-deps", "--no-build-isolation", requirement(how, tmp_path), cwd=tmp_path)
    assert (packages / "dsl/grammar.lark").exists()

    work = Path(shutil.copytree(ROOT / "examples/credit", tmp_path / "work"))
    (work / "pipelines").mkdir()
    (work / "pipelines/__init__.py").write_text("raise SystemExit('not the product')")
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = (
        tmp_path / "env/bin/threeway",
        "run",
        "credit.3wd",
        "--ledger",
        "new.duckdb",
        "--json",
    )
    totals = json.loads(run(*command, cwd=work, env=environment))["totals"]
    assert sum(totals.values()) == 300
    assert min(totals.values()) > 30
