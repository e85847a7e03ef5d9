from tests.cli.conftest import _use_temporary_directory, fitted, forest  # noqa: F401
