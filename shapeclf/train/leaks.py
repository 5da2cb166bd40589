"""Say which copies were kept together, and what the test part shares with training."""

import numpy as np

from shapeclf._util.output import say
from shapeclf.io.items import Item
from shapeclf.train.evaluate import Evaluation
from shapeclf.train.samples import Samples


def on_copies(samples: Samples) -> list[str]:
    """Notes on near-copies, and on copies whose labels differ, of which one pair is named aloud."""
    notes, rows, groups = [], samples.train, samples.copies.groups
    if near := len(np.unique(samples.twins[rows])) - len(np.unique(groups[rows])):
        notes.append(
            "Near-copies (flipped, turned, resized or re-saved images, or frames of one video), "
            f"kept on their originals' side of every split: {near:,}."
        )
    _, firsts, member = np.unique(groups, return_index=True, return_inverse=True)
    differs = (samples.labels != samples.labels[firsts[member]]) & samples.copies.has_image
    if differs.any():
        row = differs.argmax()
        one, other = samples.items[firsts[member[row]]], samples.items[row]
        say(
            f"{one.path} is labelled {one.label}, but {other.path} looks like a copy of it and is "
            f"labelled {other.label}."
        )
        notes.append(
            f"Sets of copies whose labels differ: {len(np.unique(groups[differs])):,}. Check "
            "those labels, unless a turn or a flip does change the class."
        )
    return notes


def on_missing_images(samples: Samples) -> list[str]:
    """For a table that describe wrote: the rows that could not be checked."""
    if not (missing := int((~samples.copies.has_image).sum())):
        return []
    return [
        f"The images behind {missing:,} of these {len(samples.items):,} rows cannot be read. Those "
        "rows were not checked for near-copies, and evaluate will not know their images."
    ]


def shared_with_test(samples: Samples, test: list[Item], evaluation: Evaluation) -> str:
    """What the test part shares with training, as "2 are also in training and 1 is ...", or ""."""
    groups = {item.group for item in samples.items} - {None}
    grouped = sum(item.group in groups for item in test)
    counts = (
        (evaluation.familiar, "is also in training", "are also in training"),
        (
            evaluation.near_copies,
            "is a near-copy of a training image",
            "are near-copies of training images",
        ),
        (grouped, "shares a group with training", "share a group with training"),
    )
    return " and ".join(f"{n:,} {one if n == 1 else many}" for n, one, many in counts if n)
