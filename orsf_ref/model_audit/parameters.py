"""Compare an estimator's parameters, tuning trials and out-of-bag score with its trees."""

import copy
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from orsf_ref import registry
from orsf_ref.base import BaseForest
from orsf_ref.core import Block, Settings, Solver
from orsf_ref.core.settings import DEFAULT_MIN_STATISTIC
from orsf_ref.ensemble.fitted_forest import FittedForest
from orsf_ref.ensemble.fitting import Trainer
from orsf_ref.ensemble.parameters import resolve_cohort_settings
from orsf_ref.inputs import EncodedData
from orsf_ref.model_audit.fields import Findings, compare_field, report_field
from orsf_ref.model_file.json_values import UnsavedValue, encode_value
from orsf_ref.registry.solver_options import SolverRecord
from orsf_ref.tuning import TunedObliqueSurvivalForest, default_candidates

SCORE_TOLERANCE = 1e-7


class AuditTrainer(Trainer):
    """Repeats the steps of a fit, with the stored seed and encoding."""

    @classmethod
    def restore(cls, model: BaseForest, data: EncodedData, solver: Solver) -> Self:
        """Return the trainer of a fitted model. Without its backend, NumPy takes its place."""
        forest, seed = model.fitted_forest_, model.forest_.blocks[0].seed
        try:
            backend = registry.get_backend(forest.backend_name, solver, data.outcome.kinds)
        except ImportError, ValueError:
            backend = registry.get_backend("numpy")
        records = forest.encoding, forest.training, forest.subject
        return cls(data.create_cohort(), *records, solver, backend, backend, seed, model.n_jobs)

    def reject_copies(self) -> None:
        """Accept any rows: orsf-ref 0.1.0 did."""

    def build_forest(self, blocks: Iterable[Block]) -> FittedForest:
        """Return the forest of `blocks`. That of a version 1 model has no leaf weights."""
        if self.encoding.is_version_1:
            blocks = (replace(block, leaf_weight=None) for block in blocks)
        return super().build_forest(blocks)


def check_parameters(model: BaseForest, data: EncodedData, solver: Solver) -> Findings:
    """Check the parameters that can be compared with the blocks without growing a tree."""
    forest, parameters = model.fitted_forest_, model.get_params(deep=False)
    blocks, cohort, n_trees = forest.trees.blocks, data.create_cohort(), 0
    yield from compare_field(
        "parameter n_estimators", parameters["n_estimators"], forest.trees.n_trees
    )
    if not isinstance(model.random_state, np.random.Generator | np.random.RandomState | None):
        yield from compare_field("parameter random_state", model.random_state, blocks[0].seed)
    needs_weights = cohort.weighted and cohort.entry is None and not forest.is_version_1
    for number, block in enumerate(blocks):
        numbers, n_trees = range(n_trees, n_trees + len(block.trees)), n_trees + len(block.trees)
        yield from compare_field(f"numbering of block {number}", block.trees, numbers)
        yield from compare_field(f"seed of block {number}", block.seed, blocks[0].seed)
        has_weights = block.leaf_weight is not None
        yield from compare_field(f"has_leaf_weights of block {number}", has_weights, needs_weights)
    yield from compare_field("gives_p_values", forest.solver.gives_p_values, solver.gives_p_values)
    yield from compare_field(
        "parameter oob_score", parameters["oob_score"], forest.oob_score is not None
    )
    is_tuned = isinstance(model, TunedObliqueSurvivalForest)
    if is_tuned == (forest.trials is None):
        yield report_field("trials", "a forest has them if and only if it is tuned")
    if isinstance(model.solver, UnsavedValue):
        yield f"the parameter solver, which is {model.solver!r}"
    if not is_tuned:
        if forest.is_version_1:  # Its default min_split_statistic does not depend on the weights.
            cohort = replace(cohort, weight=np.ones(len(cohort.weight)))
        try:
            settings = resolve_cohort_settings(parameters, cohort)
            yield from _compare_solvers(_get_parameter_solver(model, solver), solver)
        except ValueError as error:
            yield report_field("parameters", str(error).removesuffix("."))
        else:
            yield from _compare_settings([settings] * n_trees, blocks)


