"""Subtracting three channel means in place would have to grow a one-channel image, which in-
place operations refuse.
"""

KIND = "crash"
INPUTS = {"image": "c h w", "centre": "3"}
OUTPUT = "c h w"
ASSUME = ["c == 1 or c == 3"]
FIXED_ASSUME = ["c == 1 or c == 3"]
PASSES_AT = {"c": 3, "h": 4, "w": 5}
FAILS_AT = {"c": 1, "h": 1, "w": 1}


def buggy(image, centre):
    return image.clone().sub_(centre[:, None, None])


def fixed(image, centre):
    return image.clone().sub_(centre[: image.shape[0], None, None])
