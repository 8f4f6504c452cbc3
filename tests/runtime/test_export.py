"""Modules pass `torch.compile(fullgraph=True)` and `torch.export`, with sizes left symbolic."""

from dataclasses import replace

import pytest
import torch
from torch.export import Dim, export

import weaves as wv
from tests.runtime.helpers import reals, same
from weaves.models.families import LIBRARY
from weaves.runtime.helpers import indexing, kernels
from weaves.spec.naming import Names

FIRST = {"b": 3, "n": 5, "m": 4, "past": 6, "h": 32, "w": 40}
SECOND = {"b": 2, "n": 7, "m": 9, "past": 3, "h": 44, "w": 36}
MEMBERS = {name: (name, {}) for name in LIBRARY} | {
    f"{name} step": (name, {"step": True})
    for name, family in LIBRARY.items()
    if "step" in family.defaults
}


def members(*quick):
    """Every member, plain and for inference. All but the `quick` ones are slow in sum."""
    cases = [(name, inference) for name in MEMBERS for inference in (False, True)]
    marks = {True: (), False: pytest.mark.thorough}
    params = [pytest.param(*case, marks=marks[case in quick]) for case in cases]
    return pytest.mark.parametrize(("member", "inference"), params)


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()
    torch.manual_seed(0)


def tiny(member):
    name, options = MEMBERS[member]
    return wv.models.library(name, **LIBRARY[name].example, **options)


def inputs_of(model, sizes):
    names = Names(model.term.node)
    values, inputs = {var: sizes[names(var)] for var in names.free}, []
    for array in model.term.node.dom:
        shape, datatype = [axis.size.evaluate(values) for axis in array.shape], array.datatype
        if datatype.kind == "real":
            inputs.append(torch.randn(shape))
        elif datatype.kind == "bool":
            inputs.append(torch.rand(shape) < 0.9)
        else:
            inputs.append(torch.randint(datatype.high.evaluate(values) + 1, shape))
    return tuple(inputs)


def free_axes(model):
    """`Dim.DYNAMIC` is an error if tracing holds the axis to one size."""
    return (
        tuple(
            {i: Dim.DYNAMIC for i, axis in enumerate(array.shape) if axis.size.constant is None}
            for array in model.term.node.dom
        ),
    )


def outcome(function, inputs, weights):
    """The outputs, under one seed, and the gradients of `weights` if there are any."""
    torch.manual_seed(1)
    with torch.set_grad_enabled(bool(weights)):
        outputs = function(*inputs)
    first = outputs[0] if isinstance(outputs, tuple) else outputs
    return outputs, weights and torch.autograd.grad(first.sin().sum(), weights)


def agree(traced, module, inputs, weights=()):
    expected = outcome(module, inputs, weights)
    torch.testing.assert_close(outcome(traced, inputs, weights), expected, atol=1e-4, rtol=1e-3)


def compiles_whole(member, inference, **settings):
    model = tiny(member)
    module, inputs = wv.compile(model, inference=inference), inputs_of(model, FIRST)
    weights = () if inference else tuple(module.parameters())
    agree(torch.compile(module, fullgraph=True, **settings), module, inputs, weights)


@members(("gpt2", False), ("deepseek-v3 step", True))
def test_a_library_model_compiles_whole(member, inference):
    compiles_whole(member, inference, backend="aot_eager")


@members()
def test_a_library_model_compiles_with_inductor(member, inference):
    compiles_whole(member, inference, options={"fallback_random": True})


def test_a_traced_dropout_mask_is_not_drawn_in_place():
    """Inductor can read such a mask too early. The test above shows that, but takes minutes."""
    module, x = wv.compile("n" >> wv.dropout(0.25)), (torch.ones(400),)
    program = export(module, x)
    assert not any("bernoulli" in str(node.target) for node in program.graph.nodes)
    agree(program.module(), module, x)


def test_a_dropout_of_nothing_is_exported():
    module, x = wv.compile("0" >> wv.dropout(0.25)), (torch.ones(0),)
    agree(export(module, x).module(), module, x)


@members(("gpt2 step", True), ("resnet", True), ("vae", False))
@pytest.mark.parametrize("strict", [False, pytest.param(True, marks=pytest.mark.thorough)])
def test_a_library_model_is_exported_for_all_sizes(member, inference, strict):
    model = tiny(member)
    module, inputs = wv.compile(model, inference=inference), inputs_of(model, FIRST)
    exported = export(module, inputs, dynamic_shapes=free_axes(model), strict=strict).module()
    agree(exported, module, inputs)
    agree(exported, module, inputs_of(model, SECOND))
    agree(exported, module, inputs_of(model, SECOND | {"b": 1, "n": 1}))


