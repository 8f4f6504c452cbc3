"""Breaks W-BOUNDS. There is one window too many."""

import weaves as wv

windows = wv.reindex("n -> o k", n="o + k").configure(o="n - k + 2").assuming("k <= n")
