"""The Cox-Time network, by pycox."""

import warnings
from typing import Any

import numpy as np

from orsf_ref.core.arrays import Floats
from paper.learners.learner import Prediction, compute_risk, time_learner
from paper.protocol import Split

WIDE_LAYER_COUNTS = (1, 1, 1, 1, 2, 3, 4, 5)
"""For the networks of 1 to 8 layers, how many have the full width. The later ones have half."""


def run_cox_time(split: Split) -> Prediction:
    """Select a shape and a number of epochs on a quarter of the rows, and then fit all rows."""
    import pycox
    import torch
    from pycox.models.cox_time import CoxTime, MLPVanillaCoxTime
    from torchtuples import tuplefy
    from torchtuples.callbacks import EarlyStopping

    for message in "Using a non-tuple sequence", "This overload of add", ".* is not writable":
        warnings.filterwarnings("ignore", message, module="torchtuples")  # It predates torch 2.
    torch.set_num_threads(1)
    np.random.seed(split.run)  # noqa: NPY002 - pycox draws its controls from the global state.
    train, test = (x.astype(np.float32) for x in split.encode_predictors())
    held_out = np.random.default_rng(split.run).permutation(len(train)) < len(train) / 4
    transform = CoxTime.label_transform()
    time, event = transform.fit_transform(split.y_train["time"], split.y_train["event"])

    def create_network(shape: list[int]) -> Any:
        return CoxTime(MLPVanillaCoxTime(train.shape[1], shape, dropout=0.1), labtrans=transform)

    def validate_shape(shape: list[int]) -> tuple[float, int, list[int]]:
        stop = EarlyStopping(patience=10, checkpoint_model=False, load_best=False, rm_file=False)
        log = create_network(shape).fit(
            train[~held_out],
            (time[~held_out], event[~held_out]),
            batch_size=32,
            epochs=500,
            callbacks=[stop],
            verbose=False,
            val_data=tuplefy(train[held_out], (time[held_out], event[held_out])),
        )
        loss = log.to_pandas()["val_loss"]
        return loss.min(), int(loss.argmin()) + 1, shape

    def fit() -> Any:
        _, n_epochs, shape = min(map(validate_shape, list_shapes(split.max_features)))
        model = create_network(shape)
        model.fit(train, (time, event), batch_size=32, epochs=n_epochs, verbose=False)
        model.compute_baseline_hazards()
        return model

    def predict(model: Any) -> Floats:
        curves = model.predict_surv_df(test)
        return compute_risk(split.times * (1 + 1e-6), curves.index, curves.T)  # pycox rounds times.

    create_network([1])  # The first optimiser imports much of torch, which must not be timed.
    torch.manual_seed(split.run)
    return time_learner(pycox, fit, predict)


def list_shapes(width: int) -> list[list[int]]:
    """Return the number of units in each layer of each candidate network.

    >>> list_shapes(4)[:2], list_shapes(4)[-1]
    ([[4], [4, 2]], [4, 4, 4, 4, 4, 2, 2, 2])
    """
    half = max(round(width / 2), 1)
    return [[width] * n + [half] * (depth - n) for depth, n in enumerate(WIDE_LAYER_COUNTS, 1)]
