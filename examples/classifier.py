"""Ordinary PyTorch, with two mistakes that a test at the usual sizes would miss."""

import torch
from torch import nn


class Net(nn.Module):
    """It works on the 32 by 32 images that it was written for, in batches."""

    def __init__(self, width=16, classes=10):
        super().__init__()
        self.conv = nn.Conv2d(3, width, kernel_size=3, padding=1)
        self.head = nn.Linear(width, classes)

    def forward(self, x):
        pooled = self.conv(x).relu().mean((2, 3), keepdim=True)
        return self.head(pooled.squeeze())  # also drops the batch axis, if there is one image


def with_skip(x):
    """Down and up again, as in a U-Net."""
    low = nn.functional.max_pool2d(x, 2)
    return torch.cat([x, nn.functional.interpolate(low, scale_factor=2)], dim=1)
