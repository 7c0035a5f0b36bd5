"""A role as a parallel environment of PettingZoo. It needs `pip install rolecall[learning]`."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any, Unpack

import numpy as np
from pettingzoo import ParallelEnv

from ._context import Context
from ._errors import InputError
from ._finder import Target
from ._run import Run, RunSettings, start
from ._view import View

_Step = tuple[dict[str, Any], dict[str, float], dict[str, bool], dict[str, bool], dict[str, dict[str, Any]]]


class Environment(ParallelEnv):  # type: ignore[misc]
    """The first players of a role are the learners, and act at once under `buffered`. A step is one unit of time.

    Before each step a learner's action is put into its attribute `action`, for its own `step` to carry out. Afterwards
    `observe(agent, cx)` gives what it sees, and `reward(agent)` what it has earned. One that ends is terminated, and so
    are all when the model's `stop_when` holds. At `until` they are truncated.
    """

    def __init__(
        self,
        target: Target,
        role: str,
        *,
        observe: Callable[[Any, Context], Any],
        reward: Callable[[Any], float],
        observation_space: Any,
        action_space: Any,
        **settings: Unpack[RunSettings],
    ) -> None:
        others = settings.get("activator") or {}
        if isinstance(others, str):
            raise InputError("the learners act under `buffered`, so give other policies by role, as a dict")
        self.metadata, self.render_mode = {"name": "rolecall", "render_modes": []}, None
        self._target, self._role, self._observe, self._reward = target, role, observe, reward
        self._settings: RunSettings = {**settings, "activator": {**others, role: "buffered"}}
        self._seeds = np.random.default_rng(settings.get("seed"))
        self.run: Run = start(target, **self._settings)
        """The present episode."""
        count = self.run.look(lambda view: len(view.agents(role)))
        if count == 0:
            raise InputError(f"`{role}` has no players that are Python objects")
        self.possible_agents = [f"{role.split('/')[1]}_{number}" for number in range(count)]
        self.agents: list[str] = []
        self._spaces = {name: (deepcopy(observation_space), deepcopy(action_space)) for name in self.possible_agents}
        self._learners: dict[str, tuple[int, Any]] = {}
        self._seen: dict[str, Any] = {}

    def observation_space(self, agent: str) -> Any:
        return self._spaces[agent][0]

    def action_space(self, agent: str) -> Any:
        return self._spaces[agent][1]

    def _look(self, view: View) -> set[str]:
        seen = dict(zip(view.agents(self._role), view.each(self._observe, self._role)))
        names = {number: name for name, (number, _) in self._learners.items()}
        if seen.keys() - names:
            raise InputError(
                f"an agent has joined `{self._role}`, and the learners are fixed at the start; give it another role"
            )
        self._seen |= {names[number]: it for number, it in seen.items()}
        return {names[number] for number in seen}

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
        self._seeds = self._seeds if seed is None else np.random.default_rng(seed)
        self._settings["seed"] = int(self._seeds.integers(2**63)) if seed is None else seed
        self.run.stop()
        self.run = start(self._target, **self._settings)
        players = self.run.look(lambda view: view.agents(self._role))
        self._learners, self._seen = dict(zip(self.possible_agents, players.items(), strict=True)), {}
        self.run.look(self._look)
        self.agents = self.possible_agents.copy()
        return dict(self._seen), {name: {} for name in self.agents}

    def step(self, actions: Mapping[str, Any]) -> _Step:
        names = self.agents
        for name in names:
            self._learners[name][1].action = actions[name]
        end = int(self.run.time) + 1
        while names and self.run.time < end and not self.run.is_at_end:
            self.run.step()
        alive, is_at_end = self.run.look(self._look), self.run.is_at_end
        has_stopped = is_at_end and self.run.metrics.get("stop_time") is not None
        terminated = {name: has_stopped or name not in alive for name in names}
        self.agents = [name for name in names if name in alive and not is_at_end]
        rewards = {name: float(self._reward(self._learners[name][1])) for name in names}
        truncated = {name: is_at_end and not terminated[name] for name in names}
        return {name: self._seen[name] for name in names}, rewards, terminated, truncated, {name: {} for name in names}

    def close(self) -> None:
        self.run.stop()
