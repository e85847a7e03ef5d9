"""Predict from a model file as docs/model-file.md describes, with the standard library alone."""

import ast
import json
import struct
import zipfile

STRUCT_CODES = {"<i4": "i", "<i8": "q", "<f8": "d", "|u1": "B"}


def read_npy(data):
    end = 10 + int.from_bytes(data[8:10], "little")
    header = ast.literal_eval(data[10:end].decode())
    return [
        value for (value,) in struct.iter_unpack("<" + STRUCT_CODES[header["descr"]], data[end:])
    ]


def read_model(path):
    """Return the document, with the arrays added to it and to its blocks."""
    with zipfile.ZipFile(path) as archive:
        model = json.loads(archive.read("model.json"))
        names = [name for name in archive.namelist() if name.endswith(".npy")]
        arrays = {name.removesuffix(".npy"): read_npy(archive.read(name)) for name in names}
    for block in model["blocks"]:
        trees, splits, terms, steps = (
            block[name] for name in ("n_trees", "n_splits", "n_terms", "n_steps")
        )
        lengths = {"first_leaf": trees + 1, "root": trees, "first_step": splits + trees + 1}
        lengths |= {"children": 2 * splits, "threshold": splits, "first_term": splits + 1}
        lengths |= {"column": terms, "coefficient": terms}
        lengths |= {"tick": steps, "survival": steps, "cumulative_hazard": steps}
        if block.get("has_leaf_weights"):
            lengths["leaf_weight"] = splits + trees
        if model.get("causes"):
            lengths["incidence"] = len(model["causes"]) * steps
        if members := block.get("n_members"):
            lengths["first_member"] = splits + trees + 1
            lengths |= {"member_row": members, "member_count": members}
        for name, length in lengths.items():
            block[name], arrays[name] = arrays[name][:length], arrays[name][length:]
    if model.get("follow_up"):
        names = [name for name in arrays if name.startswith("follow_up_")]
        model["follow_up"] |= {name.removeprefix("follow_up_"): arrays[name] for name in names}
    return model | {name: arrays[name] for name in ("centre", "scale", "varies", "event_times")}


def encode_cell(column, cell):
    if column["kind"] == "numeric":
        lower, upper = column.get("limits") or (cell, cell)
        return [min(max(cell, lower), upper)]
    if column["kind"] == "unordered":
        return [cell == label for label in column["labels"][1:]] or [0]
    return [column["labels"].index(cell)]


def encode_row(model, row):
    """Encode a dict of cells, in which None is a missing value."""
    x = []
    for column in model["columns"]:
        cell, labels = row[column["name"]], column["labels"]
        is_missing = cell is None or (bool(labels) and cell not in labels)
        if column["fill"] is None:
            x.append(0)
        elif column.get("scores"):
            scores = column["scores"][0 if is_missing else labels.index(cell) :: len(labels)]
            x += [None if is_missing else score for score in scores]
        else:
            x += encode_cell(column, column["fill"] if is_missing else cell)
        if column.get("has_indicator"):
            x.append(is_missing)
    moments = zip(x, model["centre"], model["scale"], model["varies"], strict=True)
    return [
        (value - centre) / scale if varies and value is not None else 0
        for value, centre, scale, varies in moments
    ]


def find_leaves(model, row):
    """Yield the block, the tree's index in it, and the row's leaf, for each tree."""
    x = encode_row(model, row)
    for block in model["blocks"]:
        for tree, node in enumerate(block["root"]):
            while node >= 0:
                terms = range(block["first_term"][node], block["first_term"][node + 1])
                projection = sum(block["coefficient"][t] * x[block["column"][t]] for t in terms)
                node = block["children"][2 * node + (projection > block["threshold"][node])]
            yield block, tree, -1 - node


def compute_mean_curve(model, reached, curve, time, cause=1):
    """Average a curve at one time over some results of `find_leaves`.

    `curve` is "survival", "cumulative_hazard", or the "incidence" of the number `cause`.
    """
    values, weights = [], []
    for block, _, leaf in reached:
        value = 1.0 if curve == "survival" else 0.0
        for step in range(block["first_step"][leaf], block["first_step"][leaf + 1]):
            if model["event_times"][block["tick"][step]] <= time:
                value = block[curve][(cause - 1) * block["n_steps"] + step]
        weights.append(block["leaf_weight"][leaf] if "leaf_weight" in block else 1)
        values.append(weights[-1] * value)
    return sum(values) / sum(weights)


def pool_rows(model, reached):
    """With entry times, return the weight of each row of the follow-up (clause 7.7)."""
    rows = model["follow_up"]
    subject = rows.get("subject", range(rows["n_rows"]))
    n_subjects = len(set(subject))
    alpha = [weight / n_subjects for weight in rows["weight"]]
    for block, _, leaf in reached:
        members = slice(block["first_member"][leaf], block["first_member"][leaf + 1])
        counts = dict(
            zip(block["member_row"][members], block["member_count"][members], strict=True)
        )
        size = sum({subject[row]: count for row, count in counts.items()}.values())
        for row, count in counts.items():
            alpha[row] += count * rows["weight"][row] / size
    return alpha


def compute_pooled_curves(model, reached, start, time):
    """With entry times, return the survival and each cause's incidence from `start` to `time`."""
    rows, alpha = model["follow_up"], pool_rows(model, reached)
    table = list(
        zip(alpha, rows["entry"], rows["time"], rows.get("cause", rows["event"]), strict=True)
    )
    survival, incidence = 1.0, [0.0] * max(len(model["causes"]), 1)
    for t in (t for t in model["event_times"] if start < t <= time):
        at_risk = sum(weight for weight, entry, end, _ in table if entry < t <= end)
        for weight, _, end, cause in table:
            if cause and end == t:
                incidence[cause - 1] += survival * weight / at_risk
        survival = 1 - sum(incidence)
    return survival, incidence
