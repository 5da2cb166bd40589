"""Read, generate and isolate shape images."""
