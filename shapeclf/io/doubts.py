"""Tell when folders that stand where classes do may be something else."""

import os
import re
from collections import Counter
from itertools import permutations
from pathlib import PurePath

import numpy as np

from shapeclf.io import formats
from shapeclf.io.listing import first_image, survey
from shapeclf.io.masks import could_be_mask_of
from shapeclf.io.names import IMAGE_WORDS, part_of

SOUND = frozenset({"good", "ok", "normal", "pass"})  # What an inspection's one class is called.
LOT = re.compile(
    r"(batch|cam|camera|day|lot|plate|run|session|slide|task|job)[\W_]*\d.*|\d{4}\W.*", re.I
)
PORTION = re.compile(
    r"(.*[\W_])?(fold|split|part|(sub|data)?set|shard|archive)[\W_]*(\d+|\b[a-z])?"
    r"|(apprent|entra[iî]?n|entren|lern|pr[uü]e?[fb]|trein|train|valid|test|unseen|extra)\w*",
    re.IGNORECASE,
)
"""Names that may be those of a data set's portions, though they do not say which is which."""


def twins_of(nested: dict[str, set[str]]) -> list[str]:
    """The folders, if several, that hold mostly the same two or more subfolders as the fullest."""
    most = max(nested.values(), key=len, default=set())
    twins = [name for name, own in nested.items() if len(own & most) > max(len(own) / 2, 1)]
    return twins if len(twins) > 1 else []


def shared_by(nested: dict[str, set[str]], twins: list[str]) -> list[str]:
    """The subfolders that several of some twins hold."""
    counts = Counter(name for twin in twins for name in nested[twin])
    return sorted(name for name, count in counts.items() if count > 1)


def named_twins(nested: dict[str, set[str]]) -> dict[str, str]:
    """Folders with the same subfolders are parts whenever their names hint at different ones."""
    parts = {name: part for name in twins_of(nested) if (part := part_of(name))}
    return parts if len(set(parts.values())) > 1 else {}


def _seem_portions(folder: str, twins: list[str], shared: list[str], part: str | None) -> bool:
    """Whether anything suggests that folders with the same subfolders are no classes."""
    if all(map(LOT.fullmatch, twins)):
        return True
    if part or SOUND.intersection(map(str.lower, twins)):
        return False
    hints = [name for name in twins if part_of(name) or PORTION.fullmatch(name)]
    if len(twins) > 3:
        return 2 * len(hints) > len(twins)
    # A split takes the same small share of every class.
    counts = np.array([[_count(os.path.join(folder, t, name)) for name in shared] for t in twins])
    shares = counts.min(axis=0) / counts.sum(axis=0).clip(1)
    return bool(hints or (0 < shares.max() <= 1 / 3 and np.ptp(shares) < 0.1))


def _count(folder: str) -> int:
    return sum(len(names) for _, names in survey(folder, formats.READABLE))


def doubt_about(
    folder: str, full: list[str], nested: dict[str, set[str]], part: str | None
) -> str | None:
    """Why some folders, which are no parts by their names, may be no classes either."""
    table = "list the images in a table of path and label"
    twins = twins_of(nested)
    shared = shared_by(nested, twins)
    if 2 * len(twins) > len(full) and _seem_portions(folder, twins, shared, part):
        is_lots = all(map(LOT.fullmatch, twins))
        return (
            f"{twins[0]}/ and {twins[1]}/ in {folder} hold the same subfolders, such as "
            f"{shared[0]}/ and {shared[1]}/, so either could be the classes. For the subfolders, "
            f"{'merge the two' if part else 'rename the two train and test'} or name one alone; "
            f"for the two, {table if is_lots else 'move every class into a folder called train'}."
        )
    firsts = {name: first_image(os.path.join(folder, name)) for name in full if len(full) == 2}
    for (name, mask), (other, image) in permutations(firsts.items(), 2):
        if (
            mask
            and image
            and PurePath(mask).stem == PurePath(image).stem
            and could_be_mask_of(mask, image)
        ):
            return (
                f"{name}/ in {folder} seems to hold the masks of {other}/. Rename them masks and "
                f"images, with class folders inside; or if they are classes, {table}."
            )
    for name in full:
        below = sorted(nested.get(name, ()))
        is_alone = len(nested) < len(full)  # Others hold images where it holds folders.
        is_odd = name.lower() in IMAGE_WORDS - {"image"} or (
            below[1:] and part_of(name) and not part and is_alone
        )
        if is_odd and len(full) > 1:
            other = next(one for one in full if one != name)
            return (
                f"{folder} holds {name}/ beside {other}/, and those do not look like classes. "
                f"Name the folder that holds a folder for each class, or {table}."
            )
        if len(full) == 1 and below[1:] and name.lower() not in SOUND:
            return (
                f"{folder} holds only {name}/, which could be one class or could hold the classes "
                f"{below[0]} and {below[1]}. Name {os.path.join(folder, name)} for those, "
                f"or {table}."
            )
    return None
