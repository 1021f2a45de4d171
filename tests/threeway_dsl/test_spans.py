"""The contract of a span: it knows its file, and a diagnostic is rendered from that file."""

import pytest
from lark import Token

from tests.support import HEAD, ROOT, SCREEN
from threeway_dsl import SpecError, formatted, parse, parse_draft
from threeway_dsl.checks.lints import warnings_in
from threeway_dsl.diagnostics import SpecFile, span_of
from threeway_dsl.parsing.parser import MAX_BYTES, parse_tree

PATH = "specs/first.3wd"
SYNTAX_ERRORS = {
    "a character": "let a = 1 ; 2\n",
    "a character in a name": "let a²b = 1\n",
    "half a character": "let a = \ud800\n",
    "a token": "let = 1\n",
    "an open bracket": "let a = (1\nlet b = 2\n",
    "an open bracket at the end": "let a = (1",
    "an open block": "stage more {\n accept when true\n",
    "deep brackets": f"let a = {'(' * 101}1{')' * 101}\n",
    "a deep tree": f"let a = {'not ' * 102}true\n",
    "too much text": "#" * MAX_BYTES,
}
OTHER_ERRORS = {
    "a name": "let a = nosuch(1)\n",
    "a type": "let a = 1 and true\n",
    "a pattern": 'let a = regexp_matches(note, "(")\n',
    "a cycle": "let a = a\n",
    "an overlap": "stage more {\n evaluate x\n accept >= 0.2\n reject <= 0.8\n}\n",
}
ERRORS = SYNTAX_ERRORS | OTHER_ERRORS


def assert_in_file(diagnostics, text):
    assert diagnostics
    for found in diagnostics:
        assert (found.place.path, found.place.file.text) == (PATH, text)
        assert found.render().startswith(f"{PATH}:{found.place.line}:{found.place.column}: ")


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/**/*.3wd")), ids=lambda path: path.name)
def test_each_span_of_a_spec_has_its_path(path):
    spec = parse(path.read_text(encoding="utf-8"), str(path))
    assert {span.path for span in spec.places.values()} == {str(path)}


@pytest.mark.parametrize("mistake", ERRORS)
def test_each_error_is_in_its_file(mistake):
    text = HEAD + SCREEN + ERRORS[mistake]
    assert_in_file(parse_draft(text, PATH)[1], text)


@pytest.mark.parametrize("mistake", SYNTAX_ERRORS)
def test_so_is_each_error_of_the_formatter(mistake):
    text = HEAD + SCREEN + SYNTAX_ERRORS[mistake]
    with pytest.raises(SpecError) as error:
        formatted(text, PATH)
    assert_in_file(error.value.diagnostics, text)


def test_so_are_warnings_and_errors_about_the_whole_spec():
    text = HEAD + SCREEN + "let unused = 1\n"
    spec = parse(text, PATH)
    assert_in_file(warnings_in(spec), text)
    assert_in_file(spec.error("nothing that was written", "wrong").diagnostics, text)
    assert_in_file(parse_draft(HEAD, PATH)[1], HEAD)


def test_one_error_shows_each_diagnostic_from_its_own_file():
    [first] = parse_draft(HEAD + SCREEN + "let a = 1 ; 2\n", "a.3wd")[1]
    [second] = parse_draft(HEAD + SCREEN + "let b = 3 ; 4\n", "b.3wd")[1]
    assert SpecError([second, first]).message == f"{first.render()}\n\n{second.render()}"
    assert second.render().splitlines()[:2] == [
        "b.3wd:8:11: error: `;` cannot stand here",
        "  8 | let b = 3 ; 4",
    ]


def test_a_node_keeps_its_file_in_the_tree_of_another():
    outer, inner = (parse_tree(SCREEN, file=SpecFile(path, SCREEN)) for path in ("a.3wd", "b.3wd"))
    outer.children += inner.children
    for stage, path in zip(outer.children, ("a.3wd", "b.3wd"), strict=True):
        tokens = stage.scan_values(lambda value: isinstance(value, Token))
        assert {span_of(node).path for node in (stage, *tokens)} == {path}


def test_a_setting_is_not_taken_for_a_line_of_the_spec():
    text = HEAD + "let is_open = true\nstage s { accept when is_open }\n"
    [found] = parse_draft(text, PATH, {"is_open": 'regexp_matches("a", "(")'})[1]
    assert found.render().startswith("--set is_open:1:21: error: this is not a regular expression")
