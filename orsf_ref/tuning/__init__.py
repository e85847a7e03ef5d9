"""A forest that selects its hyperparameters by their out-of-bag accuracy."""

from orsf_ref.tuning.candidates import default_candidates
from orsf_ref.tuning.estimator import TunedObliqueCompetingRisksForest, TunedObliqueSurvivalForest

__all__ = ["TunedObliqueCompetingRisksForest", "TunedObliqueSurvivalForest", "default_candidates"]
