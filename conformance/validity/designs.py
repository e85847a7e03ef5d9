"""The study designs, and what each requires of our forest."""

import math
from dataclasses import dataclass

from validity import measures
from validity.measures import ForestMeasure
from validity.simulations import follow_up, outcome_kinds, predictors, sampling
from validity.study import Simulator


@dataclass(frozen=True)
class Requirement:
    """Inclusive bounds on the mean of a measure over the replications.

    With `peer`, the bounds apply to our mean minus that learner's.
    """

    measure: str
    lower: float = -math.inf
    upper: float = math.inf
    peer: str | None = None

    @classmethod
    def from_tolerance(cls, measure: str, tolerance: float, center: float = 0.0) -> Requirement:
        """Require the mean to be within `tolerance` of `center`."""
        return cls(measure, center - tolerance, center + tolerance)


@dataclass(frozen=True)
class Design:
    """A simulator and its requirements. Quick mode omits it if `n_quick_replications` is 0."""

    simulate: Simulator
    requirements: tuple[Requirement, ...]
    n_replications: int = 10
    n_quick_replications: int = 2
    measure_forest: ForestMeasure | None = None

    @property
    def name(self) -> str:
        """The simulator's name, without its verb."""
        return self.simulate.__name__.removeprefix("simulate_")

    @property
    def description(self) -> str:
        """The first line of the simulator's docstring."""
        return (self.simulate.__doc__ or "").partition("\n")[0]


def _require_subgroups(*names: str, tolerance: float = 0.05) -> tuple[Requirement, ...]:
    return tuple(Requirement.from_tolerance(f"bias, {name}", tolerance) for name in names)


NO_OPTIMISM = Requirement.from_tolerance("optimism", 0.04)
NO_BIAS = Requirement.from_tolerance("bias", 0.03)
UNBIASED = NO_BIAS, NO_OPTIMISM
UNBIASED_CAUSES = NO_BIAS, Requirement.from_tolerance("bias, cause 2", 0.03)
WEIGHTED = Requirement.from_tolerance("relative bias", 0.2), Requirement("IPA", 0, peer="aorsf")
CHANCE_LEVEL = (
    Requirement.from_tolerance("out-of-bag C", 0.04, center=0.5),
    Requirement.from_tolerance("concordance_by_trees", 0.04, center=0.5),
)
NULL_CATEGORY = (
    Requirement("IPA loss", upper=0.008),
    Requirement("fit time ratio", upper=3),
    NO_OPTIMISM,
)
# The site and x0, x1 and x2 have effects, so a rank of 4 is above every noise variable's.
SITE_EFFECT = (
    Requirement("IPA loss", upper=-0.01),
    Requirement("rank of site", upper=4),
    NO_OPTIMISM,
)
FIRST_RANK = (
    Requirement("rank in summary", upper=1),
    Requirement("rank in backward_selection", upper=1),
)

_DESIGNS = [
    Design(sampling.simulate_case_cohort, WEIGHTED, n_quick_replications=4),
    Design(sampling.simulate_survey, WEIGHTED, n_quick_replications=4),
    Design(sampling.simulate_inverse_probability, WEIGHTED, n_quick_replications=4),
    Design(
        sampling.simulate_repeated_rows,
        CHANCE_LEVEL,
        n_replications=20,
        n_quick_replications=10,
        measure_forest=measures.measure_convergence,
    ),
    # One replication's C has a standard deviation near 0.15, so its mean needs many.
    Design(
        sampling.simulate_few_events,
        CHANCE_LEVEL,
        n_replications=300,
        n_quick_replications=120,
        measure_forest=measures.measure_convergence,
    ),
    Design(
        sampling.simulate_no_splits,
        (*CHANCE_LEVEL, Requirement("warnings", lower=1)),
        measure_forest=measures.measure_convergence,
    ),
    Design(
        predictors.simulate_informative_missingness,
        _require_subgroups("mean value", "missing"),
        n_quick_replications=4,
    ),
    Design(predictors.simulate_outlier, (Requirement("C loss", upper=0.01),)),
    Design(
        predictors.simulate_skewed_predictor,
        (Requirement("C loss", upper=0.01),),
        n_quick_replications=0,
    ),
    Design(
        predictors.simulate_u_shape,
        FIRST_RANK,
        n_replications=5,
        n_quick_replications=1,
        measure_forest=measures.measure_x0_ranks,
    ),
    Design(
        predictors.simulate_u_shape_and_slope,
        FIRST_RANK,
        n_replications=5,
        n_quick_replications=0,
        measure_forest=measures.measure_x0_ranks,
    ),
    Design(
        predictors.simulate_importance,
        # The margin is three standard errors, so that a ranking as good as negation passes.
        (Requirement("discrimination minus negation's", lower=-0.01),),
        n_quick_replications=0,
        measure_forest=measures.measure_discrimination,
    ),
    Design(
        predictors.simulate_rotterdam_sites, NULL_CATEGORY, n_replications=5, n_quick_replications=0
    ),
    Design(predictors.simulate_null_sites, NULL_CATEGORY, n_replications=4, n_quick_replications=1),
    Design(
        predictors.simulate_site_effect,
        SITE_EFFECT,
        n_replications=3,
        n_quick_replications=0,
        measure_forest=measures.measure_site_rank,
    ),
    Design(follow_up.simulate_proportional_hazards, UNBIASED),
    Design(follow_up.simulate_heavy_censoring, UNBIASED, n_quick_replications=0),
    Design(follow_up.simulate_dependent_censoring, UNBIASED, n_quick_replications=0),
    Design(follow_up.simulate_staggered_entry, UNBIASED),
    Design(
        follow_up.simulate_entry_date_predictor,
        (*UNBIASED, *_require_subgroups("late entry")),
        n_quick_replications=0,
    ),
    Design(follow_up.simulate_heavy_ties, UNBIASED),
    Design(
        follow_up.simulate_crossing_hazards,
        (*UNBIASED, *_require_subgroups("treated", "untreated")),
        n_quick_replications=0,
    ),
    Design(
        outcome_kinds.simulate_opposite_effects,
        (*UNBIASED_CAUSES, *_require_subgroups("x0 > 0", "x0 < 0")),
        measure_forest=measures.measure_competing_risks,
    ),
    Design(
        outcome_kinds.simulate_rare_cause,
        # A prediction of 0 would nearly meet the absolute bound.
        (*UNBIASED_CAUSES, Requirement.from_tolerance("relative bias", 0.2)),
        n_replications=20,
        n_quick_replications=4,
        measure_forest=measures.measure_competing_risks,
    ),
    Design(outcome_kinds.simulate_age_scale, (NO_BIAS,), n_quick_replications=3),
    Design(
        outcome_kinds.simulate_null_treatment,
        (NO_BIAS, *_require_subgroups("treated", "untreated", tolerance=0.03)),
        n_quick_replications=3,
    ),
    # One replication's bias has a standard deviation near 0.03.
    Design(
        outcome_kinds.simulate_short_windows, (NO_BIAS,), n_replications=20, n_quick_replications=5
    ),
]
DESIGNS = {design.name: design for design in _DESIGNS}
