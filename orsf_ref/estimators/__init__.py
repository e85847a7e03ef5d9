"""The scikit-learn estimators."""

from orsf_ref.estimators.competing_risks import ObliqueCompetingRisksForest
from orsf_ref.estimators.cox import CoxRegression
from orsf_ref.estimators.forest import ObliqueSurvivalForest

__all__ = ["CoxRegression", "ObliqueCompetingRisksForest", "ObliqueSurvivalForest"]
