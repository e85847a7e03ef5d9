"""Recompute a forest from its training data with `orsf_ref.reference`, one node at a time."""

from orsf_ref.auditing.forest import audit_block, audit_forest, audit_trees
from orsf_ref.auditing.report import AuditReport, Violation

__all__ = ["AuditReport", "Violation", "audit_block", "audit_forest", "audit_trees"]
