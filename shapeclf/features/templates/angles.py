"""A quick arctangent for the first layer's kernels."""

from shapeclf._util.jit import kernel


@kernel(fastmath=True, inline="always")
def heading(x: float, y: float) -> float:
    """The direction of a vector in turns, from -0.5 to 0.5, to within a thousandth of a degree."""
    ratio = min(abs(x), abs(y)) / (max(abs(x), abs(y)) + 1e-30)
    square = ratio * ratio
    turn = 0.0033160 * square - 0.0135493
    turn = ratio * (((turn * square + 0.0286703) * square - 0.0525688) * square + 0.1591336)
    turn = 0.25 - turn if abs(y) > abs(x) else turn
    turn = 0.5 - turn if x < 0 else turn
    return -turn if y < 0 else turn
