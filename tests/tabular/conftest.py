from tests.cli.conftest import _own_folder, fitted, forest  # noqa: F401
