"""A checkpoint's `transformers` model, built from its configuration alone."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn

from weaves.models.storage import CONFIG, locate, require
from weaves.spec.errors import BadInput, suggestion
from weaves.spec.files import read_json


def build(name: str | os.PathLike[str], changes: Mapping[str, Any] | None = None) -> nn.Module:
    """The model of a hub id or folder, in eval mode, with `changes` made to its configuration.

    Only config.json is read, and only classes of `transformers` itself are used, so no code from
    the checkpoint runs. Parameters are on the meta device; buffers are real.
    """
    path = require(locate(name), CONFIG)
    fields = read_json(path)
    try:
        import transformers
    except ImportError as error:
        raise BadInput("`hf:` targets need transformers: pip install transformers") from error
    kind = fields.get("model_type") if isinstance(fields, dict) else None
    if not isinstance(kind, str):
        raise BadInput(f"the {CONFIG} of `{name}` has no `model_type`")
    if kind not in transformers.CONFIG_MAPPING:
        raise BadInput(
            f"transformers {transformers.__version__} has no model type `{kind}`, and weaves "
            "never runs a checkpoint's own code"
        )
    # These could name a kernel on the Hub, which is code too.
    fields = {key: value for key, value in fields.items() if "_implementation" not in key}
    try:
        config = transformers.CONFIG_MAPPING[kind].from_dict(dict(fields))
        for key in changes or {}:
            if not hasattr(config, key):
                hint = suggestion(key, config.to_dict())
                raise BadInput(f"the configuration of `{name}` has no `{key}`{hint}")
        if changes:
            aliases = config.attribute_map
            changed = {aliases.get(key, key): value for key, value in changes.items()}
            config = type(config).from_dict(fields | changed)
        for part in (config, *(getattr(config, key, None) for key in config.sub_configs)):
            if "/" in str(getattr(part, "_attn_implementation", "")):
                raise BadInput(f"`{name}` asks for a kernel from the Hub, which weaves never runs")
        with parameters_on_meta(), torch.random.fork_rng(devices=[]):
            model: nn.Module = _architecture(config)(config)
    except BadInput:
        raise
    except Exception as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:400]
        raise BadInput(f"transformers cannot build `{name}`: {cause}") from error
    return model.eval()


def _architecture(config: Any) -> Any:
    """The class that the checkpoint was saved from, or else its type's model with no head."""
    import transformers

    for title in config.architectures or ():
        found = getattr(transformers, title, None)
        if isinstance(found, type) and issubclass(found, transformers.PreTrainedModel):
            return found
    if config.architectures:
        raise BadInput(
            f"transformers has no model `{config.architectures[0]}`, and weaves never runs a "
            "checkpoint's own code"
        )
    found = transformers.MODEL_MAPPING[type(config)]
    return found[0] if isinstance(found, tuple) else found


@contextmanager
def parameters_on_meta() -> Iterator[None]:
    """`torch.device("meta")` would also take the buffers, whose values may be indices."""
    thread = threading.get_ident()

    def move(_: nn.Module, __: str, parameter: nn.Parameter) -> nn.Parameter | None:
        if parameter.is_meta or threading.get_ident() != thread:
            return None
        return nn.Parameter(parameter.to("meta"), parameter.requires_grad)

    with nn.modules.module.register_module_parameter_registration_hook(move):  # type: ignore[arg-type]
        yield


def default_inputs(model: Any) -> dict[str, str]:
    """The signatures of the tensors that a `transformers` model cannot do without."""
    config, main = model.config, model.main_input_name
    words = getattr(config.get_text_config(), "vocab_size", None)
    pictures = getattr(config, "vision_config", None)
    if main == "input_ids" and words:
        inputs = {main: f"int<{words}> b n"}
    elif main == "pixel_values" and hasattr(pictures or config, "num_channels"):
        frames = "t " * hasattr(config, "num_frames")
        inputs = {main: f"b {frames}{(pictures or config).num_channels} h w"}
    elif main == "input_features" and hasattr(config, "num_mel_bins"):
        inputs = {main: f"b {config.num_mel_bins} t"}
    elif main == "input_values" and hasattr(config, "conv_stride"):
        inputs = {main: "b t"}
    else:
        raise BadInput(
            f"the inputs of {type(model).__name__} are not known: give them, as in "
            f'--input "{main}=b n d"'
        )
    if pictures and main == "input_ids" and not model.can_generate():  # text against pictures
        inputs["pixel_values"] = f"images {getattr(pictures, 'num_channels', 3)} h w"
    if config.is_encoder_decoder and words:
        inputs["decoder_input_ids"] = f"int<{getattr(config, 'decoder_vocab_size', words)}> b m"
    return inputs
