"""Checks in several threads give what each gives alone, and leave the process as it was."""

import gc
import logging
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

import weaves as wv

ROWS = {"x": "n 4"}


class Scaled(nn.Module):
    def __init__(self, width=4):
        super().__init__()
        self.layer = nn.Linear(width, 3)
        self.register_buffer("offset", torch.randn(3))

    def forward(self, x):
        return self.layer(x) * len(x) + self.offset


def state():
    return (
        (sys.stdout, sys.stderr, gc.isenabled(), list(warnings.filters), sys.getprofile()),
        (logging.getLogRecordFactory(), torch.get_default_dtype(), torch.get_rng_state().tolist()),
        "len" in globals(),
    )


def test_reports_are_those_of_one_thread():
    module, sine = Scaled(), "n" >> wv.elementwise("sin")
    window = wv.reindex("n -> o k", n="2*o + k")
    jobs = [
        partial(wv.check, window, solver="z3"),
        partial(wv.check, module, inputs=ROWS),
        partial(wv.equivalent, Scaled, Scaled, inputs=ROWS),
        partial(wv.check, module, inputs={"x": "n d"}),
        partial(wv.equivalent, sine, "n" >> wv.elementwise("tanh")),
        partial(wv.check, Scaled, inputs=ROWS, init={"width": 4}),
        partial(wv.equivalent, torch.relu, torch.abs, inputs=ROWS),
        partial(wv.check, wv.softmax("b [n]"), causal="n"),
    ]
    alone = [job().to_json() for job in jobs]
    assert {report["verdict"] for report in alone} == {"verified", "refuted"}
    before, interval = state(), sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        with ThreadPoolExecutor(8) as pool:
            together = list(pool.map(lambda job: job().to_json(), jobs * 2))
    finally:
        sys.setswitchinterval(interval)
    assert together == alone * 2
    assert state() == before
    assert not (module.layer._forward_hooks or module.layer._forward_pre_hooks)


def test_another_thread_keeps_its_output_and_its_dtype(capsys, caplog):
    dtypes = []

    def speak(word):
        print(word)
        logging.getLogger("threads").error(word)
        warnings.warn(word, stacklevel=1)
        dtypes.append(torch.get_default_dtype())

    def chatty(x):
        speak("own")
        other = threading.Thread(target=speak, args=["other"])
        other.start()
        other.join()
        return x

    with pytest.warns(UserWarning) as warned:
        assert wv.equivalent(chatty, lambda x: x, inputs=ROWS)
    others = ["other"] * (len(dtypes) // 2)
    assert capsys.readouterr().out.split() == caplog.messages == others
    assert [str(each.message) for each in warned] == others
    assert set(dtypes) == {torch.float32}


def doubling_is_verified():
    return bool(wv.equivalent(lambda x: 2 * x, lambda x: x + x, inputs=ROWS))


def test_another_thread_may_be_building_a_tuple():
    done, interval = threading.Event(), sys.getswitchinterval()

    def build():
        while not done.is_set():
            tuple(i for i in range(1000))

    assert doubling_is_verified()  # imports are slow beside a busy thread
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(1) as pool:
        building = pool.submit(build)
        try:
            assert all(doubling_is_verified() for _ in range(3))
        finally:
            done.set()
            sys.setswitchinterval(interval)
        building.result()


@pytest.mark.parametrize("kind", ["PCG64", "PCG64DXSM", "Philox", "SFC64", "RandomState"])
def test_another_thread_may_be_making_a_generator(kind):
    started, done = threading.Event(), threading.Event()

    class SlowSeed(list):
        def __iter__(self):
            started.set()
            done.wait()
            return super().__iter__()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(getattr(np.random, kind), SlowSeed([1, 2]))
        try:
            assert started.wait(60)
            assert doubling_is_verified()
        finally:
            done.set()


def test_an_object_may_have_a_class_that_cannot_be_hashed():
    class Comparing(type):
        def __eq__(cls, other):
            return cls is other

    idle = Comparing("Idle", (), {})()
    assert doubling_is_verified() and gc.is_tracked(idle)


@pytest.mark.thorough
def test_the_first_calls_of_a_process_may_come_at_once(python):
    code = """
from concurrent.futures import ThreadPoolExecutor
import weaves as wv
jobs = [
    lambda: wv.check(lambda x: x + 1, inputs={"x": "n"}),
    lambda: wv.check(wv.softmax("b [n]"), solver="z3", independent="b"),
    lambda: wv.equivalent(lambda x: x + x, lambda x: 2 * x, inputs={"x": "n"}),
    lambda: wv.equivalent(wv.softmax("b [n]"), wv.softmax("b [n]")),
    lambda: not wv.check(wv.softmax("b [n]"), causal="n"),
] * 2
print(all(ThreadPoolExecutor(len(jobs)).map(lambda job: job(), jobs)))
"""
    done = python("-c", code)
    assert (done.out, done.err) == ("True\n", "")
