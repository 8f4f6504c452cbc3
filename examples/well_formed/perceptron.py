"""A residual perceptron of any width and any depth."""

import weaves as wv


@wv.term("width -> width")
def residual(x):
    hidden = wv.linear("width -> hidden")(wv.layer_norm("[width]")(x))
    return x + wv.linear("hidden -> width")(wv.elementwise("gelu")(hidden))


perceptron = "b" >> residual.block("layer").repeat("depth")
