"""Evaluate a model on a file, and present the results on one HTML page."""
