"""Files as cameras, scanners and analysis programs write them."""

import csv
import os

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

from shapeclf import load
from shapeclf.errors import ShapeclfError
from shapeclf.io.read import read_image, read_labels
from shapeclf.synth.draw import draw_shape

COVER = draw_shape("triangle", 120, 45, 20) / 255
MASK = COVER > 0.5
GREY = np.uint8(255) * MASK
DEEP = MASK * np.uint16(1023)
RANDOM = np.random.default_rng(0)


def counts(background, shape, cover=COVER):
    return RANDOM.poisson(background + (shape - background) * cover).astype(np.uint16)


def spoilt(values, value, side=1):
    values = values.copy()
    values[3 : 3 + side, 5 : 5 + side] = values[110, 100] = value
    return values


RANGES = {
    "hot pixels": spoilt(counts(100, 1500), 65535),
    "hot cluster": spoilt(counts(100, 400), 65535, 3),
    "hot pixels in colour": spoilt(np.dstack([counts(100, 900)] * 3), (0, 65535, 0)),
    "hot pixels in 32 bits": spoilt(counts(100, 1500).astype(np.uint32), 2**32 - 1),
    "hot pixels in floats": spoilt(counts(100, 1500).astype(np.float32), 1e6),
    "dead pixels on an offset": spoilt(counts(100, 600) + np.uint16(40_000), 0),
    "dark on an offset": counts(900, 100) + np.uint16(33_000),
    "tinted offsets": np.dstack([counts(100, 900) + np.uint16(n) for n in (0, 20_000, 40_000)]),
    "counts over 65,535": (counts(100, 1500) / 65535).astype(np.float32),
    "tiny floats": COVER * 1e-12,
    "negative floats": COVER * -0.3,
    "floats near 100": 100 + COVER,
    "floats past 1": 1.1 + 0.3 * COVER,
    "no data": np.where(MASK, 5.0, -3.4e38).astype(np.float32),
    "NaN around": np.where(MASK, 0.0, np.nan),
    "1 and 2": MASK + np.uint8(1),
    "0 and 1 with hot pixels": spoilt(MASK.astype(np.uint8), 255),
    "dim 8 bits": RANDOM.normal(2 + 6 * COVER, 0.6).clip(0).astype(np.uint8),
    "0 and 2": MASK * np.uint8(2),
    "254 and 255": ~MASK.astype(np.uint8),
    "1 and 2 in 16 bits": MASK + np.uint16(1),
    "huge integers": MASK + np.int64(2**40),
}


def answers(cli, *arguments, status=0):
    rows = csv.DictReader(cli("predict", *arguments, "-j", 1, status=status).stdout.splitlines())
    return {os.path.basename(row["path"]): (row["status"], row["guess"]) for row in rows}


def test_no_range_of_numbers_hides_a_shape(cli, rules_model, tmp_path):
    for name, values in RANGES.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", values)
    tifffile.imwrite(tmp_path / "white.tif", MASK.astype(np.uint8), photometric="miniswhite")
    found = answers(cli, rules_model, tmp_path)
    assert found == dict.fromkeys(os.listdir(tmp_path), ("ok", "triangle"))


def test_empty_frames_stay_blank(cli, rules_model, tmp_path):
    y, x = np.mgrid[-1:1:120j, -1:1:120j]
    empty = {
        "noise": counts(100, 100) + np.uint16(30_000),
        "hot": spoilt(counts(100, 100), 65535),
        "photons": counts(0.02, 0.02) / 65535,
        "vignette": counts(900, 500, (x**2 + y**2) / 2) + np.uint16(30_000),
        "dim": counts(1, 1).clip(0, 6).astype(np.uint8),
    }
    for name, values in empty.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", values)
    Image.fromarray(counts(2, 2).astype(np.uint8)).save(tmp_path / "lens cap.jpg")
    assert answers(cli, rules_model, tmp_path) == dict.fromkeys(os.listdir(tmp_path), ("blank", ""))


