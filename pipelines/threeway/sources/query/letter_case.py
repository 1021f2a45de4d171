"""Stops a query as it runs, where a test of a text fails only because of letter case."""

from collections.abc import Sequence
from dataclasses import dataclass

from threeway.sources.query.trees import is_text, text_node
from threeway.sources.query.uses import Use, constants_in
from threeway_core.sql.selects import Tree, call

_FINDS = ("contains", "list_contains", "list_has", "array_contains", "array_has")
_REGEX = ("regexp_matches", "regexp_extract", "regexp_extract_all")
# Each function that looks for a text, with the one that says whether it is found.
PATTERN_TESTS = {
    **dict.fromkeys(("~~", "!~~"), "~~"),
    **dict.fromkeys(("like_escape", "not_like_escape"), "like_escape"),
    **dict.fromkeys((*_FINDS, "position", "instr", "strpos", "list_position"), "contains"),
    **dict.fromkeys(("starts_with", "prefix", "^@"), "starts_with"),
    **dict.fromkeys(("ends_with", "suffix"), "ends_with"),
    **dict.fromkeys(_REGEX, "regexp_matches"),
    **{name: name for name in ("~~~", "regexp_full_match")},
}

MACROS = """
CREATE MACRO folded(x) AS [CASE
    WHEN typeof(_v) LIKE 'VARCHAR%' THEN cast_to_type(lower(_v::VARCHAR), _v) ELSE _v
END FOR _v IN [x]][1];
CREATE MACRO unless_miscased(result, loosely, exactly, x) AS
    CASE WHEN (CASE WHEN loosely AND NOT exactly THEN stop('matched', x) END) IS NULL
    THEN result END;
CREATE MACRO either(a, b) AS a OR b;
"""


@dataclass(frozen=True)
class TextTest:
    """A node of the tree that looks for one text in another."""

    node: Tree
    arguments: Sequence[Tree]  # where to look, what for, and any options
    uses: Sequence[Use]  # of the first two
    function: str

    @property
    def columns(self) -> set[Use]:
        """The columns of text that it tests."""
        columns = {one.column for use in self.uses for one in use.lineage}
        return {column for column in columns if "untyped" in column.root.marks}

    def guarded(self, result: Tree, others: Sequence["TextTest"]) -> Tree:
        """A node that gives `result`, but stops the query if ignoring case would change it."""
        name, (within, sought, *options) = PATTERN_TESTS[self.function], self.arguments
        if name.startswith("regexp"):
            options = [option for option in options if is_text(option)]
            if any({"i", "c"} & set(option["literal"].get("text", "")) for option in options):
                return result  # it says whether letter case counts
            loosely = call(name, within, call("concat", text_node("(?i)"), sought), *options)
        else:
            loosely = call(name, call("folded", within), call("folded", sought), *options)
        exactly = call(name, within, sought, *options)
        is_within = bool(self.uses[0].lineage)
        for twin in map(text_node, self._twins(others)):
            test = call(name, within, twin, *options)
            if not is_within:
                test = call("contains", call("list_value", twin), sought)
            exactly = call("either", exactly, test)
        return call("unless_miscased", result, loosely, exactly, within if is_within else sought)

    def _twins(self, others: Sequence["TextTest"]) -> list[str]:
        """A query that tests a column for both `a` and `A` has told them apart."""
        own = constants_in(self.uses)
        near = constants_in(u for one in others if one.columns & self.columns for u in one.uses)
        return sorted(text for text in near - own if text.lower() in map(str.lower, own))
