"""The turned and mirrored copies of a canvas that elements are matched against."""

import cv2
import msgspec
import numpy as np

from shapeclf.errors import ShapeclfError


class Poses(msgspec.Struct, frozen=True):
    """``rotations`` evenly spaced turns, each also mirrored if ``mirror``.

    The canvas is first smoothed by a Gaussian of ``blur`` pixels and brightened to peak at 255,
    so that a thin stroke slightly out of place still meets an element's hit cells. A ``gain``
    above 1 brightens it further, up to 255, which thickens strokes.
    """

    rotations: int = 16
    mirror: bool = True
    blur: float = 1.0
    gain: float = 1.0

    def __post_init__(self) -> None:
        if not 1 <= self.rotations <= 360:
            raise ShapeclfError(f"rotations is {self.rotations}; give a number from 1 to 360.")
        if not 0 <= self.blur <= 100:
            raise ShapeclfError(f"blur is {self.blur}; give a number of pixels from 0 to 100.")
        if not 1 <= self.gain <= 100:
            raise ShapeclfError(f"gain is {self.gain}; give a number from 1 to 100.")

    @property
    def count(self) -> int:
        """How many copies `apply` makes."""
        return self.rotations * (1 + self.mirror)

    def matrix(self, pose: int, shape: tuple[int, ...]) -> np.ndarray:
        """The 2×3 map from x, y on a canvas of ``shape`` to x, y on its copy number ``pose``."""
        mirrored, turn = divmod(pose, self.rotations)
        centre = (shape[1] - 1) / 2, (shape[0] - 1) / 2
        matrix = cv2.getRotationMatrix2D(centre, 360 * turn / self.rotations, 1)
        return matrix @ [[-1, 0, shape[1] - 1], [0, 1, 0], [0, 0, 1]] if mirrored else matrix

    def apply(self, canvases: np.ndarray) -> np.ndarray:
        """Turn uint8 ``(count, height, width)`` into uint8 ``(count, poses, height, width)``.

        Turns are anticlockwise, and the mirrored copies follow the plain ones.

        >>> Poses(rotations=2, mirror=False, blur=0).apply(np.array([[[9, 0]]], np.uint8)).tolist()
        [[[[9, 0]], [[0, 9]]]]
        """
        if canvases.dtype != np.uint8 or canvases.ndim != 3:
            raise ShapeclfError(
                f"The canvases are {canvases.dtype} of shape {canvases.shape}; "
                "give uint8 of shape (count, height, width)."
            )
        count, height, width = canvases.shape
        matrices = [self.matrix(pose, (height, width)) for pose in range(self.count)]
        copies = np.empty((count, self.count, height, width), np.uint8)
        for canvas, posed in zip(canvases, copies, strict=True):
            smooth = self._smooth(canvas)
            for matrix, copy in zip(matrices, posed, strict=True):
                cv2.warpAffine(smooth, matrix, (width, height), copy)
        return copies

    def _smooth(self, canvas: np.ndarray) -> np.ndarray:
        if not self.blur:
            return canvas
        blurred = cv2.GaussianBlur(canvas.astype(np.float32), (0, 0), self.blur)
        return cv2.convertScaleAbs(blurred, alpha=255 * self.gain / max(float(blurred.max()), 1))
