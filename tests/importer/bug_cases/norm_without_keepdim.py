"""One norm per matrix loses its reduced axes and is then lined up with the columns, not with
the stack.
"""

KIND = "silent"
INPUTS = {"stack": "k m n"}
OUTPUT = "k m n"
ASSUME = []
FIXED_ASSUME = []
PASSES_AT = {"k": 1, "m": 4, "n": 6}
FAILS_AT = {"k": 2, "m": 1, "n": 1}


def buggy(stack):
    return stack / (stack.square().sum((1, 2)).sqrt() + 1e-6)


def fixed(stack):
    return stack / (stack.square().sum((1, 2), keepdim=True).sqrt() + 1e-6)
