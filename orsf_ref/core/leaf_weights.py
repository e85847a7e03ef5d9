"""The leaf weights (clause 3.9) of a block whose backend did not compute them."""

from dataclasses import replace

import numpy as np

from orsf_ref.core.cohort import Cohort, sample_counts
from orsf_ref.core.descend import find_leaves
from orsf_ref.core.forest import Block


def fill_leaf_weight(block: Block, cohort: Cohort) -> Block:
    """Return `block` with its `leaf_weight`, computed by routing the in-bag rows of `cohort`.

    `block` itself is returned if it has leaf weights, or if `cohort` needs none.
    """
    if block.leaf_weight is not None or not cohort.weighted or cohort.entry is not None:
        return block
    subject = cohort.outcome.subject
    counts = sample_counts(len(cohort.x), block.settings, block.seed, block.trees, subject)
    in_bag = counts > 0
    leaf, count = find_leaves(block.arrays, cohort.x, in_bag)[in_bag], counts[in_bag]
    weight, n_leaves = (counts * cohort.weight)[in_bag], block.arrays.first_leaf[-1]
    total_count = np.maximum(np.bincount(leaf, count, n_leaves), 1)  # An incorrect leaf is empty.
    return replace(block, leaf_weight=np.bincount(leaf, weight, n_leaves) / total_count)
