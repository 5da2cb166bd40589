"""Learn from a collection, without its labels, how its objects differ from their background."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import TypeVar

import numpy as np
from msgspec.structs import replace

from shapeclf._util.output import PathLike
from shapeclf._util.parallel import single_threaded
from shapeclf.io.items import Item
from shapeclf.segment.appearance import (
    Appearance,
    log_odds,
    object_traits,
    pixel_features,
)
from shapeclf.segment.clutter import DISC
from shapeclf.segment.observations import FAINT, SIDE, Observation, Truth, observe_all
from shapeclf.segment.pieces import pieces_of
from shapeclf.segment.self_training import Lesson, is_sound, self_train
from shapeclf.segment.settings import Isolation, Polarity
from shapeclf.segment.true_masks import match_masks
from shapeclf.segment.windows import as_rgb, resized, widened

T = TypeVar("T")

SAMPLE = 96  # Images that are looked at, and as many again with masks.
FEWEST = 8  # Fewer images are no collection.
MOST = 0.9  # What holds for this share of the images holds for the collection.
OFTEN = 0.25  # A fault in this share of them is worth a remedy.
AGREEING = 0.9  # The overlap with an outline from which contrast has found the object.
SIDES = SIDE, 2 * SIDE, 4 * SIDE  # A classifier works at the first of these at which
LEAST_THICKNESS = 4  # the usual object is so many pixels thick.
# How far beyond what was seen an appearance is trusted: in log lightness, chroma and area.
FRAME_ROOM, OBJECT_ROOM = (0.4, 0.08, 0.08), (0.3, 0.12, 0.12, 1.5)


def learn_isolation(
    items: Iterable[Item],
    settings: Isolation,
    masks: PathLike | None = None,
    seed: int = 0,
    jobs: int | None = 1,
) -> Isolation:
    """Complete some settings with what a sample of a collection has in common.

    Parameters
    ----------
    items
        The images. Those that cannot be read are passed over, unless they have one of
        ``masks``. Those that came with an outline teach it, unless contrast finds the same.
    settings
        What was asked for, which is kept. Anything that it had learned is learned anew.
    masks
        A folder of true masks for some of the images, named like them.
    seed, jobs
        The same seed gives the same result with any number of processes.
    """
    random = np.random.default_rng(seed)
    settings = Isolation(
        settings.polarity,
        settings.keep,
        settings.fill_holes,
        settings.camera,
        limits=settings.limits,
    )
    chosen = _choose(items, masks, random)
    seen = observe_all(chosen, settings, jobs)
    if settings.camera and seen:
        size = Counter(one.size for one in seen).most_common(1)[0][0]
        settings = replace(
            settings, camera=replace(settings.camera, size=settings.camera.size or size)
        )
    if len(seen) >= FEWEST:
        settings = replace(settings, least_field=_least_field(seen, settings.least_field))
        if any(0 < one.field < settings.least_field for one in seen):
            seen = observe_all(chosen, settings, jobs)
        settings = _with_habits(settings, seen)
    overlaps = [one.overlap for one in seen if one.truth is not None]
    is_missed = overlaps and np.mean(np.less(overlaps, AGREEING)) > 1 - MOST
    is_needed = 2 * len(overlaps) <= len(seen) and _needs_appearance(seen, settings)
    if masks is None and not (is_missed or is_needed):
        return settings
    with single_threaded():
        return replace(settings, appearance=_learn_appearance(seen, random))


def _choose(
    items: Iterable[Item], masks: PathLike | None, random: np.random.Generator
) -> list[tuple[Item, Truth]]:
    listed = list(items)
    scenes = defaultdict(list)
    for item in (item for item in listed if item.region and item.is_outlined):
        scenes[str(item.source)].append(item)
    truths: dict[int, Truth] = {
        index: scenes[str(item.source)] if item.region else ()
        for index, item in enumerate(listed)
        if item.is_outlined
    }
    truths |= {} if masks is None else match_masks(listed, masks)
    others = (i for i in range(len(listed)) if i not in truths)
    chosen = _reservoir(truths, random) + _reservoir(others, random)
    if any(item.region for item in listed):  # Each scene is then decoded once.
        chosen.sort()
    return [(listed[index], truths.get(index)) for index in chosen]


def _reservoir(stream: Iterable[T], random: np.random.Generator) -> list[T]:
    kept: list[T] = []
    for count, one in enumerate(stream):
        if count < SAMPLE:
            kept.append(one)
        elif (place := random.integers(count + 1)) < SAMPLE:
            kept[place] = one
    return kept


def _least_field(seen: list[Observation], default: float) -> float:
    """A field is larger than the collection's objects, unless every image has the same one."""
    fields = np.array([one.field for one in seen])
    if np.mean(np.abs(fields - np.median(fields)) < 0.1 * np.median(fields)) >= 0.8:
        return default
    # Hardly any object fills more of its image than a disc can.
    shares = [one.field if 0 < one.field < DISC else one.share for one in seen]
    return round(float(np.clip(1.3 * np.quantile(shares, 0.75), default, 1)), 2)


