"""The settings of images and audio."""

from typing import Annotated

from pydantic import Field, ValidationInfo, field_validator

from kcpp._settings import Flag, Settings

_MOST_IMAGE_TOKENS = 1 << 16


class MediaSettings(Settings):
    mmproj: Annotated[str, Flag("--mmproj -mm", "media", "FILE")] = ""
    """The projector that lets the model see or hear: a file, a URL or hf:OWNER/REPO/FILE. Default: the one beside it."""
    no_mmproj: Annotated[bool, Flag("--no-mmproj --nommproj", "media")] = False
    """Use no projector, and fetch none."""
    mmproj_on_cpu: Annotated[bool, Flag("--mmprojcpu --no-mmproj-offload", "media")] = False
    """Keep the projector off the GPU."""
    image_side: Annotated[int, Flag("--visionmaxres", "media")] = Field(1024, ge=32, le=8192)
    """A larger image is first scaled down to this many pixels on its longer side. Default: 1024."""
    least_image_tokens: Annotated[int, Flag("--visionmintokens --image-min-tokens", "media")] = Field(
        -1, ge=-1, le=_MOST_IMAGE_TOKENS
    )
    """The fewest tokens for an image, where the model takes any size. Default: -1, the model's own."""
    most_image_tokens: Annotated[int, Flag("--visionmaxtokens --image-max-tokens", "media")] = Field(
        -1, ge=-1, le=_MOST_IMAGE_TOKENS
    )
    """The most tokens for an image, where the model takes any size. Default: -1, the model's own."""
    most_megapixels: Annotated[int, Flag("--visionmaxmegapixels", "media")] = Field(64, ge=1, le=170)
    """A larger image is refused before it is decoded. Default: 64."""
    most_audio_seconds: Annotated[int, Flag("--audiomaxseconds", "media")] = Field(600, ge=1, le=6 * 3600)
    """Longer audio is refused before it is decoded. Default: 600."""

    @field_validator("most_image_tokens")
    @classmethod
    def _is_no_less_than_the_least(cls, most: int, info: ValidationInfo) -> int:
        if 0 < most < info.data.get("least_image_tokens", 0):
            raise ValueError("should be at least --visionmintokens")
        return most
