"""A report on a random program, held against real PyTorch on a grid of sizes."""

import itertools
import random
import warnings
from contextlib import contextmanager
from dataclasses import dataclass, field

import torch

import weaves as wv
from tests.importer.opinfo.cases import leaves
from tests.importer.opinfo.judging import module_of, values_differ
from tests.importer.programs.statements import PAIRING
from weaves.importer.checking import unconfirmed
from weaves.importer.program import Program
from weaves.spec.nodes import Require
from weaves.spec.substitution import parts_of

_SMALL, _LARGE = range(5), range(1, 10)
_LARGE_POINTS = 12


@dataclass
class Judgement:
    """`faults` has the broken properties, each with its evidence. `held` has those put to test."""

    verdict: str
    faults: list[tuple[str, str]] = field(default_factory=list)
    held: list[str] = field(default_factory=list)
    reason: str = ""


def grid(program):
    """All admitted sizes up to 4, and a dozen seeded ones up to 9."""
    rng, count = random.Random(program.seed), len(program.sizes)
    points = [*itertools.product(_SMALL, repeat=count)]
    points += [tuple(rng.choices(_LARGE, k=count)) for _ in range(_LARGE_POINTS)]
    sized = (dict(zip(program.sizes, point)) for point in dict.fromkeys(points))
    return list(filter(program.admits, sized))


def _run(program, sizes, integers="random"):
    try:
        return list(leaves(program.function(*program.arguments(sizes, integers))))
    except Exception as error:
        return error


def _error(program, sizes):
    """What the program raises at `sizes`, for any of the integer inputs tried."""
    choices = ("greatest", "least", "random") if "ids" in program.inputs else ("random",)
    outcomes = (_run(program, sizes, integers) for integers in choices)
    return next((outcome for outcome in outcomes if isinstance(outcome, Exception)), None)


def _is_failure(error):
    """The program's own `assert` has no message. It is an assumption, not a failure."""
    return error is not None and not (isinstance(error, AssertionError) and not error.args)


def judge(program, confirmed=False):
    """With `confirmed` it is the report of `wv.check`; otherwise the checker's own."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return _judged(program, confirmed)
        except Exception as error:
            return Judgement("crash", [("crash", f"{type(error).__name__}: {error}"[:300])])


def _judged(program, confirmed):
    subject, options = program.function, {"inputs": program.signatures, "assume": program.assume}
    if confirmed:
        found, report = None, wv.check(subject, **options)
    else:
        found, report = unconfirmed(Program.of(subject, **options))
    result = Judgement(report.verdict, reason="".join(x.message for x in report.undecided[:1]))
    errors = [(sizes, _error(program, sizes)) for sizes in grid(program)]

    def hold(name, breaches):
        result.held.append(name)
        result.faults += [(name, breach) for breach in itertools.islice(breaches, 1)]

    inside = [(s, e) for s, e in errors if eval(report.precondition or "True", {}, s)]
    if report.verdict == "verified":
        assumed = inside if "assert" in program.families else errors
        hold("verified never raises", (f"{s}: {e}" for s, e in assumed if e))
        if not result.faults:
            hold("the term's outputs are right", _differences(program, found, errors))
    for fault in report.counterexamples:
        if fault.effect == "raises":
            sizes = dict.fromkeys(program.sizes, 1) | fault.sizes
            real = program.admits(sizes) and _is_failure(_error(program, sizes))
            hold("a counterexample raises", [] if real else [f"{sizes}: {_brief(fault)}"])
    silent = [_brief(fault) for fault in report.counterexamples if fault.effect == "silent"]
    if len(program.inputs) == 1 and not program.families & PAIRING:
        hold("no silent finding", silent)
    if report.precondition:
        text = report.precondition
        hold("a precondition suffices", (f"{text} at {s}: {e}" for s, e in inside if e))
        if report.necessary and found and not _can_be_silently_wrong(found.node):
            runs = (s for s, e in errors if not e and (s, e) not in inside)
            hold("a necessary precondition is so", (f"{text}, yet it runs at {s}" for s in runs))
    return result


def _can_be_silently_wrong(node):
    return any(isinstance(x, Require) and x.effect == "silent" for x in parts_of(node))


def _brief(fault):
    return f"line {fault.origin and fault.origin.line}, {fault.rule}: {fault.message}"


def _differences(program, found, errors):
    """Single precision is allowed to differ by rounding, if double precision does not."""
    module = module_of(found) if found else _compiled(program)
    for sizes in (sizes for sizes, error in errors if error is None):
        if _difference(program, module, sizes):
            with _default_dtype(torch.float64):
                if difference := _difference(program, _compiled(program), sizes):
                    yield f"{sizes}: {difference}"


def _compiled(program):
    term = wv.from_torch(program.function, program.signatures, assume=program.assume)
    return wv.compile(term)


def _difference(program, module, sizes):
    got, want = list(leaves(module(*program.arguments(sizes)))), _run(program, sizes)
    if (shapes := [x.shape for x in got]) != (wanted := [x.shape for x in want]):
        return f"{shapes}, not {wanted}"
    return next(filter(None, map(values_differ, got, want)), None)


@contextmanager
def _default_dtype(dtype):
    before = torch.get_default_dtype()
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(before)
