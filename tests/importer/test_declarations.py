import numpy as np
import pytest
import torch

import weaves as wv
from weaves.importer.dispatch import DECLARED


@pytest.fixture(autouse=True)
def declarations_end_with_the_test():
    before = dict(DECLARED)
    yield
    DECLARED.clear()
    DECLARED.update(before)


def closest(points, centres):
    gaps = points.numpy()[:, None] - centres.numpy()
    return torch.from_numpy(np.linalg.norm(gaps, axis=-1).argmin(1))


def nearest(signature="n d, k d -> int<k> n"):
    return wv.declare(signature)(closest)


INPUTS = {"x": "b c", "codes": "v c"}


def test_numpy_is_unknown_until_it_is_declared():
    declared = nearest()
    assert wv.check(lambda x, codes: codes[closest(x, codes)], inputs=INPUTS).verdict == "unknown"
    report = wv.check(lambda x, codes: codes[declared(x, codes)], inputs=INPUTS, output="b c")
    assert report and any("`closest` is `n d, k d -> int<k> n`" in x for x in report.assumptions)


def test_outside_a_check_the_function_is_itself():
    points, centres = torch.tensor([[0.0], [9.0]]), torch.tensor([[8.0], [1.0]])
    assert nearest()(points, centres=centres).tolist() == [1, 0]


def test_arguments_are_held_to_the_signature():
    declared = nearest()
    report = wv.check(declared, inputs={"points": "b 3", "centres": "v (c + 1)"})
    assert report.verdict == "refuted" and report.precondition == "c == 2"
    swapped = wv.check(
        lambda x, codes: declared(centres=codes, points=x), inputs=INPUTS, output="b"
    )
    assert swapped
    assert not wv.check(lambda x, codes: declared(x[0], codes), inputs=INPUTS)
    assert not wv.check(lambda x, codes: declared(x.long(), codes), inputs=INPUTS)


def test_the_result_has_its_bounds_and_no_tighter_ones():
    declared = nearest()
    report = wv.check(lambda x, codes: codes[:3][declared(x, codes)], inputs=INPUTS)
    assert not report and report.precondition in (None, "v <= 3")
    assert wv.check(lambda x, codes: codes[:3][declared(x, codes)], inputs=INPUTS, assume="v <= 3")


def test_an_integer_argument_is_held_to_its_bounds():
    @wv.declare("v d, int<v> n -> n d")
    def rows(table, ids):
        return torch.from_numpy(table.numpy()[ids.numpy()])

    assert wv.check(rows, inputs={"table": "v d", "ids": "int<v> n"})
    assert wv.check(rows, inputs={"table": "v d", "ids": "int<v + 1> n"}).verdict == "refuted"


def test_sizes_come_from_groups_products_and_integer_arguments():
    @wv.declare("... (h d) -> ... h d, bool ...")
    def heads(x, h=2, axis=None):
        parts = x.numpy().reshape(*x.shape[:-1], h, -1)
        return torch.from_numpy(parts), torch.as_tensor((parts > 0).any((-1, -2)))

    assert wv.check(heads, inputs={"x": "b n (2*k)"}, output="b n 2 k, bool b n")
    report = wv.check(lambda x: heads(x, h=3, axis=0), inputs={"x": "b c"})
    assert (report.verdict, report.precondition) == ("refuted", "c % 3 == 0")


@torch.library.custom_op("weaves_test::differences", mutates_args=())
def differences(x: torch.Tensor) -> torch.Tensor:
    return torch.from_numpy(np.diff(x.numpy()))


PACKET = torch.ops.weaves_test.differences


@pytest.mark.parametrize("declared", [differences, PACKET, PACKET.default], ids=repr)
@pytest.mark.parametrize("called", [differences, PACKET], ids=repr)
def test_a_custom_operator_under_each_of_its_names(declared, called):
    def f(x):
        return called(x) + x[:, 1:]

    assert wv.declare("b n -> b (n - 1)")(declared) is declared
    assert wv.check(f, inputs={"x": "b n"})


def test_a_native_function():
    def f(x):
        return torch.special.airy_ai(x) + x

    assert wv.check(f, inputs={"x": "b n"}).verdict == "unknown"
    wv.declare("... -> ...")(torch.special.airy_ai)
    assert wv.check(f, inputs={"x": "b n"}, output="b n")


def test_a_false_declaration_is_caught_by_the_real_runs():
    assert not wv.check(nearest("n d, k d -> int<k> k"), inputs={"points": "n d", "centres": "k d"})


def test_declared_code_has_no_term():
    with pytest.raises(wv.BadInput, match="known only by its signature"):
        wv.from_torch(nearest(), {"points": "n d", "centres": "k d"})


@pytest.mark.parametrize(
    ("signature", "operation", "words"),
    [
        (closest, closest, "takes a signature first"),
        ("n d", closest, "expected a signature"),
        ("n d -> m", closest, "`m` is neither an axis"),
        ("n -> n", torch.Tensor.relu_, "changes its arguments"),
        ("n -> n", torch.nn.ReLU(), "decorate its `forward`"),
    ],
)
def test_a_bad_declaration_is_refused(signature, operation, words):
    with pytest.raises(wv.BadInput, match=words):
        wv.declare(signature)(operation)
