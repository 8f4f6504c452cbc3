"""The sizes to run at, all within the assumptions."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Iterator, Sequence

from weaves.checker.witnesses import components, satisfying
from weaves.importer.trust.budget import is_met
from weaves.importer.trust.samples import Point
from weaves.spec.arrays import ELLIPSIS
from weaves.spec.assumptions import Assumptions
from weaves.spec.conditions import TRUE, Condition, all_of, at_least, unequal
from weaves.spec.sizes import Size, Var

MAX_PATHS = 8
_MAX_CANDIDATES = 2_000
"""How many values of a group of sizes are held against the assumptions that link them."""


def telling(assumptions: Assumptions, paths: Sequence[Condition]) -> Iterator[Point]:
    """Distinct sizes, the smallest, and then some for each path that those do not take."""
    roomy = _roomy(assumptions)
    chosen: list[dict[Var, int]] = []

    def first(*wishes: Condition) -> Iterator[Point]:
        found = (satisfying(assumptions, wish) for wish in wishes)
        sizes = next((sizes for sizes in found if sizes is not None), None)
        if sizes is not None and sizes not in chosen:
            chosen.append(sizes)
            yield Point.of(sizes)

    yield from first(roomy)
    yield from first(TRUE)
    untaken = (path for path in paths if not any(is_met(path, sizes) for sizes in chosen))
    for path in itertools.islice(untaken, MAX_PATHS):
        yield from first(all_of(path, roomy), path)


def _roomy(assumptions: Assumptions) -> Condition:
    """That the sizes are above 1 and differ, as far as the assumptions allow."""
    free, wish = assumptions.names.free, TRUE
    sizes = satisfying(assumptions) or {}

    def granted(extra: Condition) -> bool:
        nonlocal wish, sizes
        if (found := satisfying(assumptions, all_of(wish, extra))) is not None:
            wish, sizes = all_of(wish, extra), found
        return found is not None

    floors = [at_least(Size.of(var), 2 + i) for i, var in enumerate(free)]
    if not granted(all_of(*floors)):
        for var, floor in zip(free, floors):
            _ = granted(floor) or granted(at_least(Size.of(var), 2))
    for a, b in itertools.combinations(free, 2):
        if sizes.get(a) == sizes.get(b):
            granted(unequal(Size.of(a), Size.of(b)))
    return wish


def by_sum(assumptions: Assumptions) -> Iterator[dict[Var, int]]:
    """Sizes in order of their sum. Beyond the smallest, some that are far apart may be missed."""
    if (smallest := satisfying(assumptions)) is None:
        return
    least, free = assumptions.least(), assumptions.names.free
    floors = [at_least(Size.of(var), least[var]) for var in free]
    groups = [
        _values([var for var in free if var in variables], all_of(*parts), least, smallest)
        for variables, parts in components([*floors, *assumptions.parts])
    ]

    def entry(picks: tuple[int, ...]) -> tuple[int, list[int], tuple[int, ...]]:
        sizes = {var: n for group, i in zip(groups, picks) for var, n in group[i].items()}
        return sum(sizes.values()), [sizes[var] for var in free], picks

    heap = [entry((0,) * len(groups))]
    while heap:
        _, values, picks = heapq.heappop(heap)
        yield dict(zip(free, values))
        for i, pick in enumerate(picks):  # only up to the first that has moved, so none is repeated
            if pick + 1 < len(groups[i]):
                heapq.heappush(heap, entry((*picks[:i], pick + 1, *picks[i + 1 :])))
            if pick:
                break


def _values(
    variables: list[Var], condition: Condition, *starts: dict[Var, int]
) -> list[dict[Var, int]]:
    """Values of sizes that the assumptions link, from each of `starts` upwards."""
    candidates = {
        tuple(start[var] + step for var, step in zip(variables, steps))
        for start in starts
        for steps in itertools.islice(_steps(len(variables)), _MAX_CANDIDATES)
    }
    ordered = (dict(zip(variables, row)) for row in sorted(candidates, key=lambda r: (sum(r), r)))
    return [sizes for sizes in ordered if is_met(condition, sizes)]


def _steps(count: int) -> Iterator[list[int]]:
    for whole in itertools.count() if count else (0,):
        for cuts in itertools.combinations_with_replacement(range(whole + 1), max(0, count - 1)):
            yield [b - a for a, b in itertools.pairwise((0, *cuts, whole))]


def at_each_rank(sizes: dict[Var, int]) -> Iterator[Point]:
    """`sizes` with `...` as one axis, as two, and where it has one element as none."""
    yield Point.of(sizes)
    for count in (n for var, n in sizes.items() if var.name == ELLIPSIS):
        factor = next((k for k in range(2, count) if count % k == 0), 1)
        for leading in dict.fromkeys([(factor, count // factor), (count // factor, factor)]):
            yield Point.of(sizes, leading)
        if count == 1:
            yield Point.of(sizes, ())
