"""Export a model that can be published: a student forest that is fitted to synthetic rows."""

from orsf_ref.publishing.export import ExportResult, export_model
from orsf_ref.publishing.fidelity import Fidelity

__all__ = ["ExportResult", "Fidelity", "export_model"]
