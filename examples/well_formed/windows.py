"""Sliding windows, for every length, kernel and stride at which one window fits."""

import weaves as wv

windows = wv.reindex("n -> o k", n="s*o + k").configure(o="(n - k)//s + 1").assuming("k <= n")
convolution = windows @ wv.einsum("o k, k -> o")
