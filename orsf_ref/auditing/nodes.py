"""Check one node against the specification. `key` is None if the program has its own generator."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from orsf_ref.auditing.coefficients import (
    check_coefficients,
    check_net_path,
    format_values,
    is_same_direction,
)
from orsf_ref.auditing.report import Violation
from orsf_ref.auditing.visits import select_cause
from orsf_ref.core.arrays import Bools, Floats
from orsf_ref.core.forest import WALD_CRITICAL
from orsf_ref.core.settings import Settings
from orsf_ref.core.solver import Solver
from orsf_ref.reference import draws
from orsf_ref.reference import split as steps
from orsf_ref.reference.rows import Node, compute_size
from orsf_ref.reference.solvers import Solution, get_built_in_name, solve
from orsf_ref.reference.survival import compute_statistic, count_events
from orsf_ref.reference.tree import Split, make_attempts

THRESHOLD_TOLERANCE = 1e-13


class NodeChecker:
    """The checks for the nodes of one block."""

    def __init__(self, settings: Settings, solver: Solver, n_columns: int) -> None:
        self.settings, self.solver, self.built_in_name = settings, solver, get_built_in_name(solver)
        self.is_net = self.built_in_name == "net"  # Its coefficients differ between programs.
        self.solver_uses_key = self.built_in_name in ("random", None)
        self.n_significant = np.zeros(n_columns, int)  # Clause 4.5, over the replayed splits.

    def check_leaf(self, node: Node, key: int | None) -> Iterator[Violation]:
        """Check that no attempt should split a leaf."""
        if self.is_net:
            return
        if key is not None:
            attempts = make_attempts(node, key, self.settings, self.solver)
            yield from self._check_attempts_fail(node, attempts, "it is a leaf")
        elif not self.solver_uses_key and steps.is_splittable(node, self.settings):
            views = (select_cause(node, cause)[0] for cause in self._list_causes(node))
            scores = [cut.score if cut else None for cut in map(self._find_unavoidable_cut, views)]
            if None not in scores:
                yield Violation("6.1", f"it is a leaf, but any draw finds a cut of {scores[0]:.6g}")

    def check_split(
        self,
        node: Node,
        split: Split,
        projection: Floats,
        key: int | None,
    ) -> Iterator[Violation]:
        """Check a split. If its attempts reproduce it, only its threshold remains to be checked."""
        left = projection <= split.threshold
        if not steps.is_splittable(node, self.settings):
            size = f"{compute_size(node):g} {_get_unit(node)} and {_format_events(node)}"
            yield Violation("5.1", f"it is split, though it has only {size}")
            return
        attempts = []
        if key is not None and not self.is_net:
            attempts = make_attempts(node, key, self.settings, self.solver)
        if not (attempts and self._accept_attempt(node, split, left, attempts[-1])):
            yield from self._check_steps(node, split, left, key, attempts)
        if left.any() and not left.all():
            yield from _check_threshold(node, split, projection)

    def _accept_attempt(
        self, node: Node, split: Split, left: Bools, attempt: steps.Attempt
    ) -> bool:
        """Return whether `attempt` reproduces the split, and if so count its significant terms."""
        columns, solution, _, cut, cause = attempt
        if cut is None or columns != split.columns or np.count_nonzero(left != cut.left):
            return False
        view, beta = select_cause(node, cause)[0], cut.coefficients
        if is_same := is_same_direction(view, columns, split.coefficients, beta, self.solver):
            self.n_significant[columns] += solution.wald > WALD_CRITICAL
        return is_same

    def _check_attempts_fail(
        self, node: Node, attempts: list[steps.Attempt], claim: str
    ) -> Iterator[Violation]:
        """Report a successful attempt, unless its direction is only rounding and so may be 0."""
        if attempts and (cut := attempts[-1].best_cut):
            columns, beta = attempts[-1].columns, cut.coefficients
            view, _ = select_cause(node, attempts[-1].cause)
            if not is_same_direction(view, columns, np.zeros_like(beta), beta, self.solver):
                result = f"a cut of {cut.score:.6g} on the columns {columns}"
                yield Violation("6.1", f"{claim}, but attempt {len(attempts) - 1} finds {result}")

    def _check_steps(
        self, node: Node, split: Split, left: Bools, key: int | None, attempts: list[steps.Attempt]
    ) -> Iterator[Violation]:
        """Check each step of an attempt, with the split's own columns and coefficients."""
        columns, causes = split.columns, self._list_causes(node)
        views = {cause: select_cause(node, cause) for cause in causes}
        errors = {
            cause: _name_cause(node, cause, self._check_columns(view, columns))
            for cause, (view, _) in views.items()
        }
        if key is None:  # The split is correct if it is correct for some eligible cause.
            for cause, (view, order) in views.items():
                if _are_eligible(view, columns):
                    violations = self._check_without_draws(view, split, left[order])
                    errors[cause] += _name_cause(node, cause, violations)
        if key is None or all(errors.values()):
            yield from min(errors.values(), key=_rank_violations)
            return
        failures = []
        for index, attempt_key in enumerate(
            draws.derive_attempt_keys(key, self.settings.n_attempts)
        ):
            cause = causes[0] and steps.draw_cause(node, attempt_key, self.settings)
            view, order = views[cause]
            limit = steps.compute_column_limit(view, self.settings, self.solver)
            if steps.draw_columns(view, limit, draws.draw(attempt_key, draws.COLUMNS)) != columns:
                continue
            violations = self._check_attempt(view, split, left[order], attempt_key)
            if failure := _name_cause(node, cause, violations):
                failures.append(failure)
                continue
            if len(attempts) <= index:
                yield from self._check_attempts_fail(
                    node, attempts, f"it comes from attempt {index}"
                )
            return
        not_drawn = [Violation("5.3", f"none of its attempts draws the columns {columns}")]
        yield from min(failures, key=_rank_violations, default=not_drawn)

    def _list_causes(self, node: Node) -> list[int | None]:
        """Return the causes that an attempt can draw; without competing risks, only None."""
        if node.outcome.cause is None:
            return [None]
        return [*steps.find_eligible_causes(node, self.settings)]

    def _check_columns(self, node: Node, columns: list[int]) -> Iterator[Violation]:
        limit = steps.compute_column_limit(node, self.settings, self.solver)
        if not _are_eligible(node, columns):
            yield Violation("5.2", f"its columns {columns} repeat, or do not all vary")
        elif len(columns) != (expected := len(steps.draw_columns(node, limit, key=0))):
            yield Violation("5.2", f"it has {len(columns)} columns, not {expected}")

    def _check_without_draws(self, node: Node, split: Split, left: Bools) -> Iterator[Violation]:
        if self.is_net:
            yield from check_net_path(node, split, self.solver)
        elif not self.solver_uses_key:
            solution = solve(node, split.columns, 0, self.solver)
            yield from check_coefficients(node, split, solution, self.solver)
        yield from self._check_cut(node, split, left, check_minimum=bool(self.built_in_name))
        best = self._select_among_all_cuts(node, split.columns, split.coefficients)
        score = float(compute_statistic(node, left, self.settings.split_rule))
        if best and not steps.is_at_least_with_tolerance(score, best.score):
            yield Violation("5.7", f"its cut scores {score:.6g}, and another {best.score:.6g}")

    def _check_attempt(
        self, node: Node, split: Split, left: Bools, key: int
    ) -> Iterator[Violation]:
        columns, beta = split.columns, split.coefficients
        uses_cv = self.is_net and vars(self.solver)["selection"] == "cv"
        if self.is_net:  # The split's direction may be any of the candidates.
            n = 3 if uses_cv else 1
            solution = Solution(np.tile(beta, (n, 1)), np.ones(n), np.zeros(len(beta)))
            yield from check_net_path(node, split, self.solver)
        else:
            solution = solve(node, columns, draws.draw(key, draws.SOLVER), self.solver)
            yield from check_coefficients(node, split, solution, self.solver)
        yield from self._check_cut(node, split, left, bool(solution.multipliers.max() <= 1))
        for candidate in solution.coefficients:
            if is_same_direction(node, columns, beta, candidate, self.solver):
                candidate[:] = beta
        cuts = steps.evaluate_cuts(node, columns, solution, key, self.settings)
        best = steps.select_best_cut(cuts, self.settings.min_split_statistic)
        if not any(np.array_equal(cut.left, left) for cut in cuts):
            yield Violation("5.6", "its cut is not among those that are drawn")
        elif not uses_cv and (best is None or not np.array_equal(best.left, left)):
            scores = format_values([cut.score for cut in cuts])
            yield Violation("5.7", f"its cut is not the best of those drawn, which score {scores}")
        else:
            self.n_significant[columns] += solution.wald > WALD_CRITICAL

    def _check_cut(
        self, node: Node, split: Split, left: Bools, check_minimum: bool
    ) -> Iterator[Violation]:
        """Check admissibility. A multiplier above 1 excuses a statistic below the minimum."""
        projection = steps.project(node.get_columns(split.columns), split.coefficients)
        quantized = steps.quantize_projections(projection)
        cut, events = quantized[left].max(initial=-1), count_events(node)
        if (quantized[~left] == cut).any():
            yield Violation("5.4", "its cut separates rows whose projections are equal")
        elif cut not in steps.find_admissible_cuts(node, quantized, self.settings):
            sizes = f"{compute_size(node.select_rows(left)):g} of {compute_size(node):g}"
            yield Violation(
                "5.5",
                f"a child is too small: {sizes} {_get_unit(node)} and "
                f"{events @ left:g} of {events.sum():g} events go left",
            )
        score = float(compute_statistic(node, left, self.settings.split_rule))
        minimum = self.settings.min_split_statistic
        if check_minimum and not steps.is_at_least_with_tolerance(score, minimum):
            yield Violation("5.7", f"its cut scores {score:.6g}, which is below {minimum:g}")

    def _find_unavoidable_cut(self, node: Node) -> steps.Cut | None:
        """Return the cut that any draw finds, if the node has one eligible column and few cuts."""
        columns = steps.draw_columns(node, limit=2, key=0)
        if len(columns) != 1 or not steps.compute_column_limit(node, self.settings, self.solver):
            return None
        (beta,) = solve(node, columns, 0, self.solver).coefficients
        return self._select_among_all_cuts(node, columns, beta)

    def _select_among_all_cuts(
        self, node: Node, columns: list[int], beta: Floats
    ) -> steps.Cut | None:
        """Return the best cut along `beta`, if at most `n_cuts` are admissible."""
        quantized = steps.quantize_projections(steps.project(node.get_columns(columns), beta))
        if len(steps.find_admissible_cuts(node, quantized, self.settings)) > self.settings.n_cuts:
            return None
        cuts = steps.evaluate_cuts(node, columns, Solution.from_direction(beta), 0, self.settings)
        return steps.select_best_cut(cuts, self.settings.min_split_statistic)


