"""Verdicts on random programs, with real PyTorch as the judge. See docs/testing.md."""

import os
from collections import Counter
from dataclasses import replace

import pytest

from tests.importer.programs.generator import RandomProgram, random_program
from tests.importer.programs.judge import judge
from tests.importer.programs.statements import FAMILIES
from weaves.importer.registry import OPERATIONS

COUNT = int(os.environ.get("WEAVES_PROGRAMS", 200))


def broken(programs, judgements):
    return "\n".join(
        f"{name}: {evidence}\n{program}"
        for program, judgement in zip(programs, judgements)
        for name, evidence in judgement.faults
    )


@pytest.fixture(scope="module")
def programs():
    return [random_program(seed) for seed in range(COUNT)]


@pytest.fixture(scope="module")
def judgements(programs):
    return [judge(program) for program in programs]


def test_the_checkers_own_verdicts_hold_in_pytorch(programs, judgements):
    assert not broken(programs, judgements)


def test_few_verdicts_are_unknown(judgements):
    reasons = [judgement.reason for judgement in judgements if judgement.verdict == "unknown"]
    assert len(reasons) < 0.02 * COUNT, reasons


def test_the_final_verdicts_hold_in_pytorch(programs):
    share = programs[: COUNT // 10]
    assert not broken(share, [judge(program, confirmed=True) for program in share])


def test_the_programs_are_varied(programs, judgements):
    verdicts = Counter(judgement.verdict for judgement in judgements)
    held = Counter(name for judgement in judgements for name in judgement.held)
    print(verdicts, held)
    assert min(verdicts["verified"], verdicts["refuted"]) > COUNT / 4
    assert len(held) == 6 and min(held.values()) > COUNT / 20
    assert {x for program in programs for x in program.families} == {*FAMILIES, "branch", "assert"}


@pytest.mark.parametrize(
    ("line", "name", "stand_in", "fault"),
    [
        ("x.tanh()", "tanh", "sigmoid", "the term's outputs are right"),
        ("x.select(0, 1)", "select", "roll", "verified never raises"),
        ("x.roll(0, 1)", "roll", "narrow_to_two", "a counterexample raises"),
    ],
)
def test_a_planted_fault_is_caught(monkeypatch, line, name, stand_in, fault):
    program = RandomProgram(0, {"x": ("b", "n")}, "b", (), (f"return {line}",), frozenset())
    assert not judge(program).faults
    if stand_in in OPERATIONS:
        wrong = OPERATIONS[stand_in]
    else:
        narrow = OPERATIONS["narrow"]
        wrong = replace(narrow, function=lambda x, *_: narrow.function(x, 0, 0, 2))
    monkeypatch.setitem(OPERATIONS, name, wrong)
    assert fault in dict(judge(program).faults)
