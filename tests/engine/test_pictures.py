"""What a projector is given of an image file."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image

from kcpp.engine.media import Kind, kind_of
from kcpp.engine.media_settings import MediaSettings
from kcpp.engine.pictures import as_ppm
from tests.support.media_files import flac, noise, saved, silent_mp3, tone, wav

RED, BLUE, WHITE, BLACK = (255, 0, 0), (0, 0, 255), (255, 255, 255), (0, 0, 0)


def seen(file, **settings):
    return Image.open(io.BytesIO(as_ppm(file, MediaSettings(**settings))))


def halves(left=RED, right=BLUE, mode="RGB"):
    picture = Image.new(mode, (64, 32), right)
    picture.paste(left, (0, 0, 32, 32))
    return picture


def corners(picture):
    return [*picture.getpixel((2, 2)), *picture.getpixel((picture.width - 3, picture.height - 3))]


def near(first, last):
    return pytest.approx([*first, *last], abs=8)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "GIF", "BMP"])
def test_each_format_is_known_and_decoded(kind):
    file = saved(halves(), kind)
    assert kind_of(file) is Kind.IMAGE
    assert (seen(file).size, corners(seen(file))) == ((64, 32), near(RED, BLUE))


def test_audio_is_known_and_other_files_are_not():
    assert {kind_of(file) for file in (wav(tone(1)), flac(tone(1, 16)), silent_mp3(1), b"ID3\x04")} == {Kind.AUDIO}
    assert {kind_of(file) for file in (b"", b"%PDF-1.7", b"<svg", b"BMW cars", "Hi".encode("utf-16"))} == {None}


@pytest.mark.parametrize(
    ("orientation", "size", "first"), [(3, (64, 32), BLUE), (6, (32, 64), RED), (8, (32, 64), BLUE)]
)
def test_a_photograph_is_turned_upright(orientation, size, first):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    picture = seen(saved(halves(), "JPEG", exif=exif))
    assert (picture.size, corners(picture)) == (size, near(first, BLUE if first == RED else RED))


def test_what_is_transparent_gets_a_background_on_which_the_rest_shows():
    clear = (0, 0, 0, 0)
    for kind in ("PNG", "WEBP", "GIF"):
        assert corners(seen(saved(halves((*BLACK, 255), clear, "RGBA"), kind))) == near(BLACK, WHITE)
    assert corners(seen(saved(halves((*WHITE, 255), clear, "RGBA")))) == near(WHITE, BLACK)
    assert corners(seen(saved(halves((*RED, 128), clear, "RGBA")))) == near((255, 127, 127), WHITE)
    assert corners(seen(saved(halves(clear, clear, "RGBA")))) == near(WHITE, WHITE)


def test_unusual_pixels_and_animations():
    grey = Image.fromarray(np.full((8, 8), 0x8000, np.uint16))
    assert corners(seen(saved(grey))) == near([128] * 3, [128] * 3)
    assert corners(seen(saved(halves().convert("CMYK"), "JPEG"))) == near(RED, BLUE)
    animation = saved(halves(), "GIF", save_all=True, append_images=[halves(BLUE, RED)])
    assert corners(seen(animation)) == near(RED, BLUE)


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_a_large_picture_is_scaled_down(kind):
    picture = seen(saved(halves().resize((1280, 640)), kind), max_image_side=100)
    assert (picture.size, corners(picture)) == ((100, 50), near(RED, BLUE))


@pytest.mark.parametrize(("side", "cause"), [(9000, "has 9000 by 9000 pixels"), (60000, "far too many pixels")])
def test_the_limit_on_pixels_needs_only_the_header(side, cause):
    header = b"IHDR" + struct.pack(">II5B", side, side, 8, 2, 0, 0, 0)
    small = noise(0)
    with pytest.raises(ValueError, match=f"{cause}.*--visionmaxmegapixels"):
        seen(small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:])


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "GIF"])
@pytest.mark.parametrize("length", [14, 700])
def test_a_file_that_was_cut_short_is_an_error(kind, length):
    with pytest.raises(ValueError, match="damaged, or was cut short"):
        seen(noise(0, 64, 64, kind)[:length])
