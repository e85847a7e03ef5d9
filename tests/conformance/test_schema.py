"""The validation of protocol messages."""

import re

import numpy as np
import pytest

from orsf_ref.core import TreeArrays
from orsf_ref_conformance.messages import read_table, read_trees
from orsf_ref_conformance.schema import Handshake, validate_message

DATA = {"x": [[0], [1]], "time": [1, 2], "event": [1, 0], "weight": [1, 1]}
TREES = {name: [] for name in TreeArrays._fields}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": [[0], [float("inf")]]}, "at x.1.0: Input should be a finite number, got inf"),
        ({"weight": [1, -1]}, "at weight.1: Input should be greater than or equal to 0, got -1"),
        ({"event": [1, 2]}, "got 2; event must hold 0 and 1 only"),
        ({"entry": [0, 2]}, "entry must be at least 0, and below time"),
        ({"cause": [1, 1], "n_causes": 2}, "cause must be from 1 to n_causes for an event"),
        ({"cause": [1, 0]}, "cause must be from 1 to n_causes for an event"),
    ],
)
def test_read_table_with_invalid_element_reports_its_index(change, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        read_table(DATA | change)


def test_read_table_with_floats_for_events_and_arrays_for_lists_succeeds():
    table = read_table(DATA | {"event": [1.0, 0.0], "x": np.array([[0], [1]])})
    assert (table.outcome.event.tolist(), table.x.dtype) == ([True, False], float)


def test_read_trees_with_whole_floats_and_nan_succeeds():
    trees = read_trees(TREES | {"root": [-1.0], "threshold": [None, "NaN"]})
    assert (trees.root.tolist(), trees.root.dtype, trees.children.shape) == ([-1], np.int32, (0, 2))
    assert np.isnan(trees.threshold).all()


@pytest.mark.parametrize("root", [[0.5], [2**31], [None], [[0]], 0])
def test_read_trees_with_invalid_integers_raises(root):
    with pytest.raises(ValueError, match="root must hold whole numbers"):
        read_trees(TREES | {"root": root})


def test_validate_message_with_missing_fields_lists_all():
    with pytest.raises(ValueError, match="the handshake needs draws, name"):
        validate_message(Handshake, {"protocol": 1.0, "operations": []}, "the handshake")
