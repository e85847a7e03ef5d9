"""Make `backend="auto"` select Numba for every job, so that no test depends on the cache's state.

tests/auto_backend tests the rule that this disables.
"""

from orsf_ref.ensemble.auto_backend import COMPILE_SECONDS


def pytest_configure():
    COMPILE_SECONDS.update(dict.fromkeys(COMPILE_SECONDS, 0.0))
