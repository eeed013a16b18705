"""Turns a model's settings into kcpp_model_options."""

import os
import typing
from pathlib import Path
from typing import Any

from kcpp.engine import machine
from kcpp.engine.load_settings import LoadSettings
from kcpp.engine.marshal import Marshaller
from kcpp.engine.placement_settings import PlacementSettings, listed

_HIGH_PRIORITY = 2
_LOAD_MODES = {"none": "READ", "mmap": "MAPPED", "mlock": "READ_AND_LOCKED", "mmap+mlock": "MAPPED_AND_LOCKED"}
_UNQUANTIZED = ("f32", "f16", "bf16", "f8_e4m3")


class LoadMarshaller(Marshaller):
    def model_options(self, path: Path, settings: LoadSettings) -> Any:
        return self._struct_from(
            settings,
            "kcpp_model_options",
            **self._library.text_fields(self._kept, path=os.fsencode(path)),
            threads=settings.threads or machine.thread_limit() or 0,
            kernels=self._constant("KERNELS", settings.kernels),
            cache=self.cache_options(settings),
            available_memory=settings.ram_budget << 20 or machine.available_memory(),
            placement=self.placement(settings, flash_attention=not settings.no_flash_attention),
            weights=self._weights(settings),
            compute=self._compute(settings),
            rope=self._rope(settings),
            media=self._media_options(settings),
            drafts=self._drafts(settings),
            metadata_overrides=self.strings(settings.metadata_entries),
            active_experts=max(settings.active_experts, 0),
            rpc_hosts=self.names(settings.rpc_hosts),
        )

    def placement(self, settings: PlacementSettings, flash_attention: bool = True) -> Any:
        may_share_type = flash_attention or settings.cache_type in _UNQUANTIZED
        parts = "up_and_gate" if settings.cpu_expert_parts == "upgate" else settings.cpu_expert_parts
        return self._struct_from(
            settings,
            "kcpp_placement",
            split_mode=self._constant("SPLIT", settings.split_mode),
            devices=self.names(settings.devices),
            tensor_split=self._array("float", settings.tensor_split),
            tensor_split_count=len(settings.tensor_split),
            tensor_overrides=self.strings(settings.tensor_rules),
            cpu_expert_parts=self._constant("EXPERTS", parts),
            fit_margin_bytes=settings.fit_margin << 20,
            **self._texts(
                key_cache_type=settings.key_cache_type or settings.cache_type,
                value_cache_type=settings.value_cache_type or (settings.cache_type if may_share_type else "f16"),
            ),
        )

    def rpc_options(self, address: str, devices: str, threads: int) -> Any:
        fields = self._texts(address=address)
        return self._struct("kcpp_rpc_options", **fields, devices=self.names(devices), threads=threads)

    def names(self, separated_by_commas: str) -> Any:
        return self.strings(listed(separated_by_commas))

    def _drafts(self, settings: LoadSettings) -> Any:
        return self._struct(
            "kcpp_draft_options",
            **self._library.text_fields(self._kept, path=os.fsencode(settings.draft_model)),
            placement=self.placement(settings.draft_placement(settings)),
            longest=0 if settings.no_draft else settings.draft_amount,
            no_own_layers=settings.no_mtp,
        )

    def _weights(self, settings: LoadSettings) -> Any:
        mode = settings.chosen_load_mode()
        return self._struct_from(
            settings,
            "kcpp_weight_options",
            load_mode=self._constant("LOAD", "DIRECT" if mode == "dio" else _LOAD_MODES.get(mode, mode)),
            lazy_mode=self._constant("LAZY", settings.lazy_mode),
        )

    def _compute(self, settings: LoadSettings) -> Any:
        return self._struct_from(
            settings,
            "kcpp_compute_options",
            micro_batch_size=settings.micro_batch_size or 0,
            priority=settings.priority or _HIGH_PRIORITY * settings.high_priority,
            numa=self._constant("NUMA", settings.numa),
            expert_cache_bytes=settings.expert_cache << 20,
        )

    def _rope(self, settings: LoadSettings) -> Any:
        scale, base = settings.chosen_scale_and_base()
        scaling = self._constant("ROPE", settings.rope_scaling)
        return self._struct_from(
            settings, "kcpp_rope_options", rope_scaling=scaling, rope_freq_scale=scale, rope_freq_base=base
        )

    def _media_options(self, settings: LoadSettings) -> Any:
        return self._struct(
            "kcpp_media_options",
            **self._library.text_fields(self._kept, projector=os.fsencode(settings.mmproj)),
            is_optional=settings.mmproj_was_found,
            on_cpu=settings.mmproj_on_cpu,
            min_image_tokens=max(settings.min_image_tokens, 0),
            max_image_tokens=max(settings.max_image_tokens, 0),
            max_pixels=settings.max_megapixels * 1_000_000,
            max_seconds=settings.max_audio_seconds,
        )

    def _constant(self, family: str, choice: str) -> int:
        return typing.cast(int, getattr(self._library.c, f"KCPP_{family}_{choice.upper()}"))
