"""Breaks W-SIZE. It is verified with --assume 'k <= n'."""

import weaves as wv

windows = wv.reindex("n -> o k", n="o + k").configure(o="n - k + 1")
