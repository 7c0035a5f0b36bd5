"""Random numbers that follow from a run's seed."""

import random
from collections.abc import Callable, MutableSequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._data import Array


def _mean_or_rate(mean: Any, rate: Any) -> None:
    if (mean is None) == (rate is None):
        raise TypeError("give either `mean=` or `rate=`")


class Rng(_native.Rng):
    """An agent's random numbers. What could be read in two ways must be named, as in `exponential(mean=5)`."""

    def uniform(self, low: float, high: float) -> float:
        """Any number between two."""
        return self._draw("uniform", low, high)

    def normal(self, mean: float = 0, sd: float = 1) -> float:
        """With a mean and a standard deviation."""
        return self._draw("normal", mean, sd)

    def exponential(self, *, mean: float | None = None, rate: float | None = None) -> float:
        """The wait for what happens at random."""
        _mean_or_rate(mean, rate)
        return self._draw("exponential", rate or 0) if mean is None else mean * self._draw("exponential", 1)

    def lognormal(self, *, mean: float, sd: float) -> float:
        """With the mean and the standard deviation of its values, and not of their logarithms."""
        return self._draw("lognormal", mean, sd)

    def gamma(self, *, shape: float, scale: float) -> float:
        """Its mean is `shape` times `scale`."""
        return self._draw("gamma", shape, scale)

    def weibull(self, *, shape: float, scale: float) -> float:
        """With a `shape` above 1, the chance of an end grows with age."""
        return self._draw("weibull", shape, scale)

    def triangular(self, low: float, mode: float, high: float) -> float:
        """From the least value over the likeliest to the greatest."""
        return self._draw("triangular", low, mode, high)

    def poisson(self, mean: float) -> int:
        """A count of independent events."""
        return int(self._draw("poisson", mean))

    def binomial(self, n: int, p: float) -> int:
        """The successes in `n` tries."""
        return int(self._draw("binomial", n, p))

    def draw(self, distribution: str) -> float:
        """From a distribution that is written out, such as "gamma(mean=6, sd=2)", and so can be a parameter."""
        return self._draw(distribution, 0)

    def shuffle(self, items: MutableSequence[Any]) -> None:
        """Puts a list in a random order."""
        for at in range(len(items) - 1, 0, -1):
            other = self.integers(at + 1)
            items[at], items[other] = items[other], items[at]


class ArrayRng:
    """A table's random numbers. Each method gives one for each row of the batch."""

    def __init__(self, rows: int, seed: Callable[[], int]) -> None:
        self._rows, self._seed = rows, seed

    @cached_property
    def numpy(self) -> np.random.Generator:
        """The generator behind it, for any other distribution or size."""
        return np.random.default_rng(self._seed())

    def random(self) -> Array:
        """Numbers from 0 up to 1."""
        return self.numpy.random(self._rows)

    def chance(self, probability: ArrayLike) -> Array:
        """True with a probability, which may differ from row to row."""
        if np.isnan(np.asarray(probability)).any():
            raise ValueError("a probability is NaN")
        return np.asarray(self.random() < np.asarray(probability))

    def integers(self, low: int, high: int | None = None) -> Array:
        """Whole numbers from `low` up to `high`, or from 0 up to `low`. The end is left out."""
        return self.numpy.integers(low, high, self._rows)

    def uniform(self, low: Any, high: Any) -> Array:
        """Any numbers between two."""
        return self.numpy.uniform(low, high, self._rows)

    def normal(self, mean: Any = 0, sd: Any = 1) -> Array:
        """With a mean and a standard deviation."""
        return self.numpy.normal(mean, sd, self._rows)

    def exponential(self, *, mean: Any = None, rate: Any = None) -> Array:
        """The waits for what happens at random."""
        _mean_or_rate(mean, rate)
        return self.numpy.exponential(1 / rate if mean is None else mean, self._rows)


class GlobalGenerators:
    """One run's states of `random` and `numpy.random`. A swap puts them in force, and the next takes them back."""

    def __init__(self, seed: int) -> None:
        self._plain = random.Random(seed).getstate()
        self._numpy: Any = np.random.RandomState([seed & 0xFFFFFFFF, seed >> 32, 1]).get_state()

    def swap(self) -> None:
        others = random.getstate(), np.random.get_state()
        random.setstate(self._plain)
        np.random.set_state(self._numpy)
        self._plain, self._numpy = others
