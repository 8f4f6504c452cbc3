"""In self-attention the padding mask gets its new axes in the wrong place and blanks query
rows, leaving padded keys visible.
"""

KIND = "silent"
INPUTS = {"scores": "b h q k", "padded": "bool b k"}
OUTPUT = "b h q k"
ASSUME = ["q == k"]
FIXED_ASSUME = []
PASSES_AT = {"b": 2, "h": 4, "q": 1, "k": 1}
FAILS_AT = {"b": 1, "h": 1, "q": 2, "k": 2}


def buggy(scores, padded):
    return scores.masked_fill(padded[:, None, :, None], -1e4).softmax(-1)


def fixed(scores, padded):
    return scores.masked_fill(padded[:, None, None, :], -1e4).softmax(-1)
