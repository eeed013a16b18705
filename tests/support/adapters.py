"""Adapters' files, for the scripted model and for real ones."""

import json

import gguf
import numpy as np
from safetensors.numpy import save_file


def _finish(writer, tensors):
    for name, values in tensors.items():
        writer.add_tensor(name, np.asarray(values, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def lora_file(path, architecture="scripted", tensors=None, flavour=None):
    """Two scripted ones are alike where their flavour is, which is the file's name unless it is given."""
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_type("adapter")
    writer.add_string("adapter.type", "lora")
    writer.add_description(flavour or path.name)
    _finish(writer, tensors or {})
    return path


def control_vector_file(path, directions):
    _finish(gguf.GGUFWriter(path, "controlvector"), {f"direction.{layer}": each for layer, each in directions.items()})
    return path


def peft_folder(folder, tensors, **config):
    folder.mkdir(parents=True)
    (folder / "adapter_config.json").write_text(json.dumps({"peft_type": "LORA", "lora_alpha": 8} | config))
    stored = {f"base_model.model.{name}": np.asarray(values, np.float32) for name, values in tensors.items()}
    save_file(stored, folder / "adapter_model.safetensors")
    return folder
