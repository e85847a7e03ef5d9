"""Create an estimator from a model file."""

import os
from inspect import signature

from orsf_ref.base import BaseForest
from orsf_ref.estimators import ObliqueCompetingRisksForest, ObliqueSurvivalForest
from orsf_ref.inputs.messages import warn_about_input
from orsf_ref.model_file import ModelFileError, read_model
from orsf_ref.tuning import TunedObliqueCompetingRisksForest, TunedObliqueSurvivalForest

_ESTIMATORS: dict[str, type[BaseForest]] = {
    estimator.__name__: estimator
    for estimator in (
        ObliqueSurvivalForest,
        TunedObliqueSurvivalForest,
        ObliqueCompetingRisksForest,
        TunedObliqueCompetingRisksForest,
    )
}


def load(path: str | os.PathLike[str]) -> BaseForest:
    """Read a forest that `save` wrote. The whole file is validated, and none of it is executed.

    Neither the backend nor the solver that grew the forest has to be installed.

    Raises
    ------
    ModelFileError
        If the file is not a model, is damaged, or needs a newer release. It is a ValueError.
    """
    saved = read_model(path)
    estimator = _ESTIMATORS[saved.estimator]
    if unknown := sorted(set(saved.parameters) - set(signature(estimator).parameters)):
        raise ModelFileError(
            f"Cannot load {os.fspath(path)!r}: {saved.estimator} has no parameters {unknown!r:.80}."
        )
    forest = saved.forest
    if forest.is_version_1 and forest.training.weighted:
        warn_about_input(
            f"{os.fspath(path)!r} was fitted with case weights by orsf-ref 0.1.0, which does not "
            "weight the leaves, and overstates risks where events have small weights. It predicts "
            "as it did then. Refit it."
        )
    model = estimator(**saved.parameters)
    model.fitted_forest_ = saved.forest
    return model
