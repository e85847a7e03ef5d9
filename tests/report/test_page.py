import base64
from html.parser import HTMLParser
from pathlib import Path
from unittest.mock import patch
from xml.etree import ElementTree

import numpy as np
import pytest

from orsf_ref import metrics
from orsf_ref.ensemble.out_of_bag import OutOfBagMasks
from orsf_ref.inputs import EncodedData, Encoding
from tests.cli.helpers import FIT, create_cohort, run_command, save_csv


class Page(HTMLParser):
    def __init__(self, name):
        super().__init__()
        self.tags, self.links, self.text, self.rows = set(), [], "", []
        self.is_in_cell, self.alternatives = False, ""
        self.feed(Path(name).read_text("utf-8"))
        data = [link.partition(",")[2] for link in self.links if link.startswith("data:")]
        self.images = [ElementTree.fromstring(base64.b64decode(image)) for image in data]

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "tr":
            self.rows.append([])
        elif tag in ("th", "td"):
            self.rows[-1].append("")
            self.is_in_cell = True
        self.alternatives += dict(attributes).get("alt", "")
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data
        if self.is_in_cell:
            self.rows[-1][-1] += data

    def handle_endtag(self, tag):
        self.is_in_cell &= tag not in ("th", "td")

    def find_rows(self, label):
        """Return the other cells of each table row whose first cell is `label`."""
        return [cells for first, *cells in self.rows if first == label]


def test_report_on_training_file_is_self_contained_and_has_no_row(forest, fitted):
    run_command(
        "report", "model.orsf", "cohort.csv", "-o", "a.html", "--times", "300,900", "--effects", 2
    )
    page, (_, X, y) = Page("a.html"), fitted
    concordance = metrics.concordance_index(y, forest.out_of_bag(X, y).predict())
    assert f"Harrell's C is {concordance:.3f}" in page.text
    assert "Accuracy, out of bag" in page.text
    assert f"{np.median(X['age']):.1f} (" in page.text
    assert sum("Predicted risk" in "".join(image.itertext()) for image in page.images) == 2
    assert page.alternatives.count("Mean predicted risk") == 2
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert not any(identifier in page.text for identifier in create_cohort()["id"])


@pytest.mark.parametrize(("seed", "mask_count"), [(0, 1), (1, 0)], ids=["training", "held out"])
def test_report_encodes_fingerprints_and_masks_table_once(seed, mask_count, forest):
    def spy_on(owner, name):
        return patch.object(owner, name, autospec=True, side_effect=getattr(owner, name))

    file = save_csv(create_cohort(seed=seed))
    with (
        spy_on(Encoding, "transform") as transform,
        spy_on(EncodedData, "compute_fingerprint") as fingerprint,
        spy_on(OutOfBagMasks, "__init__") as build_masks,
    ):
        run_command("report", "model.orsf", file, "-o", "a.html", "--times", "300,900", "--no-cox")
    # The other calls encode the grid of one predictor, for its partial dependence.
    assert sum(call.args[1].shape[1] > 1 for call in transform.call_args_list) == 1
    assert (fingerprint.call_count, build_masks.call_count) == (1, mask_count)


def test_report_with_markup_in_names_escapes_it():
    name, label = '"><script>$x^$', "<u>漢字{{1}}"

    def create_markup_cohort(seed):
        frame = create_cohort(seed=seed)
        return frame.assign(**{name: np.where(frame.pop("bili") > 1, label, "&amp;")})

    run_command("fit", save_csv(create_markup_cohort(0)), *FIT, "-o", "m.orsf")
    run_command(
        "report", "m.orsf", save_csv(create_markup_cohort(1)), "-o", "a.html", "--effects", 1
    )
    page = Page("a.html")
    assert "Accuracy, held out" in page.text
    assert not page.tags & {"script", "u"}
    for text in page.text, "".join(page.images[-1].itertext()):
        assert name in text
        assert label in text
