"""Save a fitted forest as arrays and JSON, and load it with full validation."""

from orsf_ref.model_file.errors import ModelFileError
from orsf_ref.model_file.reading import SavedModel, read_model
from orsf_ref.model_file.writing import write_model

__all__ = ["ModelFileError", "SavedModel", "read_model", "write_model"]
