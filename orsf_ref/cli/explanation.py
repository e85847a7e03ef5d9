"""What `orsf explain` computes for each row, and the background that it compares rows with."""

from dataclasses import dataclass, replace
from pathlib import Path

import click
import numpy as np

from orsf_ref.base import BaseForest
from orsf_ref.cli.loading import choose_file_format
from orsf_ref.cli.options import ModelInputs
from orsf_ref.cli.prediction_request import PredictionRequest
from orsf_ref.cli.tabular.outcomes import read_non_negative
from orsf_ref.cli.tabular.prediction import PredictorReader
from orsf_ref.cli.tabular.schema import InputSchema
from orsf_ref.cli.tabular.sources import open_source
from orsf_ref.cli.tabular.text_files import STANDARD_INPUT
from orsf_ref.core.arrays import Floats
from orsf_ref.importance.explainer import Explainer
from orsf_ref.perturbation.rows import ScoredRows
from orsf_ref.predictions import Predictions
from orsf_ref.utils.progress import show_progress

MIN_OWN_BACKGROUND = 30
"""The minimum number of rows in a file that is its own background by default."""


@dataclass(frozen=True)
class ExplanationRequest(PredictionRequest):
    """Each prediction, followed by its base value and by the Shapley values of the `predictors`."""

    explainer: Explainer
    predictors: tuple[str, ...]

    def get_column_names(self) -> list[str]:
        """Return a name for each column of `evaluate`."""
        return [
            column
            for name in super().get_column_names()
            for column in (name, f"base_{name}", *(f"shap_{name}_{x}" for x in self.predictors))
        ]

    def evaluate(self, predictions: Predictions, start: float | Floats | None) -> Floats:
        """Return the values for the rows of `predictions`. The explainer has its own `start`."""
        x = predictions.x[:]
        with show_progress("Explaining", len(x), progress=None) as advance:
            predicted, values = self.explainer.explain(x, advance)
        base = np.broadcast_to(self.explainer.base_values, predicted.shape)
        columns = np.concatenate([predicted[:, None], base[:, None], values], axis=1)
        return np.moveaxis(columns, 1, -1).reshape(len(x), -1)


def read_background(
    inputs: ModelInputs, path: Path | None, forest: BaseForest, schema: InputSchema
) -> ScoredRows:
    """Read the file at `path`, or by default the file to explain, with the weights of `schema`."""
    if (file := path or inputs.file) == STANDARD_INPUT == inputs.file:
        raise click.UsageError("Standard input can be read only once. Name a --background file.")
    names, weight = forest.encoding_.names, None
    file_format = choose_file_format(replace(inputs, file=file), names, schema)
    with open_source(file, names, file_format) as source:
        reader = PredictorReader(forest.encoding_, source, schema, forest.unknown_categories)
        table = source.read_all(reader.categories)
    if path is None and len(table.line_numbers) < MIN_OWN_BACKGROUND:
        raise click.UsageError(
            f"With fewer than {MIN_OWN_BACKGROUND} rows, the file cannot be its own reference. "
            "Name a --background file, such as the training file."
        )
    note = " The model has case weights: name a --background with them, or pass --no-weights."
    indices = source.header.find_all([schema.weights], note) if schema.weights else []
    reader.apply_stored_decimal_mark(table, indices)
    if len(indices):
        weight = read_non_negative(table[indices[0]], source.numbers, schema.missing, "a weight")
    X = reader.read(table, weight)
    reader.check_file()
    click.echo(f"The base values are the mean predictions for the rows of {file}.", err=True)
    return ScoredRows.encode(forest, X, None, weight, out_of_bag=False)
