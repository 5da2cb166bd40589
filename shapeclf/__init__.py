"""Readable classifiers for shape images."""
