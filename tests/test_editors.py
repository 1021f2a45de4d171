"""The VS Code extension keeps in step with the language. Its own `npm test` tokenises specs."""

import json
import re

from tests.support import ROOT
from threeway.version import VERSION
from threeway_dsl.diagnostics import Span, SpecFile
from threeway_dsl.editing.cursor import cursor_at, keywords

EXTENSION = ROOT / "editors" / "vscode"
MANIFEST = json.loads((EXTENSION / "package.json").read_text("utf-8"))
[GRAMMAR] = MANIFEST["contributes"]["grammars"]
RULES = json.loads((EXTENSION / GRAMMAR["path"]).read_text("utf-8"))["patterns"]


def words_in(rules):
    patterns = " ".join(rule.get("match", "") for rule in rules)
    return set(re.findall(r"[a-z]{2,}", re.sub(r"\\.", " ", patterns)))


def test_the_highlighting_has_the_grammars_keywords_and_no_other():
    assert words_in(RULES) == set(keywords().values())


def test_each_statement_is_highlighted_as_one():
    rules = [rule for rule in RULES if "storage.type" in json.dumps(rule)]
    assert words_in(rules) - {"when"} == set(cursor_at(Span(SpecFile("", ""), 1, 1)).keywords)


def test_the_extension_has_the_programs_version():
    assert MANIFEST["version"] == VERSION
