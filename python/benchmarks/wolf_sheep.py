"""Wolves, sheep and grass on 100 by 100 cells, for 100 steps. The outcome is the number of sheep."""

from typing import Any

import mesa
import numpy as np
from mesa.discrete_space import CellAgent, OrthogonalVonNeumannGrid

import rolecall as rc

SIDE, SHEEP, WOLVES, STEPS, GROWTH, MEAL = 100, 2000, 200, 100, 0.05, 8


class Animal(rc.Agent):
    energy: float = 10

    def live_on(self, cx: rc.Context, births: float) -> None:
        self.energy -= 1
        if self.energy < 0:
            return cx.stop()
        if cx.rng.chance(births):
            self.energy /= 2
            cx.launch(type(self)(energy=self.energy))
        cx.move(cx.rng.choice(cx.adjacent()))


class Sheep(Animal):
    is_prey = True

    def step(self, cx: rc.Context) -> None:
        cx.take("grass")
        self.live_on(cx, 0.05)

    def outcome(self, outcome: Any, cx: rc.Context) -> None:
        if outcome is not True:
            self.energy += 4 * outcome


class Wolf(Animal):
    is_hunting = False

    def step(self, cx: rc.Context) -> None:
        if cx.count(0, True):
            cx.catch(cx.rng.choice([it.agent for it in cx.neighbours(0) if it.mark]))
            self.is_hunting = True
        self.live_on(cx, 0.02)

    def outcome(self, outcome: Any, cx: rc.Context) -> None:
        self.energy += MEAL * (self.is_hunting and outcome)
        self.is_hunting = False


@rc.model
def meadow(m: rc.Model) -> None:
    m.world = rc.Grid(SIDE, wrap=True, shared=True, neighbourhood="von-neumann")
    m.field("grass", 1, grow=GROWTH, max=1)
    m.add(Sheep, SHEEP, role="meadow/sheep", mark="is_prey")
    m.add(Wolf, WOLVES, role="meadow/wolf")
    m.metric("sheep", count="meadow/sheep")


def ours(seed: int) -> tuple[float, None]:
    return rc.run(meadow, seed=seed, until=STEPS, every=STEPS).metrics["sheep"], None


class MesaAnimal(CellAgent):  # type: ignore[misc]
    def __init__(self, model: Any, cell: Any = None, energy: float = 10) -> None:
        super().__init__(model)
        self.cell, self.energy = cell or model.grid.all_cells.select_random_cell(), energy

    def live_on(self, births: float, meal: float) -> None:
        self.energy -= 1
        if self.energy < 0:
            self.remove()
            return
        if self.random.random() < births:
            self.energy /= 2
            type(self)(self.model, self.cell, self.energy)
        self.cell = self.cell.neighborhood.select_random_cell()
        self.energy += meal


class MesaSheep(MesaAnimal):
    def step(self) -> None:
        grass, at = self.model.grass, self.cell.coordinate
        eaten, grass[at] = float(grass[at]), 0
        self.live_on(0.05, 4 * eaten)


class MesaWolf(MesaAnimal):
    def step(self) -> None:
        if prey := [it for it in self.cell.agents if isinstance(it, MesaSheep)]:
            self.random.choice(prey).remove()
        self.live_on(0.02, MEAL * bool(prey))


def theirs(seed: int) -> tuple[float, None]:
    model = mesa.Model(rng=seed)
    model.grid = OrthogonalVonNeumannGrid((SIDE, SIDE), torus=True, random=model.random)
    model.grass = np.ones((SIDE, SIDE))
    MesaSheep.create_agents(model, SHEEP)
    MesaWolf.create_agents(model, WOLVES)
    for _ in range(STEPS):
        model.agents.shuffle_do("step")
        np.minimum(model.grass + GROWTH, 1, out=model.grass)
    return len(model.agents_by_type[MesaSheep]), None
