"""Whether a device and a dtype that a user asks for can be used."""

from __future__ import annotations

from typing import get_args

import torch

from weaves.spec.arrays import Machine
from weaves.spec.errors import BadInput


def placement(device: str | torch.device, dtype: torch.dtype) -> torch.device:
    """`device` with its index, once it has held a real of `dtype`."""
    choices = [getattr(torch, name) for name in get_args(Machine)]
    if dtype not in choices:
        raise BadInput(f"`dtype` must be one of {', '.join(map(str, choices))}, not {dtype!r}")
    try:
        probe = torch.zeros(1, dtype=dtype, device=device)
        probe.cpu()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        cause = str(error).partition("\n")[0]
        raise BadInput(f"cannot run in {dtype} on device {device!r}: {cause}") from None
    return probe.device
