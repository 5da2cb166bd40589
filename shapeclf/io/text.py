"""Text files, as editors and spreadsheets save them."""

import csv
from typing import TextIO

from shapeclf.errors import ShapeclfError

SAMPLE_BYTES = 1 << 18


def delimiter_of(header: str) -> str:
    """What parts the cells of a table's header."""
    sniffer = csv.Sniffer()
    sniffer.preferred = ["\t", ";", "|", ","]  # A name is likelier to hold a comma than the others.
    try:
        return sniffer.sniff(header, "".join(sniffer.preferred)).delimiter
    except csv.Error:  # A single column.
        return ","


def open_text(path: str) -> TextIO:
    """Open a file in its own encoding, with its line ends as they are."""
    try:
        with open(path, "rb") as file:
            sample = file.read(SAMPLE_BYTES)
    except OSError as error:
        raise ShapeclfError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    if len(sample) == SAMPLE_BYTES:
        sample = sample[: sample.rfind(b"\n") // 2 * 2]  # Not in the middle of a character.
    return open(path, encoding=text_encoding(sample), errors="surrogateescape", newline="")


def text_encoding(sample: bytes) -> str:
    """Which of the encodings that editors and spreadsheets save in some bytes have."""
    if sample.isascii() and b"\0" not in sample:  # Spares the detector thousands of label files.
        return "utf_8_sig"
    from charset_normalizer import from_bytes

    found = from_bytes(sample, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10)
    possible = {name for match in found for name in match.could_be_from_charset}
    return "utf_8_sig" if "utf_8" in possible or not possible else found[0].encoding


def read_text(path: str) -> str:
    """All of a small file."""
    with open_text(path) as file:
        try:
            return file.read()
        except UnicodeError as error:
            raise ShapeclfError(f"{path} is damaged ({error}). Save it again.") from error
