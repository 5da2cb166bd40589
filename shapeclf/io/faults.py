"""Limits on image files, and the words for what is wrong with one."""

import os

from PIL import Image, UnidentifiedImageError

from shapeclf.io import formats

MAX_PIXELS = 210_000_000  # The largest phone cameras give 200 million.
FRAMES = "has several pages or frames. Save each as a file of its own."


class RefusedError(Exception):
    """A fault and its remedy, worded to follow the name of the file."""


def check_extent(width: int, height: int, many: bool) -> None:
    """Refuse a file of ``many`` frames, or of too many pixels, before it is decoded."""
    if width * height > MAX_PIXELS:
        raise Image.DecompressionBombError
    if many:
        raise RefusedError(FRAMES)


def fault_of(error: Exception, path: str | os.PathLike[str]) -> str:
    """What went wrong and a remedy, worded to follow the name of the file."""
    suffix = formats.suffix_of(path)
    match error:
        case RefusedError():
            return str(error)
        case Image.DecompressionBombError():
            return f"has more than the limit of {MAX_PIXELS:,} pixels. Scale it down or crop it."
        case NotImplementedError():
            return f"is stored in a way that is not read ({error}). Convert it to PNG."
        case MemoryError():
            return "does not fit in memory. Scale it down, or use fewer --jobs."
        case UnidentifiedImageError() if suffix in formats.UNREADABLE:
            return f"is in a format that is not read ({suffix}). Convert it to PNG."
        case UnidentifiedImageError():
            return f"is damaged or is not an image. Give {formats.READ}."
        case OSError(strerror=str(reason)):
            return f"cannot be read: {reason.lower()}. Check the path and its permissions."
    return f"is truncated or damaged ({error}). Copy or export it again."
