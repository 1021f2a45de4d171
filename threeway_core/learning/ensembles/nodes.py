"""The stored form of a tree, whichever library grew it."""

from collections.abc import Iterator, Sequence
from typing import NotRequired, TypedDict

DEEPEST = 100  # SQL nests a CASE for each level


class TreeNode(TypedDict):
    """A leaf, or a split on the attribute with the index `on`."""

    value: float  # in log-odds; of a split, the mean over the past cases that reached it
    on: NotRequired[int]
    at_most: NotRequired[float]  # the numbers that go left
    among: NotRequired[list[int]]  # or the levels that do, by their index
    empty_left: NotRequired[bool]
    children: NotRequired[list["TreeNode"]]  # left, then right


Grown = tuple[TreeNode, float]  # with the mass of the past cases that reached it


def joined(split: TreeNode, left: Grown, right: Grown) -> Grown:
    """A split above two subtrees."""
    (first, first_mass), (second, second_mass) = left, right
    mass = first_mass + second_mass
    share = first_mass / mass if mass else 0.5
    value = share * first["value"] + (1 - share) * second["value"]
    return split | {"value": value, "children": [first, second]}, mass


def require_shallow(depth: int) -> None:
    """Raise ValueError for a tree that is too deep to compile."""
    if depth > DEEPEST:
        raise ValueError(f"a tree is more than {DEEPEST} splits deep")


def nodes_of(trees: Sequence[TreeNode]) -> Iterator[TreeNode]:
    """Every node of the trees, each before its children and the left before the right."""
    pending = list(reversed(trees))
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.get("children", ()))


def splits_of(trees: Sequence[TreeNode]) -> Iterator[TreeNode]:
    """The nodes that are not leaves."""
    return (node for node in nodes_of(trees) if "children" in node)


def scale(trees: Sequence[TreeNode], factor: float) -> None:
    """Multiply every value, in place."""
    for node in nodes_of(trees):
        node["value"] *= factor
