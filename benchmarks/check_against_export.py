"""`wv.check` on GPT-2 with symbolic sizes, against `torch.export` with dynamic batch and length.

Each sample is a fresh process with one thread, and the two sides take turns. Neither side has a
warm-up, so each timed call pays for whatever it imports and caches on first use.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager

CLOCKS = {"wall": time.perf_counter, "cpu": time.process_time}
TARGET = 10
Times = dict[str, dict[str, float]]


@contextmanager
def timed(times: Times, phase: str) -> Iterator[None]:
    start = {name: clock() for name, clock in CLOCKS.items()}
    yield
    times[phase] = {name: clock() - start[name] for name, clock in CLOCKS.items()}


def time_weaves() -> Times:
    """Every size is symbolic: vocabulary, positions, width, heads, depth, batch and length."""
    times: Times = {}
    with timed(times, "import"):
        import weaves as wv
        import weaves.models

    with timed(times, "build"):
        model = weaves.models.library("gpt2")
    with timed(times, "call"):
        report = wv.check(model)
    assert report.verdict == "verified", report.render()
    return times


def time_export() -> Times:
    """distilgpt2's six layers, which export in less time than GPT-2's twelve."""
    times: Times = {}
    with timed(times, "import"):
        import torch
        from transformers import GPT2Config, GPT2LMHeadModel

    with timed(times, "build"):
        model = GPT2LMHeadModel(GPT2Config(n_layer=6, use_cache=False)).eval()
        ids = torch.zeros(2, 8, dtype=torch.long)
        dynamic = {0: torch.export.Dim("b"), 1: torch.export.Dim("n", max=1024)}
    with timed(times, "call"):
        program = torch.export.export(model, (ids,), dynamic_shapes=(dynamic,))
    assert len(program.range_constraints) == 2, program.range_constraints
    return times


SIDES = {"weaves": time_weaves, "export": time_export}
# Each row: its title, the phases counted for weaves, and those counted for torch.export.
ROWS = (
    ("check / export", ("call",), ("call",)),
    ("build + check / export", ("build", "call"), ("call",)),
    ("import + build + check / export", ("import", "build", "call"), ("call",)),
    ("all three, on both sides", ("import", "build", "call"), ("import", "build", "call")),
)


def sample(side: str) -> Times:
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "OMP_NUM_THREADS": "1", "TORCHINDUCTOR_CACHE_DIR": cache}
        command = [sys.executable, __file__, "--side", side]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"the {side} side failed:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1])


def totals(samples: list[Times], phases: tuple[str, ...], clock: str) -> list[float]:
    return [sum(times[phase][clock] for phase in phases) for times in samples]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--side", choices=SIDES, help="take one sample, and print it as JSON")
    arguments = parser.parse_args()
    if arguments.side:
        print(json.dumps(SIDES[arguments.side]()))
        return
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")

    from rich.console import Console
    from rich.progress import track

    samples: dict[str, list[Times]] = {side: [] for side in SIDES}
    turns = [side for _ in range(arguments.rounds) for side in SIDES]
    for side in track(turns, "sampling", console=Console(stderr=True), transient=True):
        samples[side].append(sample(side))

    print(f"Medians of {arguments.rounds} rounds. The target for the first row is {TARGET}x.\n")
    print("| Timed | Clock | weaves | torch.export | Ratio | Ratios of single rounds |")
    print("| --- | --- | --- | --- | --- | --- |")
    for title, our_phases, their_phases in ROWS:
        for clock in CLOCKS:
            ours = totals(samples["weaves"], our_phases, clock)
            theirs = totals(samples["export"], their_phases, clock)
            ratios = [their / our for our, their in zip(ours, theirs)]
            our, their = statistics.median(ours), statistics.median(theirs)
            print(
                f"| {title} | {clock} | {our * 1000:.0f} ms | {their * 1000:.0f} ms "
                f"| {their / our:.1f}x | {min(ratios):.1f} to {max(ratios):.1f} |"
            )


if __name__ == "__main__":
    main()
