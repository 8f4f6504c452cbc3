"""Which cases are run for an operation."""

import random
from functools import cache

import torch

from tests.importer.opinfo import cases
from tests.importer.opinfo.cases import Case
from tests.importer.opinfo.database import DTYPES, opinfo_entries
from tests.importer.opinfo.judging import judge
from tests.importer.opinfo.own_samples import own_entries

_TRIES = 6


def entries():
    return [*opinfo_entries(), *own_entries()]


def cases_of(entry, seed=0):
    """Each sample and error input as it is; and each sample strided, symbolic and mutated twice.

    The variations go through a spelling chosen at random: a method, an alias, or in place.
    """
    rng = random.Random(f"{entry.name} {seed}")
    spellings = list(entry.spellings.items())
    found = [Case(*spellings[0], *call) for call in entry.errors()]
    for call in (call for dtype in DTYPES for call in entry.samples(dtype)):
        found.append(Case(*spellings[0], *call))
        usable = spellings if call[0] and isinstance(call[0][0], torch.Tensor) else spellings[:1]
        for vary in (cases.strided, cases.symbolic, cases.mutated, cases.mutated):
            case = vary(Case(*rng.choice(usable), *call), rng)
            if vary is cases.mutated and rng.random() < 0.4:
                case = rng.choice([cases.strided, cases.symbolic])(case, rng)
            found.append(case)
    return [case for case in found if _has_its_receiver(case) and not _trips_pytorch(case)]


def _has_its_receiver(case):
    """Some samples would call a method of tensors on a Python number."""
    is_method = case.spelling.startswith("Tensor.")
    return not (is_method and case.args and isinstance(case.args[0], int | float))


def _trips_pytorch(case):
    """Calls on which PyTorch crashes or reads memory that it has not written, so is no judge."""
    name = case.spelling.rpartition(".")[2]
    if name == "embedding_bag":
        offsets = case.kwargs.get("offsets")
        return offsets is not None and not offsets.numel()
    if name == "multi_margin_loss":
        return not case.tensors[0].numel()
    return name in ("median", "nanmedian") and "expanded" in case.layouts


def share_of(found, count, seed=0):
    return (
        found if count is None or count >= len(found) else random.Random(seed).sample(found, count)
    )


def followed(entry):
    """For each spelling that agrees with PyTorch on a sample, the outcome on that sample.

    A call on constants that reaches no operation was merely run, not followed.
    """
    calls = next(filter(None, map(entry.samples, DTYPES)), [])
    calls = share_of(calls, _TRIES)
    reached = {}
    for spelling, function in entry.spellings.items():
        for call in calls:
            outcome = judge(Case(spelling, function, *call))
            if outcome.kind in ("accepted", "shapes only") and outcome.operations:
                reached[spelling] = outcome
                break
            if "is not known" in outcome.detail:
                break
    return reached


@cache
def supported():
    """The entries that the importer follows, each with what `followed` says of it."""
    return [(entry, reached) for entry in entries() if (reached := followed(entry))]