def _name_cause(node: Node, cause: int | None, violations: Iterable[Violation]) -> list[Violation]:
    prefix = "" if cause is None else f"for cause {node.outcome.causes[cause - 1]!r}, "
    return [replace(violation, reason=prefix + violation.reason) for violation in violations]


def _rank_violations(violations: list[Violation]) -> int:
    """Return the number of steps of an attempt from its first violation on; 0 if it has none."""
    clauses = ["5.8", "5.7", "5.6", "5.5", "5.4", "4.6", "4.4", "4.3", "4.2", "4.1", "5.2"]
    return clauses.index(violations[0].clause) if violations else 0


def _are_eligible(node: Node, columns: list[int]) -> bool:
    return len({column for column in columns if steps.is_eligible(node, column)}) == len(columns)


def _get_unit(node: Node) -> str:
    return "rows" if node.outcome.entry is None else "subjects"


def _format_events(node: Node) -> str:
    if node.outcome.cause is None:
        return f"{count_events(node).sum():g} events"
    return f"{np.bincount(node.outcome.cause, count_events(node)).max():g} events of one cause"


def _check_threshold(node: Node, split: Split, projection: Floats) -> Iterator[Violation]:
    expected = steps.compute_threshold(projection, projection <= split.threshold)
    error = abs(split.threshold - expected)
    if error <= THRESHOLD_TOLERANCE * abs(expected):  # It is at most the magnitude below.
        return
    magnitude = (np.abs(node.get_columns(split.columns)) @ np.abs(split.coefficients)).max()
    if error > THRESHOLD_TOLERANCE * magnitude:
        yield Violation("5.8", f"its threshold is {split.threshold!r}, not {expected!r}")
