"""An image is cut into four-by-four windows without padding, which fails when a side leaves a
remainder.
"""

import torch

KIND = "crash"
INPUTS = {"x": "b h w c"}
OUTPUT = "b h w c"
ASSUME = []
FIXED_ASSUME = []
PASSES_AT = {"b": 1, "h": 8, "w": 12, "c": 2}
FAILS_AT = {"b": 1, "h": 1, "w": 1, "c": 1}


def buggy(x):
    b, h, w, c = x.shape
    tiles = x.reshape(b, h // 4, 4, w // 4, 4, c)
    return (tiles - tiles.mean((2, 4), keepdim=True)).reshape(b, h, w, c)


def fixed(x):
    b, h, w, c = x.shape
    rows, cols = (h + 3) // 4, (w + 3) // 4
    tiles = torch.nn.functional.pad(x, (0, 0, 0, 4 * cols - w, 0, 4 * rows - h)).reshape(
        b, rows, 4, cols, 4, c
    )
    return (tiles - tiles.mean((2, 4), keepdim=True)).reshape(b, 4 * rows, 4 * cols, c)[:, :h, :w]
