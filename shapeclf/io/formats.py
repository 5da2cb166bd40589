"""Which files count as images, going by their names."""

import os

READ = "PNG, JPEG, TIFF, BMP, GIF, WebP, PBM/PGM/PPM, AVIF, JPEG 2000 or HEIC"


def _suffixes(names: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in names.split())


HEIC = _suffixes("heic heif hif")
READABLE = HEIC | _suffixes(
    "png apng jpg jpeg jpe jfif mpo tif tiff bmp dib gif webp pbm pgm ppm pnm pfm avif jp2 j2k"
)
# Listed like any image, so that each gets a message and none is silently skipped.
UNREADABLE = _suffixes(
    "svg svgz pdf eps ps ai emf wmf dxf psd xcf kra jxl jxr qoi exr hdr tga pcx ico icns dds xbm "
    "xpm pam sgi ras raw dng cr2 cr3 crw nef arw orf rw2 raf pef srw dcm dicom nii mha nrrd fits "
    "fit czi nd2 lif lsm svs ndpi mrc npy npz mp4 mov avi mkv webm"
)
IMAGES = READABLE | UNREADABLE
TABLES = _suffixes("csv tsv txt tab")
WORKBOOKS = _suffixes("xlsx xlsm xls ods numbers")
NEVER_IMAGES = TABLES | WORKBOOKS | _suffixes("json xml yaml yml md html ini db py log zip")


def suffix_of(path: str | os.PathLike[str]) -> str:
    """Give a file's extension in lower case.

    >>> suffix_of("nuts/M6.JPG")
    '.jpg'
    """
    return os.path.splitext(path)[1].lower()
