"""The tests of noise keep their false-alarm rate, and have power."""

from fractions import Fraction

import numpy as np
import pytest

from weaves.runtime.crosscheck.noise_laws import FALSE_ALARM_RATE, Draws, examine
from weaves.spec import operators as op

HALF = op.Dropout(Fraction(1, 2))


def failures(*sites, rate=FALSE_ALARM_RATE):
    draws = [Draws(i, law, ("b", "n"), values, 0.0) for i, (law, values) in enumerate(sites)]
    return [failure.describe() for failure in examine(draws, rate)[1]]


def test_true_noise_raises_fewer_alarms_than_the_stated_rate():
    rng, shape = np.random.default_rng(0), (64, 2, 3)

    def alarm():
        return failures(
            (op.Dropout(Fraction(1, 10)), rng.random(shape) < 0.9),
            (op.Noise("normal"), rng.normal(size=shape)),
            (op.Categorical(), rng.random(shape)),
            rate=0.1,
        )

    assert sum(bool(alarm()) for _ in range(200)) <= 20


@pytest.mark.parametrize(("shape", "axis"), [((2, 1, 500), "b"), ((2, 500, 1), "n")])
def test_two_runs_of_a_large_site_show_a_shared_axis(shape, axis):
    kept = np.broadcast_to(np.random.default_rng(0).random(shape) < 0.5, (2, 500, 500))
    assert f"along `{axis}`" in failures((HALF, kept))[0]


def test_two_elements_that_are_opposite_are_found():
    kept = np.random.default_rng(0).random((256, 4, 5)) < 0.5
    assert not failures((HALF, kept))
    kept[:, 3, 1] = ~kept[:, 0, 4]
    assert "two elements" in failures((HALF, kept))[0]


def test_the_wrong_spread_is_found():
    values = np.random.default_rng(0).normal(size=(256, 4, 5))
    assert not failures((op.Noise("normal"), values))
    assert failures((op.Noise("normal"), 1.5 * values))


def test_a_certain_event_must_always_happen():
    kept = np.zeros((8, 2, 2), bool)
    assert not failures((op.Dropout(Fraction(1)), kept))
    kept[3, 1, 1] = True
    assert failures((op.Dropout(Fraction(1)), kept))
