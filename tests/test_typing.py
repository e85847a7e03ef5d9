"""What a type checker accepts and rejects in a user's program."""

import inspect
import re
from pathlib import Path

from mypy import api

import orsf_ref

ROOT = Path(__file__).parents[1]

PROGRAM = """\
import orsf_ref
from orsf_ref import Nonsense  # error
from orsf_ref import ObliqueSurvivalForest, datasets, load

X, y = datasets.load_pbc()
forest = ObliqueSurvivalForest().set_params(n_cuts=3).fit(X, y)
forest.predict_risk(X, [365]).mean()
forest.predict_rsk(X, [365])  # error
load("model.orsf").oob_scor_  # error
orsf_ref.metrics.concordance_index(y, forest.predict(X))
orsf_ref.metric  # error
"""


def test_mypy_rejects_exactly_the_misspelled_names(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    (tmp_path / "program.py").write_text(PROGRAM)
    report, _, _ = api.run([str(tmp_path / "program.py")])
    expected = [n for n, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("# error")]
    errors = re.findall(r"(?m)program\.py:(\d+): error: .*\[attr-defined\]$", report)
    assert list(map(int, errors)) == expected
    assert report.count("error:") == len(expected)


def test_public_signatures_can_be_evaluated():
    exports = [getattr(orsf_ref, name) for name in orsf_ref.__all__]
    modules = [export for export in exports if inspect.ismodule(export)]
    exports += [getattr(module, name) for module in modules for name in module.__all__]
    exports = [export for export in exports if export is not orsf_ref.metrics.UndefinedMetricError]
    signatures = [inspect.signature(export) for export in exports if callable(export)]
    assert len(signatures) > 40
