"""Simulations with known truths, which measure whether the forest estimates the true risk."""
