import re
from typing import Literal, NamedTuple, Optional

import numpy as np
import pytest
import torch
from jaxtyping import Bool, Complex, Float, Float64, Int, Shaped, UInt8, jaxtyped
from torch import Tensor, nn

import weaves as wv
from weaves.importer.annotations import signature_of
from weaves.spec.shorthand.patterns import parse_array


def taking(returns=None, **hints):
    namespace = {**globals()}
    exec(f"def f({', '.join(hints)}): pass", namespace)
    namespace["f"].__annotations__ = hints | ({"return": returns} if returns else {})
    return namespace["f"]


@pytest.mark.parametrize(
    ("hint", "signature"),
    [
        (Float[Tensor, "b n d"], "b n d"),
        (Float[Tensor, ""], ""),
        (Float64[Tensor, " n "], "float64 n"),
        (Int[Tensor, "b 3"], "int b 3"),
        (Bool[Tensor, "*batch n"], "bool ... n"),
        (Float[Tensor, "... d"], "... d"),
        (Float[Tensor, "_ _rows d"], "x_0 x_1 d"),
        (Float[Tensor, "rows=3 n+1 2*n min(n,4)"], "3 (n + 1) (2*n) (min(n, 4))"),
        (Float[Float[Tensor, "c h"], "b"], "b c h"),
        ("Float[Tensor, 'b n']", "b n"),
        (Float[Tensor | np.ndarray, "n"], "n"),
    ],
    ids=str,
)
def test_an_annotation_is_a_signature(hint, signature):
    inputs, output = signature_of(taking(x=hint))
    assert (parse_array(inputs["x"]).array, output) == (parse_array(signature).array, None)


