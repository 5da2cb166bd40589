"""What the names of folders and files say about a data set's layout."""

import re

from shapeclf.io.items import SPLITS

IMAGE_WORDS = frozenset({"image", "images", "img", "imgs", "jpegimages"})
WRAPPER_WORDS = IMAGE_WORDS | {
    *("crops", "data", "dataset", "frames", "input", "inputs", "original", "originals"),
    *("photos", "pictures", "raw", "set"),
}
MASK_WORDS = frozenset(
    {
        *("mask", "masks", "label", "labels", "gt", "groundtruth", "annotation", "annotations"),
        *("seg", "segs", "segmentation", "segmentations", "trimap", "trimaps"),
    }
)
EMPTY_WORDS = WRAPPER_WORDS | MASK_WORDS | {"binary", "instance", "true", "class", "object"}
JOINED = re.compile(r"(train|test|val)(ing|id|idation)?(set|data|images|imgs|masks|labels)$")


def words_of(name: str) -> list[str]:
    """The words and numbers of a name, in lower case.

    >>> words_of("seg_Train2017"), words_of("TestSet"), words_of("Ground Truth")
    (['seg', 'train', '2017'], ['test', 'set'], ['groundtruth'])
    """
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    parted = re.sub(r"\b(ground|hold|held)[\W_]+(?=truth|out)", r"\1", parted.replace("_", " "))
    return re.findall(r"[^\W\d]+|\d+", JOINED.sub(r"\1 \3", parted))


def part_of(name: str) -> str | None:
    """The part of a data set that a word in a name stands for.

    >>> [part_of(name) for name in ("val2017", "seg_test", "contest", "train_test")]
    ['val', 'test', None, None]
    """
    if name.lower() in SPLITS:
        return SPLITS[name.lower()]
    parts = {SPLITS[word] for word in words_of(name) if word in SPLITS}
    return "train" if parts == {"train", "val"} else parts.pop() if len(parts) == 1 else None


def part_along(path: str) -> str | None:
    """The part that the last such name in a relative path stands for."""
    return next(filter(None, map(part_of, reversed(re.split(r"[/\\]", path)))), None)


def residue(name: str) -> tuple[str, ...]:
    """What a name says besides that it holds images or masks.

    >>> residue("train_images") == residue("train-masks") == residue("Train")
    True
    """
    return tuple(word for word in words_of(name) if word not in EMPTY_WORDS)


def names_masks(name: str) -> bool:
    """Whether a folder's name ends or begins by saying that it holds masks."""
    words = words_of(name)
    return bool(words) and (words[-1] in MASK_WORDS or words[0] in MASK_WORDS - {"seg"})


def names_images(name: str) -> bool:
    """Whether a folder's name says only that it holds images."""
    return name.lower() in IMAGE_WORDS or set(words_of(name) or [""]) <= WRAPPER_WORDS
