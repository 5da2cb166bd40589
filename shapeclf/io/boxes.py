"""The columns in which a table gives each object's box or outline."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from shapeclf.io.regions import Region

Form = Literal["corners", "corner", "centre", "either", "oriented", "polygon"]

_SIZES = ("w h", "width height")
_CORNERS = ("xmin ymin", "minx miny", "left top", "xtl ytl", "x0 y0", "x1 y1", "bx by")
_CENTRES = (
    "xcenter ycenter",
    "xcentre ycentre",
    "centerx centery",
    "centrex centrey",
    "cx cy",
    "xc yc",
)
LAYOUTS: list[tuple[Form, str]] = [
    ("oriented", "x1 y1 x2 y2 x3 y3 x4 y4"),
    ("corners", "xmin ymin xmax ymax"),
    ("corners", "minx miny maxx maxy"),
    ("corners", "left top right bottom"),
    ("corners", "xtl ytl xbr ybr"),
    ("corners", "x0 y0 x1 y1"),
    ("corners", "x1 y1 x2 y2"),
    *(("corner", f"{place} {size}") for place in _CORNERS for size in _SIZES),
    *(("centre", f"{place} {size}") for place in _CENTRES for size in _SIZES),
    *(("either", f"x y {size}") for size in _SIZES),
    *(("polygon", name) for name in ("polygon", "points", "segmentation")),
]
AFFIX = re.compile(r"^(boundingbox|bbox|box|roi|rect)|(px|pixels|norm|normali[sz]ed|rel)$")
DETAIL = re.compile(
    r"(image|img)?(width|height|w|h)|depth|area|conf|confidence|score|objects?|cut|rule|frame|source"
    r"|(class|category|label)(no|number|index|idx)?|difficult|occluded|truncated"
    r"|is(crowd|occluded|truncated|groupof|depiction|inside)"
)
"""Columns of numbers that annotation tools write beside a box, and that measure no shape."""
PLACE = re.compile("|".join({name for _, names in LAYOUTS[:-3] for name in names.split()}))
CORNER = re.compile(
    r"[xy](min|max|start|end)|(min|max|start|end)[xy]|(top|upper)left|(bottom|lower)right"
)
NUMBERS = re.compile(r"-?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?|-?\.\d+")


def bare(key: str) -> str:
    """A column's key without what only says that it is of a box, or its unit.

    >>> bare("bboxwidth"), bare("roi.x1"), bare("xmin(px)")
    ('width', 'x1', 'xmin')
    """
    return AFFIX.sub("", re.sub(r"\W", "", key))


class BoxColumns(NamedTuple):
    """Which columns hold the objects, how, and which hold their image's width and height.

    The form is ``either`` for x and y, which may be the corner or the centre.
    """

    form: Form
    columns: tuple[int, ...]
    size: tuple[int, ...] = ()
    is_relative: bool = False

    @classmethod
    def among(cls, keys: Sequence[str], numeric: Iterable[int]) -> "BoxColumns | None":
        """Find them by the keys of a header. An outline is text, unlike the ``numeric`` columns.

        >>> BoxColumns.among(["width", "height", "xmin", "ymin", "xmax", "ymax"], [])[:3]
        ('corners', (2, 3, 4, 5), (0, 1))
        """
        # Where there is a bbox_width, a plain width is the image's.
        places = {key: i for i, key in enumerate(keys)} | {
            bare(key): i for i, key in enumerate(keys) if bare(key) != key
        }
        found = [
            cls(form, tuple(places[name] for name in names.split()))
            for form, names in LAYOUTS
            if all(name in places for name in names.split())
        ]
        outlines = [one for one in found if one.form == "polygon" and one.columns[0] not in numeric]
        if not (found := outlines + [one for one in found if one.form != "polygon"]):
            return None
        for names in ("imagewidth imageheight", "imgwidth imgheight", "width height"):
            size = tuple(keys.index(name) for name in names.split() if name in keys)
            if len(size) == 2 and not set(size) & set(found[0].columns):
                return found[0]._replace(size=size)
        return found[0]

    def settled(self, rows: list[list[float]]) -> "BoxColumns":
        """Tell from all the rows whether they are shares of the image, and what x and y are.

        Shares are of the centre or the corner, whichever keeps more boxes inside. If nothing
        tells, the form stays ``either``.
        """
        if any(number > 1.5 for row in rows for number in row):
            return self._replace(form="corner" if self.form == "either" else self.form)
        if self.form != "either":
            return self._replace(is_relative=True)
        places, sizes = np.reshape(rows, (-1, 2, 2)).swapaxes(0, 1)
        as_corner, as_centre = np.sum(places + sizes > 1.01), np.sum(places - sizes / 2 < -0.01)
        form: Form = "centre" if as_corner > as_centre else "corner"
        is_clear = max(as_corner, as_centre) > 4 * min(as_corner, as_centre)
        return self._replace(form=form if is_clear else "either", is_relative=True)

    def region(self, numbers: list[float], size: list[float]) -> Region:
        """The region of one row. A width and height that are the box's own are not the image's."""
        points = np.reshape(numbers, (-1, 2))
        if self.form in ("corner", "centre"):
            points[0] -= points[1] / 2 * (self.form == "centre")
            points = points.cumsum(axis=0)
        is_known = size and min(size) > 1 and np.abs(np.ptp(points, axis=0) - size).max() > 1.5
        own = (round(size[0]), round(size[1])) if is_known and not self.is_relative else None
        if len(points) == 2:
            return Region.of(points.ravel().tolist(), (), self.is_relative, own)
        return Region.of((), [points], self.is_relative, own)