def check_scores(model: BaseForest, data: EncodedData, solver: Solver) -> Findings:
    """Recompute the out-of-bag score, and repeat the tuning of a tuned forest."""
    forest, is_tuned = model.fitted_forest_, isinstance(model, TunedObliqueSurvivalForest)
    if forest.oob_score is None and not is_tuned:
        return
    trainer = AuditTrainer.restore(model, data, solver)
    if forest.oob_score is not None:
        with warnings.catch_warnings(action="ignore"):  # The fit has given these warnings.
            score = replace(trainer, requested_backend=model.backend).score_out_of_bag(forest)
        yield from compare_field("oob_score", forest.oob_score, score, SCORE_TOLERANCE)
    if not isinstance(model, TunedObliqueSurvivalForest):
        return
    if solver.name == "net" and trainer.backend.name != forest.backend_name:
        yield f"the trials and the settings that they select, without {forest.backend_name!r}"
        return
    try:
        expected = _repeat_tuning(
            model, replace(trainer, solver=_get_parameter_solver(model, solver))
        )
    except ValueError as error:
        yield report_field("parameters", str(error).removesuffix("."))
        return
    yield from _compare_records(expected.solver, SolverRecord.of(solver))
    yield from _compare_trials(model.trials_, pd.DataFrame(expected.trials))
    settings = [block.settings for block in expected.trees.blocks for _ in block.trees]
    yield from _compare_settings(settings, forest.trees.blocks)


def _repeat_tuning(model: TunedObliqueSurvivalForest, trainer: Trainer) -> FittedForest:
    clone = copy.copy(model).set_params(oob_score=False, verbose=0)
    if model.fitted_forest_.is_version_1:
        candidates = model.candidates or default_candidates(trainer.cohort.x.shape[1])
        clone.candidates = list(map(_fix_default_statistic, candidates))
    with warnings.catch_warnings(action="ignore"):
        return clone.tune_and_grow(trainer)


def _fix_default_statistic(candidate: Any) -> Any:
    """Give a candidate the default of orsf-ref 0.1.0, which does not depend on the weights."""
    if not isinstance(candidate, Mapping) or candidate.get("min_split_statistic") is not None:
        return candidate
    statistic = DEFAULT_MIN_STATISTIC.get(candidate.get("split_rule", "logrank"))
    return {**candidate, "min_split_statistic": statistic}


def _get_parameter_solver(model: BaseForest, fitted: Solver) -> Solver:
    return fitted if isinstance(model.solver, UnsavedValue) else registry.get_solver(model.solver)


def _compare_solvers(parameter: Solver, fitted: Solver) -> Findings:
    return _compare_records(SolverRecord.of(parameter), SolverRecord.of(fitted))


def _compare_records(parameter: SolverRecord, fitted: SolverRecord) -> Findings:
    if (parameter.name, encode_value(parameter.options)) != (
        fitted.name,
        encode_value(fitted.options),
    ):
        yield report_field("parameter solver", f"it gives {parameter}, but the trees have {fitted}")


def _compare_settings(expected: list[Settings], blocks: Iterable[Block]) -> Findings:
    """Compare the settings that the parameters give each tree with those of its block."""
    for block in blocks:
        for settings in dict.fromkeys(expected[block.trees.start : block.trees.stop]):
            for name in "paired_samples", *asdict(settings):
                if (value := getattr(settings, name)) != (actual := getattr(block.settings, name)):
                    stored = f"tree {block.trees.start} has {actual!r}"
                    reason = f"the parameters give {value!r}, but {stored}"
                    yield report_field(f"setting {name}", reason)


def _compare_trials(actual: pd.DataFrame, expected: pd.DataFrame) -> Findings:
    yield from compare_field("index name of trials", actual.index.name, expected.index.name)
    yield from compare_field("index of trials", actual.index.tolist(), expected.index.tolist())
    yield from compare_field(
        "columns of trials", actual.columns.tolist(), expected.columns.tolist()
    )
    for name, values in expected.items():
        field = f"trials[{name!r}]"
        yield from compare_field(field, actual[name].tolist(), values.tolist(), SCORE_TOLERANCE)
