"""Pictures and sounds that tests make for themselves."""

import base64
import io
import struct
import wave

import numpy as np
from PIL import Image

RATE = 16000


def saved(picture, kind="PNG", **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def noise(seed, width=32, height=32, kind="PNG"):
    return saved(Image.fromarray(np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)), kind)


def tone(hertz, samples=RATE // 2):
    return (12000 * np.sin(2 * np.pi * hertz * np.arange(samples) / RATE)).astype(np.int16)


def wav(samples, rate=RATE, channels=1):
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((channels, 2, rate, 0, "NONE", ""))
        writer.writeframes(np.repeat(samples, channels).astype("<i2").tobytes())
    return file.getvalue()


def flac(samples):
    """One uncompressed frame."""
    format_bits = RATE << 44 | 15 << 36 | len(samples)  # one channel of 16 bits
    stream_info = struct.pack(">HH6xQ16x", len(samples), len(samples), format_bits)
    header = b"\xff\xf8\x70\x08\x00" + struct.pack(">H", len(samples) - 1)
    frame = header + _crc(header, 0x107, 1) + b"\x02" + samples.astype(">i2").tobytes()
    return b"fLaC\x80\x00\x00\x22" + stream_info + frame + _crc(frame, 0x18005, 2)


def _crc(data, polynomial, size):
    value = 0
    for byte in data:
        value ^= byte << 8 * (size - 1)
        for _ in range(8):
            value = value << 1 ^ (polynomial if value >> 8 * size - 1 else 0)
    return value.to_bytes(size)


def silent_mp3(seconds):
    """Frames of 1,152 samples at 32 kHz and 32 kbit/s."""
    return (b"\xff\xfb\x18\xc0" + bytes(140)) * round(seconds * 32000 / 1152)


def encoded(file):
    return base64.b64encode(file).decode()


def data_url(file, media_type="image/png"):
    return f"data:{media_type};base64,{encoded(file)}"
