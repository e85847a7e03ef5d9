"""Plumbing that knows nothing of survival analysis: errors, text, files, progress and workers."""
