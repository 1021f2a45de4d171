"""Which Hive folders a query may read as columns: none that would take a name's meaning."""

from collections.abc import Collection, Iterable

from threeway_core.sql.selects import Tree, nodes
from threeway_core.values import fold


def readable_folders(tree: Tree, mentioned: Iterable[str], columns: Collection[str]) -> set[str]:
    """The mentioned names, folded, but for those that the query may mean something else by.

    `columns` are the folded names in its sources' files. `day` may be one of those, or an alias,
    while `events.day` can only be of that source.
    """
    taken = {*columns, *_aliases(tree)}
    bare = {fold(names[0]) for names in _references(tree) if len(names) == 1}
    has_star = any(node.get("class") == "STAR" for node in nodes(tree))
    return set(map(fold, mentioned)) - (taken if has_star else taken & bare)


def _aliases(tree: Tree) -> Iterable[str]:
    for node in nodes(tree):
        yield from map(fold, [*node.get("column_name_alias", ()), *node.get("aliases", ())])
        alias = fold(node.get("alias") or "") if "class" in node else ""
        if alias and alias not in (fold(names[-1]) for names in _references(node)):
            yield alias  # unlike in `max(day) as day`


def _references(tree: Tree) -> list[list[str]]:
    return [node["column_names"] for node in nodes(tree) if node.get("column_names")]
