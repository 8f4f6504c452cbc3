"""Breaks W-ORDER. The sizes agree, so no shape check sees that the heads are interleaved."""

import weaves as wv


@wv.term("n h d -> n (h d)")
def merged(x):
    return wv.rearrange("n h d -> n (d h)")(x)
