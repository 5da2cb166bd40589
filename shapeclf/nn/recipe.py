"""Training settings, and the learning-rate schedule they describe."""

from typing import Literal

import msgspec

from shapeclf.errors import ShapeclfError

WARM_UP = 0.1  # The share of a one-cycle run during which the rates rise.


class Recipe(msgspec.Struct, frozen=True, kw_only=True):
    """How to train with Adam. The defaults converge in few epochs; `PAPER` is the paper's.

    Attributes
    ----------
    batch_size
        Images a step, over all processes.
    rate, element_rate
        Peak learning rates. The second is for hit-or-miss elements, whose weights are about a
        hundred times a convolution's and so need longer steps.
    schedule
        ``"one-cycle"`` rises, then falls to zero at the last epoch or the end of the budget.
    patience
        Stop after this many epochs without a better validation result.
    enough
        Stop once validation is flawless, with a loss under this.
    budget, clock
        Stop after this many seconds, of ``"wall"`` or ``"cpu"`` time, counted across resumptions.
    """

    epochs: int = 20
    batch_size: int = 64
    rate: float = 0.003
    element_rate: float = 0.05
    schedule: Literal["one-cycle", "constant"] = "one-cycle"
    patience: int | None = None
    enough: float = 0.0
    budget: float | None = None
    clock: Literal["wall", "cpu"] = "wall"
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size", "rate", "element_rate", "patience", "budget"):
            value = getattr(self, name)
            if value is not None and not value > 0:
                raise ShapeclfError(f"{name} is {value}; give a number above 0.")
        if self.schedule not in ("one-cycle", "constant"):
            raise ShapeclfError(
                f"schedule={self.schedule!r} is unknown; use one-cycle or constant."
            )
        if self.clock not in ("wall", "cpu"):
            raise ShapeclfError(f"clock={self.clock!r} is unknown; use wall or cpu.")
        if self.seed < 0:
            raise ShapeclfError(f"seed is {self.seed}; give 0 or more.")

    def rate_factor(self, done: float) -> float:
        """Return the share of the peak rates to use when ``done`` (0 to 1) of the run is over.

        >>> [round(Recipe().rate_factor(done), 2) for done in (0.05, 0.1, 0.55, 1)]
        [0.5, 1.0, 0.5, 0.0]
        """
        if self.schedule == "constant":
            return 1.0
        return max(0.0, min(done / WARM_UP, (1 - done) / (1 - WARM_UP)))


PAPER = Recipe(epochs=150, rate=0.001, element_rate=0.001, schedule="constant")
ONE_LAYER = Recipe(epochs=12, batch_size=32, rate=0.006, element_rate=0.03, patience=8, enough=0.01)
