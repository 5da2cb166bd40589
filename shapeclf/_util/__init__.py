"""Plumbing: kernels, stored arrays, processes, progress and safe output."""
