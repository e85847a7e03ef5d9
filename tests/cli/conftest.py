import pytest

from tests.cli.helpers import create_cohort, fit_with_library, save_csv


@pytest.fixture(autouse=True)
def _use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def fitted():
    return fit_with_library(create_cohort())


@pytest.fixture
def forest(fitted):
    """The library's forest, saved as model.orsf beside its training file, cohort.csv."""
    save_csv(create_cohort())
    fitted[0].save("model.orsf", notes={"recipe": {"time": "days", "event": "died"}})
    return fitted[0]
