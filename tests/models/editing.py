"""Changes to a checkpoint's files. A value of `None` removes its key."""

import json

from safetensors.torch import load_file, save_file


def _updated(old, changes):
    return {
        key: value for key, value in {**old, **changes}.items() if changes.get(key, 0) is not None
    }


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(_updated(json.loads(path.read_text()), changes)))


def read_tensors(folder):
    return {key: value.clone() for key, value in load_file(folder / "model.safetensors").items()}


def write_tensors(folder, tensors):
    save_file(tensors, folder / "model.safetensors")


def edit_tensors(folder, changes):
    write_tensors(folder, _updated(read_tensors(folder), changes))
