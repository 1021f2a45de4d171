"""What must hold of the server on any text. Its test and the long fuzzer share it."""

from random import Random

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tests.threeway.language_server.editor import CURSOR
from tests.threeway_dsl import texts
from threeway_dsl import parse_draft
from threeway_dsl.diagnostics import Findings, SpecFile
from threeway_dsl.parsing.recovery import parse_around_errors

_ODD = [
    "😀",
    "\r",
    "\r\n",
    "\x0c",
    "\u2028",
    "\ufeff",
    "\ud800",
    "\0",
    "`",
    '"',
    '"""',
    "(",
    "{",
    "}",
    ".",
    "\n",
]


def half_written(random, text):
    """The text as it may be in the middle of an edit."""
    start = random.randint(0, len(text))
    line_end = (text + "\n").index("\n", start)
    return random.choice(
        [
            text,
            text[:start],
            text[:start] + text[line_end:],
            text[:start] + text[start + random.randint(1, 200) :],
            text[:start] + random.choice(_ODD) + text[start:],
            texts.damaged(random, text),
        ]
    )


def shape(node):
    """All of a tree that later steps read."""
    if node is None:
        return None
    at = getattr(node, "meta", node)
    place = [getattr(at, key, None) for key in ("line", "column", "end_line", "end_column")]
    if isinstance(node, str):
        return node.type, str(node), place
    return node.data, node.data == "start" or place, [shape(child) for child in node.children]


def assert_cache_changes_nothing(cache, text):
    found = []
    for parse in (None, cache.parse):
        findings = Findings()
        tree = parse_around_errors(SpecFile("d.3wd", text), findings, parse)
        found.append((shape(tree), findings))
    assert found[0] == found[1]


def assert_well_served(editor, random: Random, text):
    """Every request is answered, every range is in the text, and a rename breaks nothing."""
    editor.type(text)
    for found in editor.diagnostics()[:3]:
        editor.at(found.range)
        for fix in editor.actions(found.range):
            for edits in fix.edit.changes.values() if isinstance(fix, types.CodeAction) else ():
                assert editor.edited(edits) != text
    for entry in editor.outline():
        assert entry.name.strip() and editor.at(entry.selection_range) in editor.at(entry.range)
    editor.formatted()
    for _ in range(3):
        at = random.randint(0, len(text))
        marked = text[:at] + CURSOR + text[at:]
        for item in list(editor.complete(marked).values())[:1]:
            editor.edited([item.text_edit])
        editor.hover(marked)
        editor.definition(marked)
    for entry in random.sample(entries := editor.outline(), min(2, len(entries))):
        at = editor.offset(text, entry.selection_range.start)
        _try_rename(editor, text, at, random.choice(["fresh", "x", "end", "a b", "waited", "any"]))


def _try_rename(editor, text, at, name):
    try:
        renamed = editor.rename(text[:at] + CURSOR + text[at:], name)["d.3wd"]
    except JsonRpcException as refusal:
        assert refusal.message.startswith("Cannot rename: "), refusal.data
        return
    plain = (
        one.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff") for one in (text, renamed)
    )
    (before, _), (after, errors) = map(parse_draft, plain)
    assert errors == []
    read = [sorted(c.name.casefold() for c in spec.policy.columns) for spec in (before, after)]
    assert read[0] == read[1]
