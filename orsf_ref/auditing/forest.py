"""Traverse a forest's trees, and check each node with the rows that reach it."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from orsf_ref.auditing.leaves import WEIGHT_TOLERANCE, StoredLeaves
from orsf_ref.auditing.nodes import NodeChecker
from orsf_ref.auditing.report import AuditReport, Violation
from orsf_ref.auditing.visits import visit_nodes
from orsf_ref.core.arrays import Floats, Ints
from orsf_ref.core.forest import Block, Forest
from orsf_ref.core.settings import Settings
from orsf_ref.core.solver import Solver
from orsf_ref.core.tree_validation import find_layout_error
from orsf_ref.core.trees import LeafRows, TreeArrays
from orsf_ref.ensemble.fitted_forest import FittedForest
from orsf_ref.inputs import EncodedData
from orsf_ref.reference import draws
from orsf_ref.reference.rows import Node, create_cohort, draw_tree_sample
from orsf_ref.reference.solvers import get_built_in_name
from orsf_ref.utils import parallel

MIN_PARALLEL_SPLITS = 3_000
"""The minimum number of splits that justifies starting processes: about a second's work."""


def audit_forest(
    forest: FittedForest, data: EncodedData, solver: Solver, n_jobs: int | None = None
) -> AuditReport:
    """Recompute every node of `forest` from its training data, and report the first violation."""
    trees, auditor = forest.trees, _Auditor(data, solver)
    if not trees.n_trees:
        return auditor.create_report([Violation("6.3", "it has no trees")])
    if reason := _find_outcome_error(trees, auditor.cohort):
        return auditor.create_report([Violation("2.1", reason)])
    if sum(len(block.arrays.threshold) for block in trees.blocks) < MIN_PARALLEL_SPLITS:
        n_jobs = 1
    audit = partial(audit_block, data=data, solver=solver)
    reports = parallel.map_in_parallel(audit, trees.blocks, n_jobs, threads=False)
    total = auditor.create_report([])
    with warnings.catch_warnings(), closing(reports):
        warnings.filterwarnings("ignore", module="joblib")  # It warns of the cancelled blocks.
        for report in reports:
            if not (total := total.concatenate(report)).passed:
                break
    return total


def audit_block(block: Block, data: EncodedData, solver: Solver) -> AuditReport:
    """Audit trees that were grown with the draws of section 1, and report the first violation."""
    auditor = _Auditor(data, solver)
    return auditor.create_report(auditor.check_block(block))


def audit_trees(
    trees: TreeArrays,
    counts: Ints,
    data: EncodedData,
    settings: Settings,
    solver: Solver,
    *,
    leaf_weight: Floats | None = None,
    incidence: Floats | None = None,
    leaf_rows: LeafRows | None = None,
    report_all: bool = False,
) -> AuditReport:
    """Audit trees from a program with its own random generator.

    `counts` is (trees, rows): the in-bag counts of the rows of `data`. `leaf_weight` is checked
    if it is given. Competing risks need `incidence`, and entry times `leaf_rows`, as in `Block`.
    If `report_all`, report the violations of every node, not only the first.
    """
    if counts.shape != (shape := (len(trees.root), len(data.x))):
        raise ValueError(f"counts must have the shape {shape}, of trees by rows: {counts.shape}.")
    auditor, checker = _Auditor(data, solver), NodeChecker(settings, solver, data.x.shape[1])
    auditor.unchecked.append("whether the draws were fair, or a leaf that depends on them")
    if checker.solver_uses_key:
        auditor.unchecked.append("the coefficients, which may depend on a draw")
    if counts[:, data.weight == 0].any():
        return auditor.create_report([Violation("2.1", "a sample holds a row of weight 0")])
    samples = ((count[auditor.input_rows], None) for count in counts)
    leaves = StoredLeaves(trees, leaf_weight, incidence, leaf_rows)
    violations = auditor.check_trees(leaves, samples, checker)
    return auditor.create_report(violations, None if report_all else 1)


