import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest

from orsf_ref import ObliqueSurvivalForest, survival_target

collect_ignore = ["make_version_1.py"]  # A script that imports a sibling module.


@pytest.fixture(scope="session")
def cohort():
    """Predictors with every column kind and category type, outcomes, and weights that include 0."""
    rng, n = np.random.default_rng(0), 150

    def sample_values(*values):
        return pd.Series([values[i] for i in rng.integers(len(values), size=n)], dtype=object)

    X = pd.DataFrame(
        {
            "age": np.where(rng.random(n) < 0.1, np.nan, rng.normal(60, 10, n)),
            "smokes": sample_values(True, False, None),
            'größe "x"\n': sample_values("größer", "=1+1", "\U0001f600", "a\x00b", "\udc80"),
            "stage": pd.Categorical(
                sample_values("I", "II", "III"), ["III", "I", "II"], ordered=True
            ),
            "dose": pd.Categorical(sample_values(0.1, 2, 10**20, 1e300)),
            "mixed": sample_values("low", "high", 7, 2.5),
            "code": sample_values("007", "120"),
            "constant": 1.5,
            "empty": np.nan,
        }
    )
    time = rng.exponential(size=n) / np.exp((X["stage"] == "I").to_numpy())
    weight = rng.choice([0, 0.5, 1, 3], size=n)
    return X, survival_target(time, rng.random(n) < 0.8), weight


class UnpackedModel:
    """A model file as a document and arrays. `pack` writes it with valid checksums."""

    def __init__(self, content):
        with np.load(io.BytesIO(content)) as members:
            self.arrays = dict(members)
        self.document = json.loads(self.arrays.pop("model.json"))

    def pack(self, path, text=None):
        np.savez(content := io.BytesIO(), **self.arrays)
        with zipfile.ZipFile(content, "a") as archive:
            archive.writestr("model.json", text or json.dumps(self.document))
        path.write_bytes(content.getvalue())
        return path


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.orsf"


@pytest.fixture(scope="session")
def content(cohort, tmp_path_factory):
    """The bytes of a valid file."""
    path = tmp_path_factory.mktemp("valid") / "model.orsf"
    ObliqueSurvivalForest(4, backend="numpy", random_state=0).fit(*cohort).save(path)
    return path.read_bytes()


@pytest.fixture
def unpack():
    return UnpackedModel
