"""Runs the examples in the README, the manual and each example's README.

A page runs from top to bottom in a folder that holds a copy of examples/. Its fenced blocks:

    ```LANGUAGE file=NAME   is written to that file
    ```3wd                  is part of a spec, and must parse
    ```console              has `$ command` lines, which must exit with 0 or as `# exits N` says.
                            The lines under each must be in its output, in order; … is anything
    ```python               is run
"""

import os
import re
import shutil
import subprocess
import sys

import pytest

import threeway
from tests.support import ENVIRONMENT, ROOT
from threeway_core.evaluators import EVALUATORS
from threeway_core.expression_sql.functions import FUNCTIONS
from threeway_core.model.sources import SOURCES
from threeway_core.strategies import STRATEGIES
from threeway_core.thresholds import THRESHOLDS
from threeway_dsl.parsing.parser import parse_tree

PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/README.md")])
BLOCK = re.compile(r"^```(\S*)(?: file=(\S+))?\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def run(command, folder, status=0):
    done = subprocess.run(
        command,
        cwd=folder,
        env=os.environ | ENVIRONMENT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == status, f"{command}\n{done.stdout}"
    return done.stdout


def run_console(block, folder):
    for session in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
        command, *shown = session.splitlines()
        status = re.search(r"# exits (\d)", command)
        output = run(["bash", "-c", command], folder, int(status[1]) if status else 0)
        lines = iter(output.splitlines())
        for line in filter(str.strip, shown):
            pattern = ".*".join(map(re.escape, line.rstrip().split("…")))
            is_there = line.strip() == "…" or any(re.fullmatch(pattern, found) for found in lines)
            assert is_there, f"$ {command}\ndoes not show\n{line}\nbut\n{output}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_page_is_true(page, tmp_path):
    results = shutil.ignore_patterns("*.duckdb*", "out")
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=results)
    is_example = page.parent.parent.name == "examples"
    folder = tmp_path / page.parent.relative_to(ROOT) if is_example else tmp_path
    text = page.read_text(encoding="utf-8")
    for language, name, block in BLOCK.findall(text):
        if language == "3wd" and not name:
            parse_tree(block)
        if name:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(block, encoding="utf-8")
        elif language == "console":
            run_console(block, folder)
        elif language == "python":
            run([sys.executable, "-c", block], folder)
    for link in re.findall(r"\]\((?!\w+:)([^)#]+)", BLOCK.sub("", text)):
        assert (page.parent / link).exists(), f"{link} is not there"


def test_the_manual_has_every_command_function_and_kind():
    def text_of(pattern):
        return "".join(page.read_text(encoding="utf-8") for page in ROOT.glob(pattern))

    commands, language, manual = map(text_of, ("docs/commands.md", "docs/language.md", "docs/*.md"))
    kinds = EVALUATORS | THRESHOLDS | STRATEGIES | SOURCES
    lacking = [name for name in threeway.COMMANDS if not re.search(rf"\[`{name}[ `]", commands)]
    lacking += [name for name in FUNCTIONS if f"`{name}(" not in language]
    lacking += [name for name in kinds if not re.search(rf"`(\w+ )*{name}[(`]", manual)]
    lacking += [
        f"{name}({option})"
        for name, kind in kinds.items()
        for option in set(kind.options()) - set(kind.positional)
        if not re.search(rf"\b{option}[:`]", manual)
    ]
    assert lacking == []


@pytest.mark.parametrize("spec", sorted(ROOT.glob("examples/*/*.3wd")), ids=lambda spec: spec.name)
def test_each_example_is_sound_and_laid_out(spec):
    assert threeway.check(spec).errors == []
    run(["threeway", "fmt", "--check", spec], ROOT)
