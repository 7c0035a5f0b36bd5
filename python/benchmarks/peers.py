"""Rolecall beside Mesa, SimPy and NumPy. Each side's outcome is checked, and then they take turns to be timed.

Words pick rows, as in `python benchmarks/peers.py wolf`. Times include the set-up, but for the epidemic's.
"""

import statistics
import sys
import time
from collections.abc import Callable

import epidemic
import queueing
import schelling
import wolf_sheep

Contender = Callable[[int], tuple[float, float | None]]
"""It is given a seed, and gives an outcome, and its own seconds if it keeps them."""

ROWS: list[tuple[str, str, float, Contender, Contender]] = [
    ("schelling", "Mesa", 8, schelling.ours, schelling.theirs),
    ("wolf-sheep", "Mesa", 3, wolf_sheep.ours, wolf_sheep.theirs),
    ("M/M/3", "SimPy", 5, queueing.ours, queueing.theirs),
    ("epidemic", "NumPy", 2, epidemic.ours, epidemic.theirs),
]


def timed(contender: Contender, seed: int) -> tuple[float, float]:
    began = time.perf_counter()
    outcome, seconds = contender(seed)
    return outcome, seconds or time.perf_counter() - began


for name, peer, target, *sides in ROWS:
    if all(word in name for word in sys.argv[1:]):
        rounds = [[timed(side, seed) for side in sides] for seed in range(3 if name == "epidemic" else 5)]
        outcomes = [statistics.fmean(it[side][0] for it in rounds) for side in (0, 1)]
        assert abs(outcomes[0] / outcomes[1] - 1) < 0.1, f"{name}: the outcomes differ, {outcomes}"
        ours, theirs = (statistics.median(it[side][1] for it in rounds) for side in (0, 1))
        print(
            f"{name}: {ours:.3f} s, and {theirs:.3f} s in {peer}: {theirs / ours:.1f} times as fast, for a target of {target}"
        )
