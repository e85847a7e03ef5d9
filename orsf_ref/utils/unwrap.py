"""Find the model inside scikit-learn's pipelines and searches, which hide its methods."""

from typing import Any


def split_model(estimator: Any) -> tuple[list[Any], Any]:
    """Return the transformers of `estimator` in order, and its innermost fitted model."""
    from sklearn.pipeline import Pipeline

    if isinstance(estimator, Pipeline):
        transformers, model = split_model(estimator[-1])
        return [estimator[:-1], *transformers] if len(estimator) > 1 else transformers, model
    if hasattr(estimator, "best_estimator_") and not hasattr(estimator, "predict_survival"):
        return split_model(estimator.best_estimator_)
    return [], estimator


def unwrap_model(estimator: Any, X: Any) -> tuple[Any, Any]:
    """Return the innermost fitted model of `estimator`, and `X` as that model receives it."""
    transformers, model = split_model(estimator)
    for transformer in transformers:
        X = transformer.transform(X)
    return model, X
