"""8,000 residents on 100 by 100 cells, for 50 steps. The outcome is the mean number of like neighbours."""

from typing import Any

import mesa
import numpy as np
from mesa.discrete_space import CellAgent, OrthogonalMooreGrid

import rolecall as rc

SIDE, RESIDENTS, STEPS = 100, 8000, 50


class Resident(rc.Agent):
    colour: int

    def step(self, cx: rc.Context) -> None:
        self.alike = cx.count(radius=1, mark=self.colour)
        if self.alike < cx.params.wants:
            cx.move(cx.vacancy())


@rc.model
def town(m: rc.Model, wants: int = 3) -> None:
    m.world = rc.Grid(SIDE)
    m.add(Resident, RESIDENTS, colour=np.arange(RESIDENTS) % 2, mark="colour")
    m.metric("alike", mean="alike")


def ours(seed: int) -> tuple[float, None]:
    return rc.run(town, seed=seed, until=STEPS, every=STEPS).metrics["alike"], None


class MesaResident(CellAgent):  # type: ignore[misc]
    def __init__(self, model: Any, colour: int) -> None:
        super().__init__(model)
        self.cell, self.colour = model.grid.select_random_empty_cell(), colour

    def step(self) -> None:
        self.alike = len([it for it in self.cell.neighborhood.agents if it.colour == self.colour])
        if self.alike < self.model.wants:
            self.cell = self.model.grid.select_random_empty_cell()


def theirs(seed: int) -> tuple[float, None]:
    model = mesa.Model(rng=seed)
    model.grid, model.wants = OrthogonalMooreGrid((SIDE, SIDE), capacity=1, random=model.random), 3
    MesaResident.create_agents(model, RESIDENTS, [it % 2 for it in range(RESIDENTS)])
    for _ in range(STEPS):
        model.agents.shuffle_do("step")
    return model.agents.agg("alike", np.mean), None
