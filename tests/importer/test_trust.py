"""The checker's verdicts, held against real PyTorch.

To see that a wrong term is caught, some tests check one function against the term of another.
"""

import itertools
import logging
import random
import warnings

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import weaves as wv
from weaves.importer.checking import held_against_pytorch, unconfirmed
from weaves.importer.program import Program
from weaves.importer.trust import budget, points


def impersonated(followed, real, inputs, output=None, assume=()):
    """The report on `real`, had the importer taken it for `followed`."""
    found, report = unconfirmed(Program.of(followed, inputs, output, assume))
    return held_against_pytorch(Program.of(real, inputs, output, assume), found, report)


def switchable(function):
    """`function(x, wrong)`, with `wrong` true only while it is followed."""
    return (lambda x: function(x, True)), (lambda x: function(x, False))


def opaque(x):
    """The identity, by a route that cannot be followed."""
    return torch.from_numpy(x.detach().numpy().copy())


def line(function, offset):
    return f":{function.__code__.co_firstlineno + offset}"


def evidence(report):
    return "\n".join(report.evidence)


# Replaying counterexamples


def test_a_replay_quotes_pytorchs_error():
    (fault,) = wv.check(lambda x: x.view(-1, 3), inputs={"x": "n"}).counterexamples
    with pytest.raises(RuntimeError) as real:
        torch.zeros(1).view(-1, 3)
    assert fault.replay == f"PyTorch raised RuntimeError: {real.value}"


@pytest.mark.parametrize("shift", [1, -1])
def test_integers_are_tried_at_both_ends(shift):
    report = wv.check(
        lambda table, ids: functional.embedding(ids + shift, table),
        inputs={"table": "1000 d", "ids": "int<1000> n"},
    )
    assert "IndexError" in report.counterexamples[0].replay


def test_integers_without_bounds_are_tried_far_out():
    report = wv.check(nn.Embedding(5000, 2), inputs={"input": "int<0:> n"})
    assert "IndexError" in report.counterexamples[0].replay


@pytest.mark.parametrize("test", [lambda s: s > 50, lambda s: s < -50, lambda s: s == 0])
def test_branches_on_data_are_taken(test):
    report = wv.check(lambda x: x.view(7) if test(x.sum()) else x, inputs={"x": "n"})
    assert "invalid for input of size 1" in report.counterexamples[0].replay


def test_a_branch_that_no_values_take_refutes_nothing():
    def never(x):
        if (x * x).sum() < -1:
            return x.view(7)
        return x

    report = wv.check(never, inputs={"x": "n"})
    assert (report.verdict, report.counterexamples) == ("unknown", ())
    assert "not borne out at n = 1, where PyTorch returned [1]" in report.undecided[0].message
    assert "run in PyTorch" in report.undecided[0].tried
    assert not report.necessary


def test_a_finding_that_does_not_raise_is_left_out():
    def code(x, wrong):
        y = x.view(-1, 2 if wrong else 1)
        return y.flatten()[4]

    report = impersonated(*switchable(code), {"x": "n"})
    assert [fault.location.endswith(line(code, 2)) for fault in report.counterexamples] == [True]
    assert "left out: 1 finding" in evidence(report)
    assert not report.necessary


def test_the_users_own_raise_confirms_nothing():
    def code(x, wrong):
        assert x.view(-1, 2 if wrong else 1).shape[1] == 2
        return x

    assert impersonated(*switchable(code), {"x": "n"}).verdict == "unknown"


def test_a_silent_finding_quotes_its_shapes():
    report = wv.check(lambda p, y: (p - y).square().mean(), inputs={"p": "n 1", "y": "n"})
    (fault,) = report.counterexamples
    assert (fault.effect, fault.replay[:19]) == ("silent", "PyTorch returned []")

    def hidden(p, y):
        error = p - y
        return error.mean()

    (fault,) = wv.check(hidden, inputs={"p": "n 1", "y": "n"}).counterexamples
    assert fault.replay == "PyTorch returned []; this line ran to [2, 2]"


def test_a_silent_finding_after_which_the_run_raises_says_so():
    def code(p, y):
        error = p - y
        return error.view(y.shape[0])

    first = wv.check(code, inputs={"p": "n 1", "y": "n"}).counterexamples[0]
    assert (first.rule, first.effect) == ("W-OUTER", "raises")
    assert first.replay.startswith("this line ran to [2, 2]; further on, at ")


def test_echoes_are_dropped():
    def twice(ids, table):
        first = table[ids + 1]
        return first + table[ids + 2]

    program = Program.of(twice, {"ids": "int<v> n", "table": "v"})
    assert len(unconfirmed(program)[1].counterexamples) == 2
    report = wv.check(twice, inputs={"ids": "int<1> n", "table": "1"})
    assert [fault.location.endswith(line(twice, 1)) for fault in report.counterexamples] == [True]
    assert "left out" not in evidence(report)


