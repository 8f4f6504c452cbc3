"""What `import weaves` costs and loads, beside torch and z3. Fails if it loads either."""

import json
import statistics
import subprocess
import sys

HEAVY = ("torch", "z3", "sympy", "numpy")
ROUNDS = 5
PROBE = """
import sys, time
wall, cpu = time.perf_counter(), time.process_time()
import {module}
wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
import json
print(json.dumps([wall, cpu, sorted(sys.modules)]))
"""


def sample(module: str) -> tuple[float, float, list[str]]:
    return json.loads(subprocess.check_output([sys.executable, "-c", PROBE.format(module=module)]))


def main() -> None:
    rounds = [{name: sample(name) for name in ("weaves", "z3", "torch")} for _ in range(ROUNDS)]
    print(f"Medians of {ROUNDS} fresh processes.\n")
    print(f"| Statement | Wall | CPU | Loads, of {', '.join(HEAVY)} |\n| --- | --- | --- | --- |")
    for module, (_, _, modules) in rounds[0].items():
        wall, cpu = (statistics.median(each[module][i] for each in rounds) for i in (0, 1))
        loaded = ", ".join(name for name in HEAVY if name in modules) or "none"
        print(f"| `import {module}` | {wall * 1000:.0f} ms | {cpu * 1000:.0f} ms | {loaded} |")
    if {"torch", "z3"} & set(rounds[0]["weaves"][2]):
        sys.exit("`import weaves` must load neither torch nor z3")


if __name__ == "__main__":
    main()
