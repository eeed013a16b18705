"""Turns an image file into the pixels that a person would see in it."""

import contextlib
import io

from PIL import Image, ImageOps, ImageStat, UnidentifiedImageError

from kcpp.engine.media_settings import MediaSettings

_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP")
# Projectors scale the shorter side of a thinner image down to nothing.
_THINNEST = 32
_NEARLY_WHITE = 224


def as_ppm(file: bytes, settings: MediaSettings) -> bytes:
    """Upright, opaque and scaled down; of an animation, its first frame. Raises ValueError."""
    limit = f"the limit (--visionmaxmegapixels) is {settings.max_megapixels} million"
    try:
        with Image.open(io.BytesIO(file), formats=_FORMATS) as opened:
            size = opened.size
            fits = opened.width * opened.height <= settings.max_megapixels * 1_000_000
            picture = _decoded(opened, settings.max_image_side) if fits else None
    except Image.DecompressionBombError:
        raise ValueError(f"the image has far too many pixels; {limit}") from None
    except UnidentifiedImageError:
        raise ValueError("the image is damaged, or was cut short") from None
    except Exception as error:  # each format's reader has errors of its own kinds
        raise ValueError(f"the image is damaged, or was cut short ({error})") from None
    if picture is None:
        raise ValueError(f"the image has {size[0]} by {size[1]} pixels, and {limit}")
    return b"P6 %d %d 255\n" % picture.size + picture.tobytes()


def _decoded(picture: Image.Image, longest_side: int) -> Image.Image:
    picture.draft(None, (longest_side, longest_side))  # a JPEG is decoded far sooner at a fraction of its size
    picture.load()
    with contextlib.suppress(Exception):  # damaged EXIF data leaves the pixels whole
        ImageOps.exif_transpose(picture, in_place=True)
    if picture.mode.startswith("I"):  # 16 bits of grey, which would otherwise be clipped
        picture = picture.convert("I").point(lambda value: value * (1 / 257)).convert("L")
    picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    picture.thumbnail((longest_side, longest_side), Image.Resampling.LANCZOS)

    least = -(-max(picture.size) // _THINNEST)
    opaque = Image.new("RGB", (max(picture.width, least), max(picture.height, least)), _background(picture))
    opaque.paste(picture, mask=picture if picture.mode == "RGBA" else None)
    return opaque


def _background(picture: Image.Image) -> str:
    """White, unless nothing would show on it."""
    if picture.mode != "RGBA":
        return "white"
    visible = ImageStat.Stat(picture.convert("L"), picture.getchannel("A"))
    return "black" if visible.count[0] and visible.extrema[0][0] >= _NEARLY_WHITE else "white"
