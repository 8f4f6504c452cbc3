"""python -m tests.importer.programs COUNT: the faults found on random programs, and the figures."""

import argparse
import faulthandler
import sys
import time
from collections import Counter

from tests.importer.programs.generator import random_program
from tests.importer.programs.judge import judge


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.importer.programs")
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--confirmed", action="store_true", help="judge the report of wv.check")
    options = parser.parse_args()
    faulthandler.enable()
    verdicts, held, broken, reasons = Counter(), Counter(), Counter(), {}
    for seed in range(options.first, options.first + options.count):
        program = random_program(seed)
        result = judge(program, options.confirmed)
        verdicts[result.verdict] += 1
        held.update(result.held)
        broken.update(name for name, _ in result.faults)
        if result.verdict == "unknown":
            reasons.setdefault(result.reason[:110], []).append(seed)
        for name, evidence in result.faults:
            print(f"BROKEN: {name}: {evidence}\n{program}", flush=True)
    for reason, seeds in sorted(reasons.items(), key=lambda item: -len(item[1])):
        print(f"unknown {len(seeds)} times, as for {seeds[:3]}: {reason}")
    print(f"verdicts: {dict(verdicts)}\ntested: {dict(held)}\nbroken: {dict(broken)}")
    print(f"{time.process_time():.0f} s of processor time")
    return bool(broken)


if __name__ == "__main__":
    sys.exit(main())
