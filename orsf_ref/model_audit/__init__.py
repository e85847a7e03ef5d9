"""Audit a whole model: its encoding, parameters, trees, scores and stored file options."""

from orsf_ref.model_audit.model import audit

__all__ = ["audit"]
