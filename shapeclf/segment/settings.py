"""How a model finds its shapes: what was asked for, what was learned, and its thresholds."""

import colorsys
from bisect import bisect
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from shapeclf.segment.appearance import Appearance, Colour
from shapeclf.segment.camera import Camera

Polarity = Literal["auto", "bright", "dark"]
Share = Annotated[float, Meta(ge=0, le=1)]
Levels = Annotated[float, Meta(ge=1, le=255)]
Pixels = Annotated[int, Meta(ge=1, le=4096)]

HUES = {
    15: "red",
    45: "orange",
    70: "yellow",
    165: "green",
    255: "blue",
    300: "purple",
    345: "pink",
}


class Limits(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The thresholds of the segmenter. A span is the longer side of a box.

    Attributes
    ----------
    contrast, separation
        The least difference between a shape and its background: in grey levels, and in
        deviations of the background, of which plain noise gives about 2.7.
    span
        Anything smaller, in pixels, is dirt.
    stroke
        A piece that is thinner than this share of its span is a pen stroke.
    stroke_gap, chip_gap
        How far, as a share of its span, a stroke and a solid reach for their other pieces.
    speck, dust
        A piece with less than this share of the main span, or of the longest outline, is dirt.
    rival
        A separate piece with this share of the main one's area is another object.
    pinhole
        Holes under this share of the shape's area are flaws.
    softness
        An edge this many times as wide as the sharpest is that of a shadow or a halo.
    working_side, sharp_span
        Larger images are reduced to the first, unless that leaves the shape under the second.
    smooth_span
        Smaller shapes are enlarged to about this, so that soft edges place their outlines.
    """

    contrast: Levels = 8.0
    separation: Annotated[float, Meta(ge=0, le=100)] = 4.5
    span: Pixels = 5
    stroke: Share = 0.16
    stroke_gap: Share = 0.2
    chip_gap: Share = 0.04
    speck: Share = 0.12
    dust: Share = 0.015
    rival: Share = 0.2
    pinhole: Share = 0.004
    softness: Annotated[float, Meta(ge=1, le=100)] = 2.0
    working_side: Pixels = 1024
    sharp_span: Pixels = 64
    smooth_span: Pixels = 96


class Isolation(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How to find the shape. The defaults serve one image that has no collection.

    Attributes
    ----------
    polarity
        Whether shapes are brighter or darker than their background.
    keep
        ``main`` for the most prominent object alone and ``all`` for everything but specks;
        ``auto`` keeps all of a pen drawing, and the main object otherwise.
    camera
        A region of interest, or an image of the empty scene.
    declutter
        Whether to look past surrounds, ruled lines, scale bars, shadows and halos.
    usual_polarity, drawing
        Learned: the polarity that settles doubtful images, and whether shapes are pen lines.
        ``auto`` and None where the collection has both kinds.
    least_field
        Learned: the share of the image that a field inside a surround fills, and objects do not.
    least_soft
        Learned: the share of an outline that must be soft for a shadow to be looked for.
    faint
        Learned: grey levels from a flat background at which translucent objects begin.
    appearance
        Learned: a pixel classifier, where contrast alone does not find the objects.
    """

    polarity: Polarity = "auto"
    keep: Literal["auto", "main", "all"] = "auto"
    fill_holes: bool = False
    camera: Camera | None = None
    declutter: bool = True
    usual_polarity: Polarity = "auto"
    drawing: bool | None = None
    least_field: Share = 0.4
    least_soft: Share = 0.08
    faint: Levels | None = None
    appearance: Appearance | None = None
    limits: Limits = Limits()

    def describe(self) -> list[str]:
        """Say in plain words what is known of objects and their background.

        >>> Isolation(usual_polarity="dark", drawing=True).describe()
        ['Objects are pen lines, darker than their background.']
        """
        lines = []
        if self.camera and self.camera.roi:
            x, y, width, height = self.camera.roi
            lines.append(f"Only the {width}×{height} pixels from {x},{y} are searched.")
        if self.camera and self.camera.background is not None:
            lines.append("Objects are what differs from the image of the empty scene.")
        polarity = self.usual_polarity if self.polarity == "auto" else self.polarity
        kind = {True: "pen lines", False: "solid", None: ""}[self.drawing]
        side = "" if polarity == "auto" else f"{polarity}er than their background"
        if learned := self.appearance:
            masks = f", {learned.masks} with a true mask" if learned.masks else ""
            lines += [
                f"Objects are mostly {colour_name(learned.object_colour)}, on a background that "
                f"is mostly {colour_name(learned.background_colour)}.",
                f"Colour and texture tell them apart, as learned from {learned.images} "
                f"image{'s' * (learned.images > 1)}{masks}.",
            ]
        elif kind or side:
            lines.append(f"Objects are {', '.join(filter(None, (kind, side)))}.")
        if self.faint:
            lines.append(f"They have faint parts, kept down to {self.faint:g} grey levels.")
        return lines or ["Objects are found by their contrast in each image."]


def colour_name(colour: Colour) -> str:
    """An everyday name for an RGB colour.

    >>> [colour_name(c) for c in [(20, 30, 110), (250, 250, 245), (130, 80, 40), (240, 200, 220)]]
    ['dark blue', 'white', 'brown', 'pale pink']
    """
    hue, lightness, _ = colorsys.rgb_to_hls(*(level / 255 for level in colour))
    if max(colour) - min(colour) < 20:
        greys = "black", "dark grey", "grey", "pale grey", "white"
        return greys[bisect((0.15, 0.35, 0.65, 0.9), lightness)]
    name = [*HUES.values(), "red"][bisect(list(HUES), 360 * hue)]
    if name == "orange" and lightness < 0.5:
        return "brown"
    return ("dark ", "", "pale ")[bisect((0.3, 0.7), lightness)] + name