def test_a_background_of_1_is_no_object(rules_model):
    for labels in (None, True):
        found = load(rules_model).objects(MASK + np.uint8(1), labels=labels)
        assert [one.guess for one in found] == ["triangle"]


def tiff(values, **options):
    return lambda path: tifffile.imwrite(path, values, **options)


def pages(*parts):
    def write(path):
        with tifffile.TiffWriter(path) as file:
            for values, options in parts:
                file.write(values, metadata=None, **options)

    return write


def encoded(data):
    return lambda path: path.write_bytes(data)


OPAQUE, NOISE = np.full_like(DEEP, 65535), counts(300, 300)
RGB, PREVIEW = {"photometric": "rgb"}, (GREY[::4, ::4], {"subfiletype": 1})
SAMPLES = {"photometric": "minisblack", "planarconfig": "contig"}
WHITE = {"photometric": "miniswhite"}
FILES = {
    "planar.tif": tiff(np.stack([DEEP] * 3), **RGB, planarconfig="separate"),
    "big-endian float.tif": tiff(MASK.astype(np.float32), byteorder=">", compression="zlib"),
    "big-endian int.tif": tiff(DEEP, byteorder=">", compression="lzw", predictor=True),
    "int8.tif": tiff(np.where(MASK, 100, -100).astype(np.int8)),
    "uint32.tif": tiff(MASK * np.uint32(2**31 + 9)),
    "white 16.tif": tiff(1023 - DEEP, **WHITE),
    "white float.tif": tiff((~MASK).astype(np.float32), **WHITE),
    "turned double.tif": tiff(np.rot90(MASK * 1.0), extratags=[(274, "H", 1, 6)]),
    "extra.tif": tiff(np.dstack([DEEP] * 3 + [NOISE]), **RGB, extrasamples=[0]),
    "empty extra.tif": tiff(np.dstack([DEEP, 0 * DEEP]), **SAMPLES),
    "lzw float.tif": tiff(np.dstack([MASK.astype(np.float32)] * 3), **RGB, compression="lzw"),
    "float cmyk.tif": tiff(np.dstack([~MASK * 1.0] * 4), photometric="separated"),
    "tiled.tif": tiff(DEEP, tile=(32, 32), compression="zstd", bigtiff=True),
    "preview.tif": pages((GREY, {}), PREVIEW),
    "preview first.tif": pages(PREVIEW, (GREY, {})),
    "overviews.tif": pages((GREY, {"subifds": 1}), PREVIEW),
    "under its preview.tif": pages((PREVIEW[0], {"subfiletype": 1, "subifds": 1}), (GREY, {})),
    "masked.tif": pages((GREY, {}), (~MASK, {"subfiletype": 4, "photometric": "mask"})),
    "imagej.tif": tiff(DEEP, imagej=True),
    "rgba.tif": tiff(np.dstack([DEEP] * 3 + [OPAQUE]), **RGB, extrasamples=[2]),
    "in alpha.tif": tiff(np.dstack([0 * DEEP, MASK * OPAQUE]), **SAMPLES, extrasamples=[2]),
    "rgba.png": encoded(imagecodecs.png_encode(np.dstack([DEEP] * 3 + [OPAQUE]))),
    "la.png": encoded(imagecodecs.png_encode(np.dstack([DEEP, OPAQUE]))),
    "deep.ppm": encoded(b"P6 120 120 65535\n" + np.dstack([DEEP] * 3).astype(">u2").tobytes()),
    "deep.jp2": encoded(imagecodecs.jpeg2k_encode(np.dstack([DEEP] * 3))),
}


@pytest.mark.parametrize("name", FILES)
def test_valid_files_give_their_pixels(tmp_path, name):
    FILES[name](tmp_path / name)
    assert (np.atleast_3d(read_image(tmp_path / name).pixels) == GREY[..., None]).all()


