"""Inspect a forest: tabulate a tree, follow a row through it, or replay the growth of a node.

Trees are counted from 0. A node is named by its path: "" is the root, and "LR" is the right child
of the root's left child. Coefficients and thresholds are in the units of the user's columns.
"""

from orsf_ref.inspection.reading import node_table, row_path
from orsf_ref.inspection.replay import trace
from orsf_ref.inspection.traces import AttemptTrace, NodeTrace

__all__ = ["AttemptTrace", "NodeTrace", "node_table", "row_path", "trace"]