def counting():
    """A backend that runs each graph as it is, and the list of those that it was given."""
    graphs = []
    return graphs, lambda graph, _: graphs.append(graph) or graph


def test_one_graph_serves_every_batch_and_length():
    model, (graphs, backend) = tiny("gpt2"), counting()
    module = wv.compile(replace(model, term=model.term @ wv.cross_entropy())).eval()
    compiled = torch.compile(module, fullgraph=True, dynamic=True, backend=backend)
    for n in range(5, 17):
        ids = torch.randint(11, (2 + n % 3, n))
        same(compiled(ids, ids), module(ids, ids))
    assert len(graphs) == 1


def test_sizes_are_solved_for_and_leading_axes_restored():
    term = "..." >> wv.rearrange("(n 3) -> 3 n")
    leading = {0: Dim("a"), 1: Dim("b"), 2: 3 * Dim("n")}
    exported = export(wv.compile(term), (reals(2, 4, 15),), dynamic_shapes=((leading,),))
    x = reals(5, 3, 6)
    same(exported.module()(x), x.reshape(5, 3, 2, 3).mT)


def test_an_exported_module_keeps_the_assumptions():
    module = wv.compile(wv.einsum("n, m -> n m"), assume=["n <= 6", "n <= m"])
    axes = (({0: Dim.DYNAMIC}, {0: Dim.DYNAMIC}),)
    exported = export(module, (reals(3), reals(5)), dynamic_shapes=axes).module()
    same(exported(reals(6), reals(9)), reals(6).outer(reals(9)))
    for n, m in (7, 9), (5, 4):
        with pytest.raises((AssertionError, RuntimeError)):
            exported(reals(n), reals(m))


@pytest.mark.parametrize(
    ("shape", "sizes", "message"),
    [
        ((2,), {"r": 3}, "break the assumption r <= n"),
        ((4, 4), {"r": 3}, "must have the axes"),
        ((4,), {}, "do not determine r"),
        ((4,), {"r": 2, "s": 1}, "no size is called `s`"),
    ],
)
def test_tracing_refuses_what_a_call_refuses(shape, sizes, message):
    module = wv.compile(wv.reindex("n -> n r"), assume=["r <= n"])
    with pytest.raises(wv.BadInput, match=message):
        export(module, (reals(*shape),), sizes)


def test_a_compiled_module_checks_sizes_that_it_has_not_met():
    module = wv.compile(wv.reindex("n -> n r"), assume=["r <= n"])
    compiled = torch.compile(module, fullgraph=True, dynamic=True, backend="eager")
    same(compiled(reals(5), r=3), reals(5)[:, None].expand(5, 3))
    same(compiled(reals(7), r=4), reals(7)[:, None].expand(7, 4))
    with pytest.raises(Exception, match="break the assumption r <= n"):
        compiled(reals(2), r=3)


@pytest.mark.parametrize("dynamic", [False, True])
def test_sizes_may_be_the_least_or_the_greatest_of_two(dynamic):
    term = wv.einsum("n, m -> n m")
    module = wv.compile(term, assume=["min(n, m) <= 4", "max(n, m) <= 2 * min(n, m)"])
    compiled = torch.compile(module, fullgraph=True, dynamic=dynamic, backend="eager")
    for n, m in (3, 5), (7, 4):
        same(compiled(reals(n), reals(m)), reals(n).outer(reals(m)))
    with pytest.raises(Exception, match="break the assumption"):
        compiled(reals(7), reals(3))


def attend(x):
    return kernels.attention(x, x[:, :1], x[:, :1], (), True, 1.0)


AWKWARD = {
    "padding": (
        (3,),
        lambda x: indexing.padded(x, [len(x) + 2], [(-1, {0: 1})], 0.0),
        lambda x: torch.nn.functional.pad(x, (1, 1)),
    ),
    "symbolic strides": (
        (12,),
        lambda x: indexing.affine(x, [len(x) // 3, 3], [(0, {0: 1, 1: len(x) // 3})]),
        lambda x: x.view(3, -1).T,
    ),
    "a size that comes to 0": (
        (4,),
        lambda x: indexing.affine(x, [len(x) // 5], [(0, {0: 5})]),
        lambda x: x[:0],
    ),
    "shared keys": (
        (2, 3, 4, 5),
        attend,
        lambda x: (x @ x[:, :1].mT + x.new_full((4, 4), -torch.inf).triu(1)).softmax(3) @ x[:, :1],
    ),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_helpers_are_traced_with_symbolic_sizes(name):
    shape, function, expected = AWKWARD[name]
    compiled = torch.compile(function, fullgraph=True, dynamic=True, backend="eager")
    same(compiled(reals(*shape)), expected(reals(*shape)))
