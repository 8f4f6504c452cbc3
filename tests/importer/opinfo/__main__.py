"""python -m tests.importer.opinfo [NAME...]: where the importer and eager PyTorch disagree."""

import argparse
import faulthandler
import fnmatch
import sys
from collections import Counter

from tests.importer.opinfo import sweep
from tests.importer.opinfo.judging import judge


def _is_named(entry, patterns):
    names = {entry.name, *(s.rpartition(".")[2] for s in entry.spellings if "masked." not in s)}
    return any(fnmatch.filter(names, pattern) for pattern in patterns)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.importer.opinfo")
    parser.add_argument("names", nargs="*", help="such as add, conv2d or '*pool*'; default: all")
    parser.add_argument("-n", "--cases", type=int, default=60, help="for each name; 0 for all")
    parser.add_argument("-s", "--show", type=int, default=2, help="examples of each kind of fault")
    parser.add_argument("-u", "--unsupported", action="store_true", help="show those too")
    parser.add_argument("-t", "--trace", action="store_true", help="print each case before it runs")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    faulthandler.enable()
    if options.names:
        chosen = [entry for entry in sweep.entries() if _is_named(entry, options.names)]
    else:
        chosen = (entry for entry in sweep.entries() if sweep.followed(entry))
    total, faults = Counter(), 0
    for entry in chosen:
        tally, lines = Counter(), []
        found = sweep.cases_of(entry, options.seed)
        for case in sweep.share_of(found, options.cases or None, options.seed):
            if options.trace:
                print(case, flush=True)
            outcome = judge(case)
            tally[outcome.kind] += 1
            total["with known strides"] += outcome.strides
            faults += outcome.is_fault
            shown = outcome.is_fault or (options.unsupported and outcome.detail)
            if shown and tally[outcome.kind] <= options.show:
                lines.append(f"  {outcome.kind}: {case}\n      {outcome.detail}")
        print(f"{entry.name}: {_counted(tally)}", *lines, sep="\n", flush=True)
        total += tally + Counter(entries=1)
    print(f"in all: {_counted(total)}; {faults} disagreements")
    return bool(faults) or not total


def _counted(tally):
    return ", ".join(f"{count} {kind}" for kind, count in tally.most_common())


if __name__ == "__main__":
    sys.exit(main())
