"""Fit, select, edit and evaluate models."""
