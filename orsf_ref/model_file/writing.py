"""Write a fitted forest to a model file."""

import json
import os
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from orsf_ref.core import Block
from orsf_ref.core.follow_up import FollowUp
from orsf_ref.ensemble.fitted_forest import FittedForest
from orsf_ref.model_file.archive import create_member_info, open_archive, open_member, write_array
from orsf_ref.model_file.errors import ModelFileError, require
from orsf_ref.model_file.frames import encode_frame
from orsf_ref.model_file.json_values import encode_value
from orsf_ref.model_file.parameters import encode_parameters
from orsf_ref.model_file.reading import SavedModel, build_model, parse_document
from orsf_ref.model_file.schema import DOCUMENT_NAME, FORMAT, RANGE_DTYPES, VERSION
from orsf_ref.registry import OUR_DISTRIBUTION
from orsf_ref.utils.atomic import atomic_write, check_replaceable, is_other_kind
from orsf_ref.utils.notes import INPUT_SCHEMA_KEY

EXACT_DESCRIPTION = "a model of patient-level data"
EXPORTED_DESCRIPTION = "an exported model"


def write_model(
    path: str | os.PathLike[str],
    model: SavedModel,
    notes: Mapping[str, Any] | None = None,
    *,
    overwrite: bool = False,
) -> None:
    """Write a model file with `notes`, by default the forest's. Raise if it would not load.

    Exact and exported models are two kinds of file. A file of another kind is replaced only if
    `overwrite` is set, and an exact model does not inherit its permissions.
    """
    is_exported = model.forest.is_exported
    is_same_kind = partial(is_model_file, is_exported=is_exported)
    if not overwrite:
        description = EXPORTED_DESCRIPTION if is_exported else EXACT_DESCRIPTION
        check_replaceable(Path(path), description, is_same_kind)
    try:
        text = json.dumps(_encode_model(model, notes), indent=1, allow_nan=False)
        document = parse_document(text.encode())
        build_model(document, model.forest.trees, model.forest.encoding, model.forest.subject)
    except ModelFileError as error:
        raise ModelFileError(f"Cannot save this forest: {error}.") from None

    chunks = _collect_chunks(model.forest)
    keep_permissions = is_exported or not is_other_kind(Path(path), is_same_kind)
    with (
        atomic_write(path, private=not is_exported, keep_permissions=keep_permissions) as file,
        zipfile.ZipFile(file, "w") as archive,
    ):
        archive.writestr(create_member_info(DOCUMENT_NAME), text)
        for name, layout in document.compute_layouts().items():
            write_array(archive, name, layout, chunks[name])


def is_model_file(path: Path, *, is_exported: bool) -> bool:
    """Return whether `path` declares a model of this kind, in any version. No array is read."""
    try:
        with open_archive(path) as archive, open_member(archive, DOCUMENT_NAME) as member:
            document = json.load(member)
    except ModelFileError:
        return False
    is_model = isinstance(document, dict) and document.get("format") == FORMAT
    return is_model and document.get("is_exported", False) == is_exported


def _collect_chunks(forest: FittedForest) -> dict[str, list[Any]]:
    """Return the consecutive parts of every array that the document can declare."""
    trees, encoding = forest.trees, forest.encoding
    arrays = {name: getattr(encoding, name) for name in ("centre", "scale", "varies")}
    arrays |= {"event_times": trees.event_times, "subject": forest.subject}
    if encoding.ranges:
        arrays |= {f"range_{name}": getattr(encoding.ranges, name) for name in RANGE_DTYPES}
    if follow_up := trees.follow_up:
        fields = {**vars(follow_up.outcome), "weight": follow_up.weight}
        arrays |= {f"follow_up_{name}": array for name, array in fields.items()}
    chunks = {name: [array] for name, array in arrays.items()}
    for block in trees.blocks:
        arrays = block.arrays._asdict() | (block.leaf_rows._asdict() if block.leaf_rows else {})
        arrays |= {n: getattr(block, n) for n in ("significant", "leaf_weight", "incidence")}
        for name, array in arrays.items():
            if array is not None:
                chunks.setdefault(name, []).append(array)
    return chunks


def _merge_notes(current: dict[str, Any], notes: Mapping[str, Any] | None) -> Any:
    """Return `notes` as JSON data, with the input schema of `current` unless they have one."""
    # Without the input schema, the command line would read a missing-value code as a number.
    schema = {key: value for key, value in current.items() if key == INPUT_SCHEMA_KEY}
    try:
        merged = schema | dict(current if notes is None else notes)
        return json.loads(json.dumps(merged, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise ModelFileError(f"notes must be a JSON-serializable dict ({error})") from None


def _encode_model(model: SavedModel, notes: Mapping[str, Any] | None) -> dict[str, Any]:
    forest = model.forest
    solver, trials = forest.solver, forest.trials
    return {
        "format": FORMAT,
        "version": VERSION,
        "written_by": f"{OUR_DISTRIBUTION} {version(OUR_DISTRIBUTION)}",
        "estimator": model.estimator,
        "parameters": encode_parameters(model.parameters, forest.trees.blocks[0].seed),
        "solver": {
            "name": solver.name,
            "options": {name: encode_value(value) for name, value in solver.options.items()},
            "gives_p_values": bool(solver.gives_p_values),
        },
        "backend": forest.backend_name,
        "training": asdict(forest.training),
        "oob_score": forest.oob_score,
        "notes": _merge_notes(forest.notes, notes),
        "has_names": forest.encoding.has_names,
        "columns": [column._asdict() for column in forest.encoding.columns],
        "n_encoded": len(forest.encoding.centre),
        "n_event_times": len(forest.trees.event_times),
        "max_time": forest.trees.max_time,
        "blocks": [_encode_block(block) for block in forest.trees.blocks],
        "trials": None if trials is None else encode_frame(trials),
        "has_subjects": forest.subject is not None,
        "has_ranges": forest.encoding.ranges is not None,
        "is_exported": forest.is_exported,
        "causes": _encode_causes(forest.trees.causes),
        "follow_up": _encode_follow_up(forest.trees.follow_up),
    }


def _encode_causes(causes: Sequence[object]) -> list[Any]:
    labels = [encode_value(label) for label in causes]
    for label, encoded in zip(causes, labels, strict=True):
        problem = f"the cause {label!r:.80} is not text, a boolean or a finite number"
        require(isinstance(encoded, str | int | float), problem)
    return labels


def _encode_follow_up(follow_up: FollowUp | None) -> dict[str, Any] | None:
    if follow_up is None:
        return None
    return {"n_rows": len(follow_up.weight), "has_subjects": follow_up.outcome.subject is not None}


def _encode_block(block: Block) -> dict[str, Any]:
    require(block.trees.step == 1, "a block's trees are not numbered consecutively")
    return {
        "settings": {name: encode_value(value) for name, value in asdict(block.settings).items()},
        "seed": str(block.seed),
        "first_tree": block.trees.start,
        "n_trees": len(block.trees),
        "n_splits": len(block.arrays.threshold),
        "n_terms": len(block.arrays.column),
        "n_steps": len(block.arrays.tick),
        "has_leaf_weights": block.leaf_weight is not None,
        "paired_samples": block.settings.paired_samples,
        "n_members": len(block.leaf_rows.member_row) if block.leaf_rows else 0,
    }
