"""Visit the nodes of stored trees, with the rows that reach them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from orsf_ref.core.arrays import Floats, Ints
from orsf_ref.core.trees import TreeArrays
from orsf_ref.reference import draws
from orsf_ref.reference import split as steps
from orsf_ref.reference.rows import Node
from orsf_ref.reference.tree import Split, get_split


class Visit(NamedTuple):
    """A stored node, with the rows that reach it."""

    tree: int
    path: str
    reference: int
    node: Node
    key: int | None
    partition: tuple[Split, Floats] | None
    """The stored split, and the rows' projections on its coefficients; None for a leaf."""
    sample: Ints
    """The tree's in-bag counts."""


def visit_nodes(
    trees: TreeArrays, cohort: Node, samples: Iterable[tuple[Ints, int | None]]
) -> Iterator[Visit]:
    """Yield the nodes of each tree in preorder, given the tree's in-bag counts and its key."""
    for tree, (count, tree_key) in enumerate(samples):
        stack = [(trees.root.item(tree), cohort.select_rows(count), tree_key, "")]
        while stack:
            reference, node, key, path = stack.pop()
            partition = None
            if reference >= 0:
                split = get_split(trees, reference)
                projection = steps.project(node.get_columns(split.columns), split.coefficients)
                partition, left = (split, projection), projection <= split.threshold
                for side, mask in (draws.RIGHT, ~left), (draws.LEFT, left):
                    child_key = None if key is None else draws.derive_child_key(key, side)
                    child = trees.children.item(reference, side)
                    stack.append((child, node.select_rows(mask), child_key, path + "LR"[side]))
            yield Visit(tree, path, reference, node, key, partition, count)


def select_cause(node: Node, cause: int | None) -> tuple[Node, Ints | slice]:
    """Return the node as an attempt for `cause` sees it, and the order of its rows (clause 5.9)."""
    return (node, slice(None)) if cause is None else steps.censor_other_causes(node, cause)