class _Auditor:
    """Yields violations lazily, and counts the nodes that it has visited."""

    def __init__(self, data: EncodedData, solver: Solver) -> None:
        cohort, self.solver = create_cohort(data.x, data.outcome, data.weight), solver
        self.input_rows = cohort.rows
        # Index the rows by their position in the cohort, as `member_row` does.
        self.cohort = replace(cohort, x=data.x[cohort.rows], rows=np.arange(len(cohort.rows)))
        self.n_trees = self.n_splits = self.n_leaves = 0
        self.unchecked = []
        if get_built_in_name(solver) == "net":
            self.unchecked.append("which point of its path net chose, or an attempt that failed")

    def create_report(self, violations: Iterable[Violation], limit: int | None = 1) -> AuditReport:
        reported, unchecked = tuple(islice(violations, limit)), tuple(self.unchecked)
        return AuditReport(self.n_trees, self.n_splits, self.n_leaves, reported, unchecked)

    def check_block(self, block: Block) -> Iterator[Violation]:
        if len(block.trees) != (n_roots := len(block.arrays.root)):
            yield Violation("6.3", f"a block of {len(block.trees)} trees has {n_roots} roots")
            return
        outcome, settings = self.cohort.outcome, block.settings
        samples = (
            (
                draw_tree_sample(outcome, block.seed, i, settings),
                draws.derive_tree_key(block.seed, i),
            )
            for i in block.trees
        )
        checker = NodeChecker(settings, self.solver, self.cohort.x.shape[1])
        leaves = StoredLeaves(block.arrays, block.leaf_weight, block.incidence, block.leaf_rows)
        yield from self.check_trees(leaves, samples, checker)
        if not np.array_equal(block.significant, checker.n_significant):
            counts = f"{block.significant.tolist()}, not {checker.n_significant.tolist()}"
            yield Violation("4.5", f"a block's counts of significant terms are {counts}")

    def check_trees(
        self,
        leaves: StoredLeaves,
        samples: Iterable[tuple[Ints, int | None]],
        checker: NodeChecker,
    ) -> Iterator[Violation]:
        """Check each tree in preorder, given its in-bag counts and its key."""
        trees, event_times = leaves.trees, self.cohort.risk_sets.times
        subject = self.cohort.outcome.subject
        error = find_layout_error(trees, self.cohort.x.shape[1], len(event_times))
        if error := error or leaves.find_shape_error(self.cohort.outcome):
            yield Violation("6.3", error)
            return
        for tree, path, reference, node, key, partition, count in visit_nodes(
            trees, self.cohort, samples
        ):
            violations: list[Violation] = []
            if not path:
                self.n_trees += 1
                violations += _check_sample(count, subject, checker.settings)
            if partition:
                self.n_splits += 1
                violations += checker.check_split(node, *partition, key)
            else:
                self.n_leaves += 1
                violations += leaves.check_leaf(~reference, node, event_times)
                violations += checker.check_leaf(node, key)
            for violation in violations:
                yield replace(violation, tree=tree, path=path)


def _find_outcome_error(trees: Forest, cohort: Node) -> str | None:
    """Compare what a forest stores of the training outcomes with the cohort."""
    outcome, follow_up = cohort.outcome, trees.follow_up
    times_agree = np.array_equal(trees.event_times, cohort.risk_sets.times)
    if not times_agree or trees.max_time != outcome.time[-1]:
        return "its times are not those of the training data"
    if trees.causes != outcome.causes:
        return f"its causes are {list(trees.causes)}, not {list(outcome.causes)}"
    if (follow_up is None) != (outcome.entry is None):
        return f"it has {'no' if follow_up is None else 'a'} follow_up, unlike the training data"
    if follow_up is None:
        return None
    for name, expected in vars(outcome).items():
        if not np.array_equal(getattr(follow_up.outcome, name), expected):
            return f"the {name} of its follow_up is not that of the training data"
    weight, expected = follow_up.weight, cohort.case_weight
    if weight.shape != expected.shape or not np.allclose(weight, expected, WEIGHT_TOLERANCE, 0):
        return "the weight of its follow_up is not that of the training data"
    return None


def _check_sample(count: Ints, subject: Ints | None, settings: Settings) -> Iterator[Violation]:
    unit = "rows"
    if subject is not None:
        subject_count = count[np.unique(subject, return_index=True)[1]]
        if (count != subject_count[subject]).any():
            yield Violation("2.1", "the rows of one subject have different in-bag counts")
            return
        count, unit = subject_count, "subjects"
    clause, max_count = ("2.2", settings.max_samples) if settings.bootstrap else ("2.3", 1)
    is_complement = settings.paired_samples and count.sum() == len(count) - settings.max_samples
    if count.sum() != settings.max_samples and not is_complement:
        yield Violation(clause, f"its sample has {count.sum()} {unit}, not {settings.max_samples}")
    if count.min() < 0 or count.max() > max_count:
        yield Violation(clause, f"its sample has a count outside 0 to {max_count}")
