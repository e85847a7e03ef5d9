"""The candidate settings that a tuned forest compares."""

import math
from collections.abc import Mapping
from dataclasses import fields
from typing import Any, NamedTuple

import pandas as pd

from orsf_ref.core import Cohort, Settings, Solver
from orsf_ref.ensemble.parameters import resolve_cohort_settings
from orsf_ref.estimators.forest import ObliqueSurvivalForest
from orsf_ref.registry.solver_options import (
    get_solver_options,
    replace_solver_options,
    split_solver_options,
)

MAX_CANDIDATES = 10_000
TUNABLE_PARAMETERS = [field.name for field in fields(Settings)]


class Candidate(NamedTuple):
    """The settings of one trial, and the solver with that trial's options."""

    settings: Settings
    solver: Solver


def tabulate_candidates(candidates: list[Candidate]) -> pd.DataFrame:
    """Return each candidate's settings, and those of the solver's options that vary."""
    options = [get_solver_options(candidate.solver) for candidate in candidates]
    varying = [name for name, value in options[0].items() if any(o[name] != value for o in options)]
    table = pd.DataFrame(vars(candidate.settings) for candidate in candidates)
    for name in varying:
        table[f"solver__{name}"] = [str(option[name]) for option in options]
    return table.rename_axis("candidate")


def default_candidates(n_columns: int) -> list[dict[str, Any]]:
    """Return ten sets of overrides of the default parameters, for `n_columns` encoded columns.

    Most raise `min_split_statistic` and `n_attempts` together. A tree then stops where only noise
    is left, but not where a node sampled uninformative columns.

    >>> [candidate.get("max_features") for candidate in default_candidates(16)]
    [None, None, None, None, 2, None, None, 8, 16, 8]
    """
    n_default = math.ceil(math.sqrt(n_columns))
    n_half = max(math.ceil(n_default / 2), 2)

    def create_candidate(statistic: float, cuts: int, attempts: int, **rest: Any) -> dict[str, Any]:
        return dict(min_split_statistic=statistic, n_cuts=cuts, n_attempts=attempts, **rest)

    small_leaves = {"min_samples_leaf": 3, "min_samples_split": 6, "min_events_split": 3}
    return [
        {},
        # Stricter splits.
        create_candidate(10, 1, 10),
        create_candidate(15, 1, 20),
        create_candidate(20, 2, 20),
        create_candidate(7, 2, 8, max_features=n_half, min_events_leaf=3, **small_leaves),
        # Subsamples, in which a row counts once, so that a lower threshold is equally strict.
        create_candidate(6.63, 1, 10, bootstrap=False, max_samples=0.63),
        create_candidate(3.841, 2, 10, bootstrap=False, max_samples=0.25, **small_leaves),
        create_candidate(7, 5, 8, max_features=2 * n_default, bootstrap=False, max_samples=0.3),
        # For a strong signal: more columns per split, and deeper trees.
        create_candidate(10.83, 1, 10, max_features=4 * n_default, **small_leaves),
        create_candidate(0, 1, 3, max_features=2 * n_default, **small_leaves),
    ]


def resolve_candidates(candidates: object, cohort: Cohort, solver: Solver) -> list[Candidate]:
    """Validate the parameter `candidates`, and resolve each for a cohort and a solver."""
    if candidates is None:
        candidates = default_candidates(cohort.x.shape[1])
    if not isinstance(candidates, list | tuple):
        raise ValueError(
            f"candidates must be a list of dicts; got {type(candidates).__name__}. "
            "For a grid, pass list(sklearn.model_selection.ParameterGrid(grid))."
        )
    if not 1 <= len(candidates) <= MAX_CANDIDATES:
        raise ValueError(
            f"candidates must hold from 1 to {MAX_CANDIDATES:,} dicts; got {len(candidates):,}."
        )
    resolved = []
    for index, candidate in enumerate(candidates):
        try:
            resolved.append(_resolve_candidate(candidate, cohort, solver))
        except ValueError as error:
            raise ValueError(f"In candidates[{index}]: {error}") from None
    return resolved


def _resolve_candidate(candidate: object, cohort: Cohort, solver: Solver) -> Candidate:
    if not isinstance(candidate, Mapping):
        raise ValueError(f"a candidate must be a dict of parameters; got {candidate!r}.")
    options, parameters = split_solver_options(candidate)
    if unknown := [name for name in parameters if name not in TUNABLE_PARAMETERS]:
        tunable = ", ".join([*TUNABLE_PARAMETERS, "solver__<option>"])
        raise ValueError(f"{unknown[0]!r} cannot be tuned. The tunable parameters are {tunable}.")
    settings = resolve_cohort_settings({**vars(ObliqueSurvivalForest()), **parameters}, cohort)
    return Candidate(settings, replace_solver_options(solver, options))