def test_a_boolean_mask_keeps_its_background(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", MASK)
    assert_array_equal(read_labels(tmp_path / "a.tif"), MASK)


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.jpg", "a.bmp"])
@pytest.mark.parametrize("is_turned", [False, True])
def test_oblong_pixels_are_made_square(tmp_path, name, is_turned):
    exif = Image.Exif()
    exif[274] = 6 if is_turned and name != "a.bmp" else 1
    stored = np.rot90(GREY, int(exif[274] == 6))[::2]
    tags = {"tiffinfo": dict(exif)} if name == "a.tif" else {"exif": exif}
    Image.fromarray(stored).save(tmp_path / name, dpi=(200, 100), **tags)
    assert np.mean((read_image(tmp_path / name).pixels > 127) != MASK) < 0.01
    assert np.mean((read_labels(tmp_path / name) > 127) != MASK) < 0.01


STACK = np.stack([NOISE, DEEP, NOISE[::-1], NOISE.T])
STACKS = {
    "imagej": tiff(STACK, imagej=True, metadata={"axes": "CYX"}),
    "one directory": tiff(STACK, imagej=True, truncate=True, byteorder=">"),
    "ome": tiff(STACK[:3], ome=True, photometric="minisblack", metadata={"axes": "CYX"}),
    "pages": pages(*((plane, {}) for plane in STACK)),
    "two samples": tiff(np.dstack(STACK[:2]), **SAMPLES),
    "many planes": tiff(np.tile(STACK, (2, 1, 1)), photometric="minisblack", planarconfig=2),
    "false alpha": tiff(STACK, **RGB, planarconfig="separate"),
}


@pytest.mark.parametrize("name", STACKS)
def test_a_stack_of_channels_asks_for_one(tmp_path, name):
    STACKS[name](path := tmp_path / "a.tif")
    with pytest.raises(ShapeclfError, match=r"a.tif .*channels.* --channel 1 to \d"):
        read_image(path)
    assert_array_equal(read_image(path, channel=2).pixels, GREY)
    assert_array_equal(read_labels(path, channel=2), DEEP)
    with pytest.raises(ShapeclfError, match="no channel 9"):
        read_image(path, channel=9)


@pytest.mark.parametrize("axes", ["ZYX", "TYX", "ZCYX"])
def test_depths_and_times_are_no_channels(tmp_path, axes):
    values = STACK.reshape(2, 2, 120, 120) if "C" in axes else STACK
    tifffile.imwrite(tmp_path / "a.tif", values, imagej=True, metadata={"axes": axes})
    with pytest.raises(ShapeclfError, match="Save each"):
        read_image(tmp_path / "a.tif", channel=2)


def test_a_stack_that_lost_its_later_pages_is_damaged(tmp_path):
    STACKS["pages"](path := tmp_path / "a.tif")
    with tifffile.TiffFile(path) as file:
        end = file.pages[1].offset
    os.truncate(path, end)
    with pytest.raises(ShapeclfError, match="truncated or damaged"):
        read_image(path)


def test_no_flipped_bit_of_a_png_is_accepted(tmp_path, capfd, caplog):
    image = Image.fromarray(MASK[::4, ::4].astype(np.uint8))
    image.putpalette([9, 9, 9, 200, 0, 0])
    image.save(path := tmp_path / "a.png", transparency=0, dpi=(72, 72))
    whole = np.fromfile(path, np.uint8)
    for place in range(len(whole) - 12):  # The closing chunk says nothing of the pixels.
        damaged = whole.copy()
        damaged[place] ^= 1 << place % 8
        damaged.tofile(path)
        with pytest.raises(ShapeclfError, match="damaged"):
            read_image(path)
    assert capfd.readouterr().err == caplog.text == ""


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_a_jpeg_may_hold_padding_but_may_not_lack_data(tmp_path, mode):
    Image.fromarray(NOISE.astype(np.uint8)).convert(mode).save(path := tmp_path / "a.jpg")
    whole, pixels = path.read_bytes(), read_image(path).pixels
    path.write_bytes(whole[:-2] + bytes(50) + whole[-2:])
    assert_array_equal(read_image(path).pixels, pixels)
    path.write_bytes(whole[:-1500] + whole[-2:])
    with pytest.raises(ShapeclfError, match="truncated or damaged"):
        read_image(path)
