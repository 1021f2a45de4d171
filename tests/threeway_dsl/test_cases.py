"""Each spec under tests/cases/ has beside it what `threeway check` prints for it.

After changing a message, run these tests with UPDATE_CASES=1 and read the diff.
"""

import os

import pytest
from click.testing import CliRunner

from tests.support import ROOT
from threeway.cli import main

CASES = sorted(ROOT.glob("tests/cases/errors/*.3wd")) + sorted(
    ROOT.glob("tests/cases/warnings/*.3wd")
)


@pytest.mark.parametrize("spec", CASES, ids=lambda spec: f"{spec.parent.name}/{spec.stem}")
def test_check_prints_what_is_expected(spec, monkeypatch):
    monkeypatch.chdir(spec.parent)
    result = CliRunner().invoke(main, ["check", spec.name], catch_exceptions=False)
    expected = spec.with_suffix(".txt")
    if os.environ.get("UPDATE_CASES"):
        expected.write_text(result.stdout, encoding="utf-8")
    assert result.stdout == expected.read_text(encoding="utf-8")
    assert result.exit_code == (2 if spec.parent.name == "errors" else 0)
    assert f": {spec.parent.name.removesuffix('s')}: " in result.stdout