def test_a_wrong_output_hides_no_crash_on_its_line():
    def pairs(x):
        return x[::2][: len(x) // 2] + x[::2]

    faults = wv.check(pairs, inputs={"x": "n"}, output="((n + 1) // 2)").counterexamples
    assert [(x.effect, x.sizes["n"]) for x in faults] == [("silent", 1), ("raises", 5)]


def test_the_precondition_is_run_once():
    report = wv.check(lambda x: x.view(-1, 4), inputs={"x": "n"})
    assert report.precondition == "n % 4 == 0"
    assert "within the precondition, at n = 4, PyTorch returned [1, 4]" in report.evidence


def test_a_precondition_that_does_not_suffice_is_withdrawn():
    def code(x, wrong):
        y = x.view(-1, 4)
        return y if wrong else y[1]

    report = impersonated(*switchable(code), {"x": "n"})
    assert report.precondition is None
    assert [fault.sizes for fault in report.counterexamples] == [{"n": 1}, {"n": 4}]


class Heads(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads, self.project = heads, nn.Linear(width, width)

    def forward(self, x):
        return self.project(x).view(x.shape[0], self.heads, x.shape[1] // self.heads)


def test_a_class_is_built_at_the_sizes_of_each_run():
    arguments = dict(inputs={"x": "b c"}, init={"width": "c", "heads": 3})
    assert "is invalid for input" in wv.check(Heads, **arguments).counterexamples[0].replay
    report = wv.check(Heads, **arguments, assume=["c % 3 == 0"])
    assert report and "shapes and values agree" in evidence(report)


# After `verified`


def test_verified_code_is_run_at_distinct_and_smallest_sizes_and_on_each_path():
    def code(x):
        return x * 2 if x.shape[1] > 40 else x + 1

    report = wv.check(code, inputs={"x": "b n"})
    assert report.evidence[0].startswith("ran at b = 2, n = 3; b = 1, n = 1; b = 2, n = 41 on real")
    assert report.evidence[0].endswith("shapes and values agree with the term")


@pytest.mark.parametrize(
    ("real", "words"),
    [
        (lambda x: x * 1.01, "differs from the term's"),
        (lambda x: x.flip(0), "differs from the term's"),
        (lambda x: x.T, "real [3, 2], and the term's real [2, 3]"),
        (lambda x: x > 0, "is bool"),
        (lambda x: (x, x), "returns 2 tensors"),
        (lambda x: x.squeeze(0), "at b = 1, n = 1"),
    ],
)
def test_a_term_that_differs_from_the_code_is_not_verified(real, words):
    report = impersonated(lambda x: x * 1, real, {"x": "b n"}, assume=["b <= 3", "n <= 3"])
    assert report.verdict == "unknown" and words in report.undecided[0].message


def test_a_crash_of_verified_code_refutes_at_the_smallest_sizes():
    def real(x):
        return x + torch.ones(2)

    report = impersonated(lambda x: x + 1, real, {"x": "b n"})
    (fault,) = report.counterexamples
    assert (report.verdict, fault.sizes) == ("refuted", {"b": 1, "n": 3})
    assert fault.location.endswith(line(real, 1))


def test_random_code_is_compared_by_shape():
    report = wv.check(nn.Dropout(0.5), inputs={"input": "b n"})
    assert report and "values were not compared (the code draws random numbers)" in evidence(report)


def test_a_random_buffer_is_no_disagreement():
    class Jitter(nn.Module):
        def __init__(self, width):
            super().__init__()
            self.register_buffer("offset", torch.randn(width))

        def forward(self, x):
            return x + self.offset

    report = wv.check(Jitter, inputs={"x": "b c"}, init={"width": "c"})
    assert report and "shapes agree" in evidence(report)


def test_rounding_is_no_disagreement():
    def followed(x):
        return (x * 0 + 3).floor()

    def real(x):
        return ((x + 3) - x).floor()

    report = impersonated(followed, real, {"x": "b n"}, assume=["n >= 50"])
    assert report and "too sensitive to rounding" in evidence(report)


def test_unwritten_memory_is_no_disagreement():
    report = impersonated(lambda x: x * 0 + 5, lambda x: torch.empty_like(x), {"x": "n"})
    assert report and "never written" in evidence(report)


def test_ties_are_no_disagreement():
    report = impersonated(
        lambda x: (x * 0).argsort(stable=True).flip(0), lambda x: (x * 0).argsort(), {"x": "n"}
    )
    assert report and "an order that PyTorch leaves open" in evidence(report)


@pytest.mark.parametrize(
    "code",
    [
        lambda x: x.log(),
        lambda x: (x - x) / (x - x),
        lambda x: functional.binary_cross_entropy(x, x.detach()),
        lambda x: functional.layer_norm(x.bfloat16(), x.shape[-1:]),
        lambda x: x if x.sum() > 0 else x.sum(0),
        lambda x: (x, x) if x.shape[0] > 2 else x,
    ],
)
def test_undefined_and_open_results_are_no_false_alarm(code):
    assert wv.check(code, inputs={"x": "b n"}).verdict == "verified"


def test_leading_axes_are_run_as_one():
    report = wv.check(nn.Linear(3, 4), inputs={"input": "... 3"}, output="... 4")
    assert report and "shapes and values agree" in evidence(report)


# The budget


class Language(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.tokens, self.places = nn.Embedding(100, width), nn.Embedding(64, width)
        self.mix = nn.Linear(width, width)

    def forward(self, ids):
        x = self.tokens(ids)
        x = x + self.places(torch.arange(ids.shape[1], device=x.device))
        return self.mix(x)


IDS = {"ids": "int<100> b n"}


def test_a_small_module_on_the_meta_device_gets_seeded_weights():
    with torch.device("meta"):
        module = Language(8)
    report = wv.check(module, inputs=IDS, assume=["n <= 64"])
    assert "seeded weights" in evidence(report) and "values agree" in evidence(report)
    assert all(parameter.is_meta for parameter in module.parameters())


def test_a_large_module_has_its_failing_lookup_replayed_alone():
    with torch.device("meta"):
        module = Language(200_000)  # 160 GB, were it made
    report = wv.check(module, inputs=IDS)
    (fault,) = report.counterexamples
    assert fault.sizes == {"b": 1, "n": 65}
    assert fault.replay.startswith("`embedding`, run alone on real tensors, raised IndexError")
    assert f"parameters are over the budget of {budget.MAX_PARAMETERS:,}" in evidence(report)


def test_a_table_too_large_to_reserve_is_still_looked_up():
    table = nn.Embedding(10**9, 4096, device="meta")
    report = wv.check(table, inputs={"input": "int<v> n"})
    assert "run alone on real tensors, raised IndexError" in report.counterexamples[0].replay
    assert report.evidence[-1].endswith("returned [3, 4096]")


def test_a_large_module_is_compared_by_shape():
    with torch.device("meta"):
        module = Language(200_000)
    report = wv.check(module, inputs=IDS, assume=["n <= 64"])
    assert report and "on meta tensors" in evidence(report)
    assert "values were not computed" in evidence(report)
    wrong = impersonated(module, lambda ids: module(ids)[:, 0], IDS, assume=["n <= 64"])
    assert wrong.verdict == "unknown"


def test_a_large_class_is_never_built():
    report = wv.check(Language, inputs=IDS, init={"width": 200_000}, assume=["n <= 64"])
    assert report and "on meta tensors" in evidence(report)


def test_large_sizes_are_run_on_meta_tensors():
    def code(x):
        scores = x @ x.T
        return scores + torch.zeros(100_000, 100_000)[: len(x), : len(x)]

    report = wv.check(code, inputs={"x": "n 4"})
    assert report.counterexamples[0].sizes == {"n": 100_001}
    assert report.counterexamples[0].replay.startswith("PyTorch, on meta tensors, raised")
    assert "the work is over the budget" in evidence(report)


def test_what_cannot_be_run_at_all_is_said_plainly():
    report = wv.check(lambda x: x.view(()) if len(x) > 2**70 else x, inputs={"x": "n"})
    assert report.counterexamples[0].replay.startswith("the code could not be run")
    assert "1 finding could not be replayed" in report.evidence


def test_endless_code_is_stopped():
    def endless(x):
        x = opaque(x)
        while True:
            x = x.new_zeros(2**22)

    report = wv.check(endless, inputs={"x": "n"})
    assert report.verdict == "unknown" and "more work than the budget allows" in evidence(report)


# Searching


def test_a_search_finds_a_rounding_fault():
    def resized(small, large):
        ratio = large.shape[2] / small.shape[2]
        return large + functional.interpolate(small, scale_factor=ratio, mode="linear")

    report = wv.check(resized, inputs={"small": "b 1 m", "large": "b 1 n"}, assume=["m <= n"])
    pairs = sorted(itertools.combinations(range(1, 30), 2), key=sum)
    m, n = next((m, n) for m, n in pairs if int(m * (n / m)) != n)
    assert report.counterexamples[0].sizes == {"b": 1, "m": m, "n": n}
    assert report.counterexamples[0].location.endswith(line(resized, 2))


def test_sizes_where_loose_bounds_are_exceeded_are_tried_first():
    def positions(ids, table):
        return table[ids.ne(1).long().cumsum(1) + 1]

    report = wv.check(positions, inputs={"ids": "int<50> b n", "table": "512 4"}, output="b n 4")
    (fault,) = report.counterexamples
    assert (fault.rule, fault.sizes, report.undecided) == ("W-INDEX", {"b": 1, "n": 511}, ())
    assert (report.precondition, report.signature) == ("n <= 510", "int<50> b n, 512 4 -> b n 4")


def test_a_search_finds_a_wrong_output():
    report = wv.check(lambda x: opaque(x)[:5], inputs={"x": "n"}, output="n")
    (fault,) = report.counterexamples
    assert (fault.rule, fault.effect, fault.sizes) == ("W-OUTPUT", "silent", {"n": 6})


@pytest.mark.parametrize(
    ("code", "leading"),
    [(lambda x: opaque(x).transpose(0, 1), "[]"), (lambda x: opaque(x).t(), "[1, 1]")],
)
def test_a_search_tries_other_ranks(code, leading):
    (fault,) = wv.check(code, inputs={"x": "... d"}).counterexamples
    assert fault.replay.startswith(f"with `...` as {leading}, PyTorch raised")


def picky(x):
    x = opaque(x)
    assert len(x) % 2 == 0
    return x.view(-1, 2)


def penalty(x):
    return torch.autograd.grad(opaque(x).requires_grad_().sum(), x)[0]


@pytest.mark.parametrize(
    "code",
    [
        picky,
        penalty,
        lambda x: functional.binary_cross_entropy(opaque(x), x),
        lambda x: torch.linalg.cholesky(opaque(x).diag())[0],
        lambda x: torch.vmap(torch.sin)(opaque(x)),
        lambda x: opaque(x).cuda(),
    ],
)
def test_a_search_blames_the_code_only_for_its_own_faults(code):
    report = wv.check(code, inputs={"x": "n"}, assume=["n <= 6"])
    assert report.verdict == "unknown"


def test_a_search_says_what_it_tried():
    report = wv.check(opaque, inputs={"x": "a b"}, output="a b", assume=["a <= 3", "b <= 4"])
    assert report.undecided[0].tried == "12 sizes with a + b <= 7, run in PyTorch"


def test_sizes_come_in_order_of_their_sum():
    program = Program.of(opaque, {"x": "a b c"}, None, ["a < b", "c % 3 == 0"])
    found = [tuple(x.values()) for x in itertools.islice(points.by_sum(program.assumptions), 60)]
    every = itertools.product(range(1, 20), repeat=3)
    wanted = sorted((x for x in every if x[0] < x[1] and x[2] % 3 == 0), key=lambda x: (sum(x), x))
    assert found == wanted[:60]


# No trace


class Stateful(nn.Module):
    def __init__(self, followable):
        super().__init__()
        self.norm, self.followable = nn.BatchNorm1d(3), followable
        self.calls, self.seen, self.total = 0, [], torch.zeros(())
        self.generator = torch.Generator().manual_seed(5)

    def forward(self, x):
        if not self.followable:
            x = opaque(x) + torch.rand((), generator=self.generator)
            self.norm.weight.data.mul_(2)
            self.total.add_(x.sum())
            with torch.enable_grad():
                self.norm(x).sum().backward()
            print("called"), logging.error("called"), warnings.warn("called", stacklevel=1)
            random.random(), np.random.rand()
        self.calls += 1
        self.seen.append(x)
        return functional.dropout(self.norm(x))


@pytest.mark.parametrize("followable", [True, False])
@pytest.mark.parametrize("wrapped", [True, False])
def test_real_runs_leave_no_trace(followable, wrapped, capsys, caplog, recwarn):
    module = Stateful(followable)
    subject = (lambda x: module(x)) if wrapped else module
    program = Program.of(subject, {"x": "b 3"}, None, ["2 <= b", "b <= 5"])
    found, report = unconfirmed(program)

    def state():
        tensors = [*module.state_dict().values(), module.total, torch.get_rng_state()]
        return (
            [x.tolist() for x in (*tensors, module.generator.get_state())],
            [(x._version, x.grad) for x in module.parameters()],
            (module.calls, len(module.seen), random.getstate(), np.random.get_state()[1].tolist()),
            (np.random.get_state()[2], list(warnings.filters), logging.root.manager.disable),
        )

    before = state()
    report = held_against_pytorch(program, found, report)
    assert report.verdict == ("verified" if followable else "unknown")
    assert "on real tensors" in evidence(report) and "no run" not in evidence(report)
    assert state() == before
    assert (capsys.readouterr().out, caplog.records, list(recwarn)) == ("", [], [])


def test_a_report_does_not_depend_on_the_global_seed():
    reports = []
    for seed in (1, 2):
        torch.manual_seed(seed)
        reports.append(
            wv.check(
                lambda x: opaque(x)[: int(torch.randint(3, 9, ()))], inputs={"x": "n"}, output="n"
            )
        )
    assert reports[0].verdict == "refuted" and reports[0] == reports[1]
