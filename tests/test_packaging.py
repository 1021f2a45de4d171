"""The product as others install it: from a wheel, a git URL or a clone, outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.support import ROOT
from tests.threeway.language_server.editor import Editor
from tests.waiting import eventually

SHIPPED = (
    "threeway_core",
    "dsl",
    "pipelines",
    "docs",
    "examples",
    ".gitignore",
    "pyproject.toml",
    "README.md",
)
RESULTS = shutil.ignore_patterns("*.duckdb*", "out")


def run(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def requirement(how, folder):
    source = folder / "source"
    source.mkdir()
    for name in SHIPPED:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    for result in ("credit.ledger.duckdb", "out/decisions.csv"):  # as a run in a checkout leaves
        (source / "examples/credit" / result).parent.mkdir(exist_ok=True)
        (source / "examples/credit" / result).write_text("not to be shipped")
    if how == "wheel":
        run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", cwd=source)
        return next(source.glob("dist/*.whl"))
    if how == "editable":
        return f"--editable={source}"
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.org")
    for words in (["init"], ["add", "."], ["commit", "-m", "All"]):
        run(*git, *words, cwd=source)
    return f"git+{source.as_uri()}"


def install(how, folder):
    """Its folder of programs. It borrows the dependencies, but not the link to this checkout."""
    venv.create(folder / "env")
    [packages] = folder.glob("env/lib/*/site-packages")
    borrowed = [path for path in sys.path if path.endswith("site-packages")]
    (packages / "0-borrowed.pth").write_text("\n".join(borrowed))  # read before the install's own
    pip = (folder / "env/bin/python", "-m", "pip", "install", "--ignore-installed")
    wanted = requirement(how, folder)
    run(*pip, "--no-deps", "--no-build-isolation", wanted, cwd=folder, env=without_this_checkout())
    return folder / "env/bin"


def without_this_checkout(environment=os.environ):
    return {name: value for name, value in environment.items() if name != "PYTHONPATH"}


def team_folder(folder):
    """The credit example, beside packages of a team's own."""
    work = Path(shutil.copytree(ROOT / "examples/credit", folder / "work", ignore=RESULTS))
    for name in ("pipelines", "dsl"):
        (work / name).mkdir()
        (work / name / "__init__.py").write_text("OWNER = 'the team'")
    return work


@pytest.mark.parametrize("how", ["wheel", "git", "editable"])
def test_an_install_runs_the_example_and_takes_no_other_name(how, tmp_path):
    programs, work = install(how, tmp_path), team_folder(tmp_path)
    options = {"env": without_this_checkout()}
    command = (programs / "threeway", "run", "credit.3wd", "--json")
    totals = json.loads(run(*command, cwd=work, **options))["totals"]
    assert sum(totals.values()) == 300
    assert min(totals.values()) > 30

    run(programs / "threeway", "example", "credit", cwd=tmp_path, **options)
    assert not list(tmp_path.glob("env/**/*.ledger.duckdb"))
    assert (tmp_path / "credit/prepare_data.py").exists()
    assert json.loads(run(*command, cwd=tmp_path / "credit", **options))["totals"] == totals

    with Editor(work, program=programs / "threeway", **options) as editor:
        assert "Square root" in editor.hover("let a = sq‸rt(9)")

    names = ("pipelines", "dsl", "tests", "threeway")
    code = f"import importlib.util as u; print([bool(u.find_spec(name)) for name in {names}])"
    found = run(programs / "python", "-c", code, cwd=work / "day2", **options)
    assert found.strip() == "[False, False, False, True]"


API = """
import dsl, pipelines, threeway, pathlib
assert dsl.OWNER == pipelines.OWNER == "the team"
assert pathlib.Path(threeway.__file__).with_name("py.typed").exists()
assert threeway.parse(open("credit.3wd").read()).policy.name == "credit"
print(threeway.decisions("credit.3wd").num_rows)
"""


def test_the_wheel_serves_beside_a_teams_own_packages(tmp_path, prefect_server):
    programs, work = install("wheel", tmp_path), team_folder(tmp_path)
    spec, log = work / "credit.3wd", tmp_path / "serve.log"
    spec.write_text(f"{spec.read_text()}\nschedule on new data\n")
    options = {"cwd": work, "env": without_this_checkout(prefect_server.environment)}
    command = [programs / "threeway", "serve", "--settle", "0", spec.name]
    with log.open("w") as file, subprocess.Popen(command, stderr=file, **options) as service:
        try:
            eventually(lambda: "credit: run 1 " in log.read_text(), context=log.read_text)
        finally:
            service.terminate()
    assert run(programs / "python", "-c", API, **options).strip() == "300"
