import struct
import sys
import zlib

import cv2
import numpy as np
import pillow_heif
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

from shapeclf.errors import ShapeclfError
from shapeclf.io.read import read_image, read_labels

HOOK = np.zeros((48, 64), np.uint8)
HOOK[8:40, 8:24] = HOOK[32:40, 8:56] = 255
MASK = HOOK > 0
GREY = Image.fromarray(HOOK)


def saver(image, **options):
    return lambda path: (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(
        path, **options
    )


def turned(**options):
    exif = Image.Exif()
    exif[0x0112] = 6
    return saver(GREY.transpose(Image.Transpose.ROTATE_90), exif=exif, **options)


def in_alpha(colour):
    return np.dstack([np.full((*HOOK.shape, len(colour)), colour, np.uint8), HOOK])


def palette(colours):
    image = Image.fromarray(MASK.astype(np.uint8))
    image.putpalette(colours)
    return image


FORMATS = {
    "grey.png": saver(GREY),
    "rgb.png": saver(GREY.convert("RGB")),
    "opaque.png": saver(GREY.convert("RGBA")),
    "palette.png": saver(palette([0, 0, 0, 255, 255, 255])),
    "colour-palette.png": saver(palette([0, 0, 0, 255, 255, 255, 255, 0, 0])),
    "clear-palette.png": saver(palette([0, 0, 0, 0, 0, 0]), transparency=0),
    "1-bit.png": saver(MASK),
    "mask.png": saver(MASK.astype(np.uint8)),
    "16-bit.png": saver(MASK * np.uint16(65535)),
    "16-bit-mask.png": saver(MASK * np.uint16(1)),
    "12-bit.png": saver(MASK * np.uint16(4095)),
    "12-bit-rgb.png": lambda path: cv2.imwrite(path, np.dstack([MASK * np.uint16(4095)] * 3)),
    "12-bit-rgb.tif": lambda path: tifffile.imwrite(path, np.dstack([MASK * np.uint16(4095)] * 3)),
    "black-in-alpha.png": saver(in_alpha((0, 0, 0))),
    "white-in-alpha.png": saver(in_alpha((255, 255, 255))),
    "red-in-alpha.png": saver(in_alpha((200, 0, 0))),
    "grey-in-alpha.png": saver(in_alpha((90,))),
    "turned.png": turned(),
    "progressive.jpg": saver(GREY, progressive=True, quality=95),
    "cmyk.jpg": saver(GREY.convert("CMYK"), quality=95),
    "turned.jpg": turned(quality=95),
    "phone.jpg": saver(GREY, format="MPO", save_all=True, append_images=[GREY.rotate(90)]),
    "lzw.tif": saver(GREY, compression="tiff_lzw"),
    "turned.tif": turned(),
    "turned-lzw.tif": turned(compression="tiff_lzw"),
    "fax.tif": saver(MASK, compression="group4"),
    "palette.tif": saver(palette([0, 0, 0, 255, 255, 255])),
    "colour-palette.tif": saver(palette([0, 0, 0, 255, 255, 255, 255, 0, 0])),
    "cmyk.tif": saver(GREY.convert("CMYK")),
    "ycbcr.tif": saver(GREY.convert("YCbCr")),
    "lab.tif": saver(Image.merge("LAB", [GREY, *[Image.new("L", GREY.size, 128)] * 2])),
    "jpeg-in.tif": saver(GREY.convert("RGB"), compression="jpeg", quality=100),
    "min-is-white.tif": lambda path: tifffile.imwrite(path, ~HOOK, photometric="miniswhite"),
    "in-alpha.tif": saver(in_alpha((200, 0, 0))),
    "16-bit.tif": saver(MASK * np.uint16(65535)),
    "big-endian.tif": lambda path: tifffile.imwrite(path, MASK * np.uint16(4095), byteorder=">"),
    "float.tif": saver(MASK.astype(np.float32)),
    "float-255.tif": saver(HOOK.astype(np.float32)),
    "double.tif": lambda path: tifffile.imwrite(path, MASK.astype(np.float64)),
    "a.bmp": saver(GREY),
    "a.gif": saver(GREY),
    "a.webp": saver(GREY, lossless=True),
    "a.pgm": saver(GREY),
    "a.pbm": saver(MASK),
    "a.heic": lambda path: pillow_heif.from_pillow(GREY.convert("RGB")).save(path, quality=95),
    "misnamed.jpg": saver(GREY, format="PNG"),
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_pixels(tmp_path, name):
    FORMATS[name](str(tmp_path / name))
    pixels = read_image(tmp_path / name).pixels
    assert pixels.dtype == np.uint8 and pixels.flags.c_contiguous and pixels.flags.writeable
    lossy = name.endswith((".jpg", ".heic", "jpeg-in.tif"))
    assert np.abs(np.atleast_3d(pixels) - HOOK[..., None].astype(int)).max() <= 12 * lossy


@pytest.mark.parametrize(
    "array",
    [
        MASK,
        MASK.astype(int),
        HOOK.tolist(),
        MASK.astype(np.float16),
        MASK * 4000.0,
        np.where(MASK, 1.1, -0.1),
        np.where(MASK, 1, np.where(HOOK.cumsum(0) == 0, np.nan, 0)),
        np.where(MASK, 1000, -1000).astype(np.int16),
        np.asfortranarray(HOOK),
        HOOK[..., None],
        in_alpha((0, 0, 255)) / 255,
    ],
)
def test_every_array_gives_the_same_pixels(array):
    pixels = read_image(array).pixels
    assert_array_equal(pixels, HOOK)
    assert pixels.flags.c_contiguous


@pytest.mark.parametrize("mode", ["1", "L", "RGB", "RGBA", "P"])
@pytest.mark.parametrize("width", [30, 1100])
def test_pngs_of_any_size_keep_their_colours(tmp_path, mode, width):
    colours = np.random.default_rng(0).integers(0, 256, (9, width, 3), np.uint8)
    image = Image.fromarray(colours).convert(mode)
    image.save(tmp_path / "a.png")
    expected = image.convert("L" if mode in ("1", "L") else "RGB")
    assert_array_equal(read_image(tmp_path / "a.png").pixels, expected)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_undone_as_pillow_would(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    for name in ("a.png", "a.tif"):
        GREY.save(tmp_path / name, exif=exif)
        expected = ImageOps.exif_transpose(Image.open(tmp_path / "a.png"))
        assert_array_equal(read_image(tmp_path / name).pixels, expected)


@pytest.mark.parametrize("bits", [1, 2, 4, 8])
def test_a_palette_of_any_depth_gives_its_greys_or_its_numbers(tmp_path, bits):
    numbers = np.random.default_rng(0).integers(2**bits, size=(20, 21), dtype=np.uint8)
    image, greys = Image.fromarray(numbers), np.arange(255, 255 - 2**bits, -1, np.int16)
    image.putpalette(greys.repeat(3).tolist())
    image.save(tmp_path / "a.png", bits=bits)
    assert_array_equal(read_image(tmp_path / "a.png").pixels, greys[numbers])
    assert_array_equal(read_labels(tmp_path / "a.png"), numbers)


def test_cut_out_of_many_colours_stands_out_whole():
    texture = np.random.default_rng(0).integers(0, 256, (*HOOK.shape, 3), np.uint8)
    pixels = read_image(np.dstack([texture, HOOK])).pixels
    assert pixels[MASK].min() > 127 and pixels[~MASK].max() == 0


def test_transparent_corners_take_the_colour_of_the_background():
    alpha = np.full_like(HOOK, 255)
    alpha[:3, :3] = 0
    assert_array_equal(read_image(np.dstack([(255 - HOOK) & alpha, alpha])).pixels, 255 - HOOK)


@pytest.mark.parametrize("name", ["grey.jpg", "rgb.jpg", "rgb.png", "grey.png"])
@pytest.mark.parametrize("max_side", [20, 100, 300, 639, 640])
def test_reduced_images_keep_their_place_and_scale(tmp_path, name, max_side):
    GREY.resize((640, 480), 0).convert("RGB" if "rgb" in name else "L").save(tmp_path / name)
    picture = read_image(tmp_path / name, max_side)
    assert max_side / 2 <= picture.pixels.shape[1] <= max_side
    found = np.nonzero(picture.pixels > 127)[1].mean() + 0.5
    expected = (np.nonzero(MASK)[1].mean() + 0.5) * 10
    assert found * picture.scale == pytest.approx(expected, abs=picture.scale)


def png_header(width, height):
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    chunk = struct.pack(">I", 13) + header + struct.pack(">I", zlib.crc32(header))
    return b"\x89PNG\r\n\x1a\n" + chunk + b"\0\0\0\0IDAT"


def truncated(path):
    Image.effect_noise((64, 64), 50).save(path)
    path.write_bytes(path.read_bytes()[:1000])


PAGES = saver(GREY, save_all=True, append_images=[GREY.rotate(90)])


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("a.tif", PAGES, "several pages"),
        ("a.gif", PAGES, "several pages"),
        ("a.png", PAGES, "several pages"),
        ("a.tif", lambda path: tifffile.imwrite(path, np.zeros((5, 9, 9))), "several pages"),
        ("a.png", truncated, "truncated"),
        ("a.jpg", truncated, "truncated"),
        ("a.tif", truncated, "truncated"),
        ("a.png", lambda path: path.touch(), "empty"),
        ("a.png", lambda path: path.write_text("<html>Not found</html>"), "not an image"),
        ("a.svg", lambda path: path.write_text("<svg/>"), r"not read \(.svg\)"),
        ("a.png", lambda path: None, "no such file"),
        ("a.png", lambda path: path.write_bytes(png_header(15_000, 15_000)), "210,000,000"),
    ],
)
def test_faults_are_named(tmp_path, name, write, cause):
    write(tmp_path / name)
    with pytest.raises(ShapeclfError, match=f"{name} .*{cause}"):
        read_image(tmp_path / name)


def test_heic_without_its_extra_names_the_extra(tmp_path, monkeypatch):
    FORMATS["a.heic"](tmp_path / "a.heic")
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(ShapeclfError, match=r"shapeclf\[heic\]"):
        read_image(tmp_path / "a.heic")


@pytest.mark.parametrize(
    "name", ["grey.png", "palette.png", "cmyk.jpg", "lzw.tif", "a.gif", "a.webp", "a.bmp"]
)
def test_damage_gives_an_image_or_a_message(tmp_path, name):
    path, random = tmp_path / name, np.random.default_rng(0)
    FORMATS[name](path)
    whole, refused = np.fromfile(path, np.uint8), 0
    for _ in range(30):
        damaged = whole[: random.integers(len(whole) // 2, len(whole) * 2)].copy()
        damaged[random.integers(len(damaged), size=2)] = random.integers(256, size=2)
        damaged.tofile(path)
        try:
            assert read_image(path, 100).pixels.dtype == np.uint8
        except ShapeclfError:
            refused += 1
    assert refused


@pytest.mark.parametrize("array", [np.zeros(5), np.zeros((0, 5)), np.zeros((3, 9, 9)), [["a"]]])
def test_arrays_that_are_not_images(array):
    with pytest.raises(ShapeclfError, match="is not an image"):
        read_image(array)


def test_label_masks_keep_their_numbers(tmp_path):
    Image.fromarray(MASK * np.uint16(700)).save(tmp_path / "deep.png")
    palette([9, 9, 9, 255, 0, 0]).save(tmp_path / "palette.png")
    assert_array_equal(read_labels(tmp_path / "deep.png"), MASK * 700)
    assert_array_equal(read_labels(tmp_path / "palette.png"), MASK)
    colours = np.array([[[0, 0, 0], [9, 0, 0], [0, 9, 0]]], np.uint8)
    assert read_labels(colours).tolist() == [[0, 9 << 16, 9 << 8]]
    with pytest.raises(ShapeclfError, match="not a label mask"):
        read_labels(MASK * 0.5)
