"""Whether the noise that a module draws has the law of [T-NOISE].

Outputs are checked exactly at the noise drawn, so the module has the right distribution if its
noise has. Every test counts events that are independent under that law, and bounds the chance of
the count by Chernoff's inequality, which holds at any sample size. Bonferroni's bound then keeps
the chance of any false alarm below `FALSE_ALARM_RATE`.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from weaves.spec import operators as op

FALSE_ALARM_RATE = 1e-9
_PAIRED_ELEMENTS = 256
_PAIRED_SITES = 64
_QUANTILES = (1 / 64, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 7 / 8, 63 / 64)

Events = NDArray[np.bool_]


@dataclass(frozen=True)
class Draws:
    """What one site drew: axis 0 counts runs, and the others are those of the site's noise.

    `grain` is how far the noise's machine format can move a probability.
    """

    site: int
    operator: op.Stochastic
    axes: tuple[str, ...]
    values: NDArray[np.generic]
    grain: float

    def events(self) -> Iterator[tuple[str, Events, float]]:
        """Events with their chances. The first is the one that independence is tested on."""
        if isinstance(self.operator, op.Dropout):
            yield "an element is kept", self.values.astype(bool), float(1 - self.operator.rate)
            return
        normal = self.operator == op.Noise("normal")
        for chance in sorted(_QUANTILES, key=lambda chance: chance != 1 / 2):
            mark = NormalDist().inv_cdf(chance) if normal else chance
            yield f"the noise is below {mark:.3g}", np.less(self.values, mark), chance


class Count(NamedTuple):
    """The most surprising of `tests` counts, each of `trials` events."""

    site: int
    event: str
    successes: int
    trials: int
    chance: float
    surprise: float
    tests: int = 1

    def describe(self) -> str:
        return (
            f"{self.event} in {self.successes:,} of {self.trials:,} cases, "
            f"where about {self.chance * self.trials:,.0f} are expected"
        )


def examine(sites: Sequence[Draws], rate: float) -> tuple[int, list[Count]]:
    """How many tests were made, and each site's worst failure. False alarms have `rate` at most."""
    counts = list(_counts([draws for draws in sites if draws.values.size]))
    tests = sum(count.tests for count in counts)
    threshold = math.log(2 * max(tests, 1) / rate)
    failures = sorted((c for c in counts if c.surprise > threshold), key=lambda c: c.surprise)
    return tests, list({count.site: count for count in failures}.values())


def _counts(sites: list[Draws]) -> Iterator[Count]:
    coins = []
    grain = 2 * max((draws.grain for draws in sites), default=0.0)

    def count(site: int, event: str, happened: Events, chance: float) -> Count:
        successes, trials = int(np.count_nonzero(happened)), happened.size
        surprise = _surprise(np.array(successes / trials), np.array(chance), grain) * trials
        return Count(site, event, successes, trials, chance, float(surprise))

    for draws in sites:
        events = list(draws.events())
        yield from (count(draws.site, *event) for event in events)
        _, coin, chance = events[0]
        coins.append((draws.site, coin, chance))
        for axis, name in enumerate(("from run to run", *(f"along `{a}`" for a in draws.axes))):
            along = np.moveaxis(coin, axis, 0)
            half = len(along) // 2
            # Disjoint pairs, so that their events are independent: neighbours, then far apart.
            pairings = [
                (along[: 2 * half : 2], along[1::2]),
                (along[:half], along[half : 2 * half]),
            ]
            for first, second in pairings[:half]:
                yield count(
                    draws.site, f"the noise repeats {name}", first == second, _alike(chance, chance)
                )

    for i, (site, coin, chance) in enumerate(coins):
        for _, other, other_chance in coins[max(0, i - _PAIRED_SITES) : i]:
            a, b = coin.reshape(len(coin), -1), other.reshape(len(other), -1)
            width = min(a.shape[1], b.shape[1])
            same = a[:, :width] == b[:, :width]
            event = "the noise repeats that of another operator"
            yield count(site, event, same, _alike(chance, other_chance))
    if coins:
        yield from _single_elements(coins, grain)


def _single_elements(coins: list[tuple[int, Events, float]], grain: float) -> Iterator[Count]:
    """Each of some elements, and each pair of them, over the runs."""
    share, runs = max(1, _PAIRED_ELEMENTS // len(coins)), len(coins[0][1])
    taken = [(site, coin.reshape(runs, -1)[:, :share], chance) for site, coin, chance in coins]
    taken = taken[:_PAIRED_ELEMENTS]
    owners = list(itertools.chain(*([site] * coin.shape[1] for site, coin, _ in taken)))
    chances = np.concatenate([np.full(coin.shape[1], chance) for _, coin, chance in taken])
    columns = np.concatenate([coin for _, coin, _ in taken], axis=1).astype(float)
    successes = columns.T @ columns + (1 - columns).T @ (1 - columns)
    expected = np.outer(chances, chances) + np.outer(1 - chances, 1 - chances)
    np.fill_diagonal(successes, columns.sum(0))
    np.fill_diagonal(expected, chances)
    surprises = _surprise(successes / runs, expected, grain) * runs
    i, j = map(int, np.unravel_index(surprises.argmax(), surprises.shape))
    event = "one element's noise falls one way" if i == j else "two elements have like noise"
    tests = len(owners) * (len(owners) + 1) // 2
    yield Count(
        owners[j], event, int(successes[i, j]), runs, expected[i, j], surprises[i, j], tests
    )


def _alike(first: float, second: float) -> float:
    return first * second + (1 - first) * (1 - second)


def _surprise(
    seen: NDArray[np.float64], chance: NDArray[np.float64], grain: float
) -> NDArray[np.float64]:
    """The divergence of a frequency from the nearest chance within `grain` of the right one."""
    nearest = np.clip(seen, chance - grain, chance + grain)
    with np.errstate(divide="ignore", invalid="ignore"):
        sides = ((seen, nearest), (1 - seen, 1 - nearest))
        return np.asarray(sum(np.where(p > 0, p * np.log(p / q), 0.0) for p, q in sides))
