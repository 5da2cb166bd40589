"""Match a bank of hit-or-miss elements against images, without torch."""

import msgspec
import numpy as np

from shapeclf.errors import ShapeclfError
from shapeclf.morphology import kernels
from shapeclf.morphology.poses import Poses

CANVASES_AT_ONCE = 32


def respond(
    images: np.ndarray, hit: np.ndarray, miss: np.ndarray, alpha: float | None = None
) -> np.ndarray:
    """Return ``min(window - hit) - max(window + miss)`` for every image, element and window.

    Parameters
    ----------
    images : float, (count, height, width)
    hit, miss : float, (elements, rows, columns)
        −∞ marks a don't-care cell. A term with no other cell contributes 0.
    alpha
        None for hard extremes, or the sharpness of soft ones.

    Returns
    -------
    float32, (count, elements, height - rows + 1, width - columns + 1)

    Examples
    --------
    >>> hit, miss = np.array([[[1, -np.inf]]]), np.array([[[-np.inf, 1]]])
    >>> respond(np.array([[[0, 1, 0, 0]]]), hit, miss).tolist()
    [[[[-3.0, -1.0, -2.0]]]]
    """
    _check_elements(hit, miss, alpha)
    if images.ndim != 3 or np.greater(hit.shape[1:], images.shape[1:]).any():
        raise ShapeclfError(
            f"The images have shape {images.shape}; give (count, height, width), "
            f"at least as large as the {hit.shape[1]}×{hit.shape[2]} elements."
        )
    starts, offsets = kernels.window_layout((1, *images.shape[1:]), hit.shape[1:])
    flat = np.array(images, np.float32, order="C").reshape(-1, images.shape[1] * images.shape[2])
    if not np.isfinite(flat).all():
        raise ShapeclfError("The images hold NaN or infinity; give finite numbers.")
    scores = -_maximum(-flat, starts.ravel(), offsets, hit, alpha)
    scores -= _maximum(flat, starts.ravel(), offsets, miss, alpha)
    return scores.reshape(len(images), len(hit), *starts.shape)


def _maximum(
    flat: np.ndarray,
    starts: np.ndarray,
    offsets: np.ndarray,
    cells: np.ndarray,
    alpha: float | None,
) -> np.ndarray:
    weight = np.array(cells, np.float32, order="C").reshape(len(cells), -1)
    peaks = np.empty((len(flat), len(weight), len(starts)), np.float32)
    if alpha is None:
        kernels.hard_max(flat, starts, offsets, weight, peaks, np.empty_like(peaks, np.int32))
    else:
        totals, gaps, ones = np.empty_like(peaks), np.empty_like(peaks), np.ones_like(weight)
        kernels.soft_max(flat, starts, offsets, ones, weight, float(alpha), peaks, totals, gaps)
        peaks += gaps
    peaks[:, np.isneginf(weight).all(1)] = 0
    return peaks


def _check_elements(hit: np.ndarray, miss: np.ndarray, alpha: float | None) -> None:
    if hit.ndim != 3 or hit.shape != miss.shape or not hit.size:
        raise ShapeclfError(
            f"The hit elements have shape {hit.shape} and the miss {miss.shape}; "
            "give both as (elements, rows, columns)."
        )
    if not (np.maximum(hit, miss) < np.inf).all():
        raise ShapeclfError("An element holds NaN or +inf; mark don't-care cells with -inf.")
    if alpha is not None and not 0 <= alpha < np.inf:
        raise ShapeclfError(f"alpha is {alpha}; give 0 or more, or None for the hard transform.")


class ElementBank(msgspec.Struct, frozen=True, eq=False):
    """Elements that each stand for a class. A canvas takes the class of the one that fits best.

    Attributes
    ----------
    hit, miss : float32, (elements, rows, columns)
        Weights for pixels scaled to 0–1; −∞ where a cell is not in that element.
    bias : float32, (elements,)
        Added to each element's response, so that elements can be compared.
    classes : int, (elements,)
    alpha
        As for `respond`.
    """

    hit: np.ndarray
    miss: np.ndarray
    bias: np.ndarray
    classes: np.ndarray
    alpha: float | None
    poses: Poses

    def __post_init__(self) -> None:
        _check_elements(self.hit, self.miss, self.alpha)
        if not self.bias.shape == self.classes.shape == self.hit.shape[:1]:
            raise ShapeclfError(
                f"Give one bias and one class for each of {len(self.hit)} elements."
            )

    @classmethod
    def of_pictures(
        cls,
        pictures: np.ndarray,
        bias: np.ndarray,
        classes: np.ndarray,
        alpha: float | None,
        poses: Poses,
    ) -> "ElementBank":
        """Make a bank of elements that are given as `pictures` gives them."""
        hit, miss = (np.where(side > 0, side, -np.inf) for side in (pictures, -pictures))
        return cls(hit, miss, bias, classes, alpha, poses)

    def maps(self, canvases: np.ndarray) -> np.ndarray:
        """Return float32 ``(count, poses, elements, y, x)`` responses to uint8 canvases.

        ``y, x`` is a window's top left on the posed canvas; `Poses.matrix` relates the two.
        """
        posed = self.poses.apply(canvases)
        images = posed.reshape(-1, *posed.shape[2:]) / np.float32(255)
        maps = respond(images, self.hit, self.miss, self.alpha)
        maps += self.bias[:, None, None]
        return maps.reshape(*posed.shape[:2], *maps.shape[1:])

    def scores(self, canvases: np.ndarray) -> np.ndarray:
        """Return ``(count, elements)``: each element's best response over poses and places."""
        parts = np.split(canvases, range(CANVASES_AT_ONCE, len(canvases), CANVASES_AT_ONCE))
        return np.concatenate([self.maps(part).max((1, 3, 4)) for part in parts])

    def predict(self, canvases: np.ndarray) -> np.ndarray:
        """Return the class of the best-fitting element for each canvas."""
        return self.classes[self.scores(canvases).argmax(1)]

    def pictures(self) -> np.ndarray:
        """Return the elements for drawing: hit weights positive, miss negative, don't-care 0."""
        return np.nan_to_num(self.hit, neginf=0) - np.nan_to_num(self.miss, neginf=0)
