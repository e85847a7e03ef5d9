"""The executable specification: the whole algorithm in plain NumPy, one node at a time.

Each clause of docs/specification.md is a function whose docstring starts with its number. To follow
the growth of a tree, start at `grow_tree`, and then read `attempt_split`.

=========  =========  ==========================================================================
Module     Clauses    Functions, in the order of the clauses
=========  =========  ==========================================================================
draws      1.1        `draw`, `uniform`, `sample_integer`
           1.2, 1.3   `sample_without_replacement`, `derive_tree_key`
rows       2.1        `create_cohort`, `number_subjects`
           2.2, 2.3   `draw_bootstrap_sample`, `draw_subsample`
           2.4        `count_subjects`, `compute_size`
cox        3.1        `standardize_columns`, `compute_cox_derivatives`
           3.2 - 3.4  `compute_tie_fractions`, `compute_term_weights`, `invert_information`
survival   3.5 - 3.7  `compute_logrank`, `compute_design_effect`, `compute_concordance`
           3.8        `estimate_curves`
rows       3.9        `compute_leaf_weight`
survival   3.10       `estimate_incidence`
solvers    4.1 - 4.4  `solve_fast`, `solve_cph`, `solve_random`, `compute_path_distance`
           4.5, 4.6   `compute_wald_statistics`, `call_solver`
split      5.1 - 5.4  `is_splittable`, `is_eligible`, `draw_columns`, `quantize_projections`
           5.5 - 5.8  `find_admissible_cuts`, `draw_cuts`, `select_best_cut`, `compute_threshold`
           5.9        `attempt_split_for_cause`
tree       6.1 - 6.3  `make_attempts`, `grow_tree`, `flatten_trees`
forest     7.1 - 7.3  `goes_left`, `evaluate_curve`, `predict_curve`
           7.4, 7.5   `predict_mortality`, `grow_block`
           7.6        `predict_incidence`
pooling    7.7, 7.8   `compute_row_weights`, `predict_pooled_curves`, `predict_pooled_mortality`
=========  =========  ==========================================================================

Only `risk_sets`, `survival`, `cox` and `solvers` compute with times and events. The package takes
data types and constants from `orsf_ref.core`, and shares no arithmetic with the fast backends.

>>> import numpy as np
>>> from orsf_ref.core import Outcome
>>> outcome = Outcome(np.array([1.0, 1, 6, 6, 8, 9]), np.array([1, 0, 1, 1, 0, 1], bool))
>>> x = np.array([[1.0], [1], [1], [0], [0], [0]])
>>> node = create_cohort(x, outcome)
>>> print(solve_fast(node, node.get_columns([0]), ties="breslow").coefficients)
[[1.6]]
>>> print(compute_logrank(node, left=x[node.rows, 0] == 0).round(9))
2.0
"""

from orsf_ref.reference.cox import compute_cox_derivatives
from orsf_ref.reference.forest import ReferenceBackend
from orsf_ref.reference.rows import create_cohort
from orsf_ref.reference.solvers import solve_cph, solve_fast
from orsf_ref.reference.survival import compute_concordance, compute_logrank, estimate_curves

__all__ = [
    "ReferenceBackend",
    "compute_concordance",
    "compute_cox_derivatives",
    "compute_logrank",
    "create_cohort",
    "estimate_curves",
    "solve_cph",
    "solve_fast",
]
