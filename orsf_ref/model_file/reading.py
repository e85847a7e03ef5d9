"""Read a fitted forest from a file, which may be damaged or malicious."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from orsf_ref.core import Block, Forest, Outcome, Settings, TreeArrays
from orsf_ref.core.arrays import Ints, make_read_only
from orsf_ref.core.follow_up import FollowUp
from orsf_ref.core.settings import PairedSettings
from orsf_ref.core.trees import LeafRows
from orsf_ref.ensemble.fitted_forest import FittedForest, TrainingRecord
from orsf_ref.inputs import Column, Encoding
from orsf_ref.inputs.ranges import ValueRanges
from orsf_ref.model_file.archive import open_archive, open_member, read_array
from orsf_ref.model_file.checks import check_model, check_subjects
from orsf_ref.model_file.errors import ModelFileError, require
from orsf_ref.model_file.frames import decode_frame
from orsf_ref.model_file.json_values import decode_value
from orsf_ref.model_file.parameters import decode_parameters
from orsf_ref.model_file.schema import DOCUMENT_NAME, FORMAT, RANGE_DTYPES, VERSION, Document, Label
from orsf_ref.registry.solver_options import SolverRecord


@dataclass(frozen=True)
class SavedModel:
    """The contents of a model file."""

    estimator: str
    """The name of the estimator's class."""
    parameters: dict[str, Any]
    forest: FittedForest


def read_model(path: str | os.PathLike[str]) -> SavedModel:
    """Read and validate a model file. Raise `ModelFileError` if it is invalid."""
    try:
        with open_archive(Path(path)) as archive:
            with open_member(archive, DOCUMENT_NAME) as member:
                text = member.read()
            document = parse_document(text)
            layouts = document.compute_layouts()
            arrays = {name: read_array(archive, name, layout) for name, layout in layouts.items()}
        blocks, causes = tuple(_split_blocks(document, arrays)), tuple(document.causes)
        follow_up = _build_follow_up(arrays, causes) if document.follow_up else None
        trees = Forest(blocks, arrays["event_times"], document.max_time, causes, follow_up)
        return build_model(
            document, trees, _build_encoding(document, arrays), arrays.get("subject")
        )
    except ModelFileError as error:
        problem = str(error)
    except RecursionError:
        problem = f"{DOCUMENT_NAME} is nested too deeply"
    raise ModelFileError(f"Cannot load {os.fspath(path)!r}: {problem}.")


def parse_document(text: bytes) -> Document:
    """Validate the format and its version, and then every field."""
    try:
        data = json.loads(text.decode(), parse_constant=_reject_constant)
    except ValueError as error:
        raise ModelFileError(f"{DOCUMENT_NAME} is not JSON ({error})") from None
    require(isinstance(data, dict) and data.get("format") == FORMAT, "it is not an orsf-ref model")
    version = data.get("version")
    require(type(version) is int and version >= 1, "it has no valid version")
    require(
        version <= VERSION,
        f"it has format version {version!s:.20}, and this release reads up to version {VERSION}. "
        "Upgrade orsf-ref",
    )
    try:
        return Document.model_validate(data)
    except ValidationError as error:
        first_error = error.errors()[0]
        location = "/".join(map(str, [DOCUMENT_NAME, *first_error["loc"]]))
        problem = first_error["msg"].removeprefix("Value error, ")
        raise ModelFileError(f"{location!r:.120} is not valid: {problem}") from None


def build_model(
    document: Document, trees: Forest, encoding: Encoding, subject: Ints | None
) -> SavedModel:
    """Validate the arrays, and combine them with the fields of the document."""
    check_model(trees, encoding)
    options = {name: decode_value(data) for name, data in document.solver.options.items()}
    solver = SolverRecord(document.solver.name, options, document.solver.gives_p_values)
    forest = FittedForest(
        trees=trees,
        encoding=encoding,
        training=TrainingRecord(**dict(document.training)),
        solver=solver,
        backend_name=document.backend,
        oob_score=document.oob_score,
        trials=None if document.trials is None else decode_frame(document.trials),
        notes=document.notes,
        subject=subject,
        is_exported=document.is_exported,
    )
    check_subjects(forest)
    return SavedModel(document.estimator, decode_parameters(document.parameters, solver), forest)


def _reject_constant(name: str) -> None:
    raise ValueError(f"{name} is not a number")


def _build_encoding(document: Document, arrays: dict[str, NDArray[Any]]) -> Encoding:
    columns = tuple(
        Column(**{name: tuple(v) if isinstance(v, list) else v for name, v in column})  # type: ignore[arg-type]
        for column in document.columns
    )
    ranges = None
    if document.has_ranges:
        ranges = ValueRanges(**{name: _get_array(arrays, f"range_{name}") for name in RANGE_DTYPES})
    moments = arrays["centre"], arrays["scale"], _get_array(arrays, "varies")
    return Encoding(columns, document.has_names, *moments, ranges=ranges)


def _build_follow_up(arrays: dict[str, NDArray[Any]], causes: tuple[Label, ...]) -> FollowUp:
    names = (name for name in arrays if name.startswith("follow_up_"))
    fields = {n.removeprefix("follow_up_"): make_read_only(_get_array(arrays, n)) for n in names}
    weight = fields.pop("weight")
    return FollowUp(Outcome(**fields, causes=causes), weight)


def _get_array(arrays: dict[str, NDArray[Any]], name: str) -> NDArray[Any]:
    """Return a member, as booleans if it is stored as bytes."""
    if (array := arrays[name]).dtype != np.uint8:
        return array
    require(array.max() <= 1, f"{name} contains a value other than 0 and 1")
    return array.view(np.bool_)


def _split_blocks(document: Document, arrays: dict[str, NDArray[Any]]) -> Iterator[Block]:
    """Yield each block, with views of its slices of the concatenated arrays."""
    remaining, n_causes = dict(arrays), len(document.causes)
    for block in document.blocks:
        views = {}
        for name, layout in block.compute_layouts(document.n_encoded, n_causes).items():
            if name in arrays:
                views[name], remaining[name] = np.split(remaining[name], [layout.shape[0]])
        yield Block(
            (PairedSettings if block.paired_samples else Settings)(**dict(block.settings)),
            int(block.seed),
            range(block.first_tree, block.first_tree + block.n_trees),
            TreeArrays._make(views[name] for name in TreeArrays._fields),
            views["significant"],
            views["leaf_weight"] if block.has_leaf_weights else None,
            views["incidence"].reshape(n_causes, block.n_steps) if n_causes else None,
            LeafRows._make(views[name] for name in LeafRows._fields) if block.n_members else None,
        )
