"""The settings of images and audio."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, ValidationInfo, field_validator

from kcpp._paths import is_remote
from kcpp._settings import Flag, InputFile, Settings

_MOST_IMAGE_TOKENS = 1 << 16


class MediaSettings(Settings):
    mmproj: Annotated[str, Flag("--mmproj -mm", "media", "FILE"), InputFile(unless=is_remote)] = ""
    """The projector for images or audio: a file, a URL or hf:OWNER/REPO/FILE. Default: the one beside the model."""
    mmproj_was_found: bool = False
    """Nobody named it, so the model opens without it if it does not load."""
    no_mmproj: Annotated[bool, Flag("--no-mmproj --nommproj", "media")] = False
    """Use no projector, and fetch none."""
    mmproj_on_cpu: Annotated[bool, Flag("--mmprojcpu --no-mmproj-offload", "media")] = False
    """Keep the projector off the GPU."""
    max_image_side: Annotated[int, Flag("--visionmaxres", "media")] = Field(1024, ge=32, le=8192)
    """A larger image is first scaled down to this many pixels on its longer side. Default: 1024."""
    min_image_tokens: Annotated[int, Flag("--visionmintokens --image-min-tokens", "media")] = Field(
        -1, ge=-1, le=_MOST_IMAGE_TOKENS
    )
    """The fewest tokens for an image, where the model takes any size. Default: -1, the model's own."""
    max_image_tokens: Annotated[int, Flag("--visionmaxtokens --image-max-tokens", "media")] = Field(
        -1, ge=-1, le=_MOST_IMAGE_TOKENS
    )
    """The most tokens for an image, where the model takes any size. Default: -1, the model's own."""
    max_megapixels: Annotated[int, Flag("--visionmaxmegapixels", "media")] = Field(64, ge=1, le=170)
    """A larger image is refused before it is decoded. Default: 64."""
    max_audio_seconds: Annotated[int, Flag("--audiomaxseconds", "media")] = Field(600, ge=1, le=6 * 3600)
    """Longer audio is refused before it is decoded. Default: 600."""

    def with_projector(self, path: Path | None) -> Self:
        """The file that `mmproj` has been resolved to, or that was found for want of it."""
        return self.model_copy(update={"mmproj": str(path or ""), "mmproj_was_found": not self.mmproj})

    @field_validator("max_image_tokens")
    @classmethod
    def _is_no_less_than_the_least(cls, most: int, info: ValidationInfo) -> int:
        if 0 < most < info.data.get("min_image_tokens", 0):
            raise ValueError("should be at least --visionmintokens")
        return most
