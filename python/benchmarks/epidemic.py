"""An epidemic among a million people with ten contacts each, for 30 steps. The outcome is how many it has reached."""

import time
from functools import cache
from typing import Any

import numpy as np

import rolecall as rc

PEOPLE, STEPS, BETA, RECOVERY = 1_000_000, 30, 0.05, 0.2
WELL, ILL, OVER = range(3)


@cache
def contacts() -> Any:
    return np.random.default_rng(0).integers(PEOPLE, size=(5 * PEOPLE, 2))


def spread(health: Any, ill_near: Any, chance: Any) -> None:
    catches = (health == WELL) & chance(1 - (1 - BETA) ** ill_near)
    health[(health == ILL) & chance(RECOVERY)] = OVER
    health[catches] = ILL


class People(rc.Table):
    health = rc.Column(np.int8, shown=True)

    def step(self, cx: rc.Batch) -> None:
        spread(self.health, cx.count(radius=1, mark=ILL), cx.rng.chance)


@rc.model
def epidemic(m: rc.Model) -> None:
    m.world = rc.Network(contacts())
    m.add(People, PEOPLE, role="town/person", health=m.rng.random(PEOPLE) < 0.01)
    m.metric("reached", lambda view: (view.columns("town/person").health != WELL).sum())


def ours(seed: int) -> tuple[float, float]:
    with rc.start(epidemic, seed=seed, every=STEPS) as run:
        began = time.perf_counter()
        return run.run_to(STEPS).metrics["reached"], time.perf_counter() - began


def theirs(seed: int) -> tuple[float, float]:
    rng = np.random.default_rng(seed)
    source, target = np.concatenate([contacts(), contacts()[:, ::-1]]).T.copy()
    health = (rng.random(PEOPLE) < 0.01).astype(np.int8)
    began = time.perf_counter()
    for _ in range(STEPS):
        ill_near = np.bincount(target[(health == ILL)[source]], minlength=PEOPLE)
        spread(health, ill_near, lambda probability: rng.random(PEOPLE) < probability)
    return float((health != WELL).sum()), time.perf_counter() - began