def _with_habits(settings: Isolation, seen: list[Observation]) -> Isolation:
    """Settle polarity, drawing or solid, how soft an outline is without shade, and faint parts."""
    habits = [(o.is_bright, o.is_drawing, o.is_bent, o.has_faint_parts) for o in seen if o.method]
    if len(habits) < FEWEST:
        return settings
    bright, drawn, bent, faint = np.mean(habits, axis=0).tolist()
    soft = [0 if one.method == "edges" else one.softness for one in seen]
    usual_soft = 0 if _has_shade(seen) else np.quantile(soft, MOST)
    polarity: Polarity = "bright" if bright >= MOST else "dark" if bright <= 1 - MOST else "auto"
    return replace(
        settings,
        usual_polarity=polarity,
        drawing=True if drawn >= MOST and bent > 0.5 else False if drawn <= 1 - MOST else None,
        least_soft=round(float(np.clip(1.5 * usual_soft, settings.least_soft, 1)), 2),
        faint=FAINT if faint > 0.5 and polarity != "auto" else None,
    )


def _has_shade(seen: list[Observation]) -> bool:
    """Whether sharp edges have often freed the object from a shadow or a halo."""
    return bool(np.mean([one.had_shade for one in seen]) > OFTEN)


def _needs_appearance(seen: list[Observation], settings: Isolation) -> bool:
    """Whether these are photos of objects that a classifier could resolve, and may find better."""
    if len(seen) < FEWEST or settings.drawing or settings.polarity != "auto":
        return False
    if settings.camera and settings.camera.background is not None:
        return False
    is_exact = _has_shade(seen) or np.mean([one.method == "flat" for one in seen]) > 0.5
    thickness = SIDE * np.median([one.thickness for one in seen if one.method] or [0])
    # Grey levels say little that contrast does not, so they are learned only where it fails.
    is_telling = np.mean([one.is_grey and is_sound(one.mask) for one in seen]) < MOST
    return bool(not is_exact and is_telling and thickness >= LEAST_THICKNESS)


def _learn_appearance(seen: list[Observation], random: np.random.Generator) -> Appearance | None:
    truths = [one.truth for one in seen if one.truth is not None]
    thicknesses = [p.thickness / t.size**0.5 for t in truths for p in pieces_of(t)[:1]]
    usual = np.median(thicknesses or [1])
    side = next((side for side in SIDES if side * usual >= LEAST_THICKNESS), SIDES[-1])
    lessons = [_lesson(one, side) for one in seen if side == SIDE or one.truth is not None]
    if (weights := self_train(lessons, random)) is None:
        return None
    found = [lesson.mask(weights) for lesson in lessons]
    if not truths and not _is_better(found, [lesson.rough for lesson in lessons]):
        return None
    pixels = np.concatenate([one.pixels[::2, ::2].reshape(-1, 3) for one in lessons])
    inside = np.concatenate([mask.ravel() for mask in found])
    if inside.all() or not inside.any():
        return None
    colours = [tuple(np.median(pixels[m], axis=0).astype(int).tolist()) for m in (inside, ~inside)]
    traits = [
        object_traits(one.features, log_odds(one.features, *weights))
        for one, mask in zip(lessons, found, strict=True)
        if mask.any()
    ]
    bounds = _bounds([one.frame for one in seen], FRAME_ROOM), _bounds(traits, OBJECT_ROOM)
    return Appearance(side, *weights, *bounds, colours[0], colours[1], len(lessons), len(truths))


def _bounds(rows: list[np.ndarray], room: tuple[float, ...]) -> np.ndarray:
    return np.array([np.min(rows, axis=0) - room, np.max(rows, axis=0) + room], np.float32)


def _lesson(one: Observation, side: int) -> Lesson:
    features = pixel_features(one.pixels, side)
    height, width = grid = features.shape[1:]
    pixels = as_rgb(resized(one.pixels, (2 * height, 2 * width)))
    rough = resized(255 * one.mask.view(np.uint8), grid) > 127
    truth = None if one.truth is None else resized(one.truth, grid) / np.float32(255)
    return Lesson(features, pixels, rough, truth)


def _is_better(found: list[np.ndarray], rough: list[np.ndarray]) -> bool:
    """Whether learned masks differ from the rough ones, keep what was sound, and fail no more.

    Where the two agree, contrast is preferred for its finer outlines.
    """
    pairs = list(zip(found, rough, strict=True))
    # Differences of a pixel or two along the outline are the grid's.
    apart = [np.sum((a != b) & (widened(a, 2) != widened(~a, 2))) / (a.sum() + 1) for a, b in pairs]
    differs = np.mean(np.array(apart) > 0.03) > OFTEN
    kept = [(a & b).sum() / b.sum() for a, b in pairs if is_sound(b)]
    gained = np.mean([is_sound(a) for a in found]) - np.mean([is_sound(b) for b in rough])
    return bool(differs and np.median(kept or [0]) > 0.8 and gained > MOST - 1)