@pytest.mark.parametrize(
    ("hints", "reason"),
    [
        ({"x": Tensor}, "no argument has a jaxtyping annotation"),
        ({"x": Float[Tensor, "n"], "k": int}, "`k`: it has neither"),
        ({"x": Float[np.ndarray, "n"]}, "not a PyTorch tensor"),
        ({"x": Complex[Tensor, "n"]}, "not floating point, int64 or bool"),
        ({"x": UInt8[Tensor, "n"]}, "not floating point, int64 or bool"),
        ({"x": Float[Tensor, "n n/2"]}, "`n/2` is not integer arithmetic"),
        ({"x": Float[Tensor, "real n"]}, "`real` cannot name an axis"),
        ({"x": Float[Tensor, "?n"]}, "PyTree"),
        ({"x": Float[Tensor, "{self.d}"]}, "reads neither"),
        ({"x": list[Float[Tensor, "n"]]}, "inside a container"),
        ({"x": Float[Tensor, "*a"], "y": Float[Tensor, "*b"]}, "may be different axes"),
        ({"x": Float[Tensor, "..."], "y": Float[Tensor, "..."]}, "may be different axes"),
        ({"x": Float[Tensor, "*#a"], "y": Float[Tensor, "*#a"]}, "may be different axes"),
        ({"x": "Float[Absent, 'n']"}, "name 'Absent' is not defined"),
        ({"x": Float[Tensor, "#a #b #c #d #e #f"]}, "64 kinds of call"),
        ({"x": Float[Tensor, "#n"]}, "several kinds of `x`"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_said_is_refused_with_the_reason(hints, reason):
    with pytest.raises(wv.BadInput, match=re.escape(reason)):
        signature_of(taking(**hints))


def rules(report):
    return {fault.rule for fault in report.counterexamples}


class Pair(NamedTuple):
    rows: Float[Tensor, "b"]
    best: Int[Tensor, "n"]


@pytest.mark.parametrize(
    ("returns", "verdict"),
    [
        (tuple[Float[Tensor, "b"], Int[Tensor, "n"]], "verified"),
        (tuple[Shaped[Tensor, "_"], Shaped[Tensor, "..."]], "verified"),
        (Pair, "verified"),
        (tuple[Float[Tensor, "n"], Int[Tensor, "b"]], "refuted"),
        (tuple[Float[Tensor, "b"], Float[Tensor, "n"]], "refuted"),
        (Float[Tensor, "b"], "refuted"),
    ],
    ids=str,
)
def test_the_result_is_held_to_its_annotation(returns, verdict):
    def f(x: Float[Tensor, "b n"]) -> returns:
        return Pair(x.sum(1), x.argmax(0))

    assert wv.check(f).verdict == verdict


def test_a_result_that_is_not_checked_is_listed():
    def f(x: Float[Tensor, "n"]) -> Float[Tensor, "n"] | None:
        return x

    assert any("is not checked" in line for line in wv.check(f).assumptions)


def test_only_a_named_group_ties_the_result_to_the_input():
    def loose(x: Float[Tensor, "... d"]) -> Float[Tensor, "... d"]:
        return x.unsqueeze(-2)

    def tied(x: Float[Tensor, "*batch d"]) -> Float[Tensor, "*batch d"]:
        return x.unsqueeze(-2)

    def wrong(x: Float[Tensor, "... d"]) -> Float[Tensor, "... d"]:
        return x.unsqueeze(-1)

    assert wv.check(loose)
    assert rules(wv.check(tied)) == rules(wv.check(wrong)) == {"W-OUTPUT"}


def test_an_optional_tensor_is_checked_both_ways():
    def present(x: Float[Tensor, "b n"], mask: Optional[Bool[Tensor, "b"]] = None):  # noqa: UP045
        return x if mask is None else x * mask

    def absent(x: Float[Tensor, "b n"], mask: Bool[Tensor, "b"] | None = None):
        return x.sum(2) if mask is None else x * mask[:, None]

    def needed(x: Float[Tensor, "b"], weights: Float[Tensor, "k"] | None = None):
        assert weights is not None
        return x * weights[1]

    assert "mask = [bool b]" in str(report := wv.check(present)) and report.verdict == "refuted"
    assert "mask = None" in str(report := wv.check(absent)) and report.verdict == "refuted"
    assert "not called with weights = None" in str(report := wv.check(needed, assume="k >= 2"))
    assert report


def test_a_broadcastable_axis_is_checked_at_one_too():
    def added(x: Float[Tensor, "b n"], y: Float[Tensor, "#b n"]) -> Float[Tensor, "b n"]:
        return x + y

    def joined(x: Float[Tensor, "b n"], y: Float[Tensor, "#b n"]):
        return torch.cat([x, y], 1)

    assert wv.check(added)
    assert wv.check(joined).counterexamples[0].sizes == {"b": 2, "n": 1}


def test_flags_and_choices_with_no_default_take_each_value():
    def f(x: Float[Tensor, "n"], flag: bool, how: Literal["b", "sum"]):
        return x.sum(1) if flag and how == "sum" else x

    assert "flag = True, how = 'sum'" in str(report := wv.check(f))
    assert report.verdict == "refuted"


def test_an_argument_that_an_axis_reads_is_a_size():
    def top(x: Float[Tensor, "n"], k: int) -> Float[Tensor, "{k}"]:
        return x.topk(k).values

    assert wv.check(top).counterexamples[0].sizes == {"n": 1, "k": 2}
    assert wv.check(top, assume="k <= n")


def test_jaxtyped_and_its_type_checker_are_seen_through():
    @jaxtyped(typechecker=None)
    def f(x: Float[Tensor, "*batch d"]) -> Float[Tensor, "*batch d"]:
        return x * 2

    class Net(nn.Module):
        @jaxtyped(typechecker=None)
        def forward(self, x: Float[Tensor, "b n"]) -> Float[Tensor, "b n"]:
            return x.T

    assert wv.check(f)
    assert wv.check(Net).verdict == wv.check(Net()).verdict == "refuted"


class Lookup(nn.Module):
    def __init__(self, dim: int = 4):
        super().__init__()
        self.dim, self.table = dim, nn.Embedding(50, dim)

    def forward(self, ids: Int[Tensor, "b n"]) -> Float[Tensor, "b n dim"]:
        return self.table(ids)


@pytest.mark.parametrize("subject", [Lookup, Lookup(4)], ids=["class", "instance"])
def test_an_int_that_indexes_is_taken_to_be_in_range_and_the_report_says_so(subject):
    report = wv.check(subject)
    assert report and "ids_range <= 50" in report.assumptions
    assert report.signature.endswith("-> b n 4")


def test_that_excuses_no_other_index():
    def shifted(table: Float[Tensor, "v d"], ids: Int[Tensor, "n"]):
        return table[ids] + table[torch.arange(ids.shape[0])]

    report = wv.check(shifted)
    assert rules(report) == {"W-INDEX"} and report.counterexamples[0].sizes["n"] == 2


def test_a_missing_range_is_not_blamed_for_another_fault():
    def wrong(table: Float[Tensor, "v d"], ids: Int[Tensor, "n"]):
        return table[ids].sum(5)

    def lost(table: Float[Tensor, "v d"], ids: Int[Tensor, "n"]):
        return torch.from_numpy(table.numpy())[ids]

    assert rules(wv.check(wrong)) == {"W-TORCH"}
    assert wv.check(lost).verdict == "unknown"


class Block(nn.Module):
    def __init__(self, dim: int, heads: int):
        super().__init__()
        self.heads, self.mix = heads, nn.Linear(dim, dim)

    def forward(self, x: Float[Tensor, "b dim"]):
        return self.mix(x).view(x.shape[0], self.heads, -1)


def test_a_constructor_named_after_the_axes_has_symbolic_widths():
    assert wv.check(Block).counterexamples[0].sizes == {"b": 1, "dim": 1, "heads": 2}
    assert wv.check(Block, assume="dim % heads == 0")
    assert wv.check(Block, init={"dim": 6, "heads": 3})
    assert wv.check(Block, init={"dim": 6, "heads": 4}).verdict == "refuted"


def test_any_other_constructor_is_not_guessed_at():
    class Net(nn.Module):
        def __init__(self, width: int):
            super().__init__()

        def forward(self, x: Float[Tensor, "b d"]):
            return x

    with pytest.raises(wv.BadInput, match="needs a value for `width`"):
        wv.check(Net)
