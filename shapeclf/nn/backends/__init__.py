"""Ways to take a maximum over sliding windows: `cpu` (Numba), `cuda` (Triton) and `portable`.

Each has the same four functions, on the flattened problem that `shapeclf.morphology.kernels`
describes. `factorised` is a faster route for soft sums on the CPU, by way of convolutions.
"""
