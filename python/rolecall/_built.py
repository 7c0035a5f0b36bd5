"""A model function's result, in the form in which the engine reads it."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from ._classes import fingerprint, program
from ._context import Params
from ._data import Array, as_toml
from ._errors import InputError
from ._model import Model, ModelFunction
from ._randomness import GlobalGenerators
from ._roads import Roads
from ._table import Columns
from ._view import View
from ._world import Network


def _lines(keys: dict[str, Any]) -> str:
    return "".join(f"{key} = {as_toml(value)}\n" for key, value in keys.items() if value is not None)


class Built:
    def __init__(self, function: ModelFunction, values: dict[str, Any], seed: int) -> None:
        self._m = m = Model(function.name, seed)
        self._generators = GlobalGenerators(seed)
        self._generators.swap()
        try:
            function(m, **values)
        finally:
            self._generators.swap()
        self._newcomers: list[tuple[str, str, Any]] = []
        self._tables: list[Columns] = []
        self._placed = sum(it.count for it in m._cohorts if it.takes_place)
        self.view = View()
        self.view._declared = frozenset(it.role for it in m._cohorts)
        self.set_params(values)
        self._check()

        objects = [it for it in m._cohorts if not it.is_table]
        agents: dict[str, list[Any]] = {}
        for it in objects:
            keys = {"role": it.role, "count": 0, "place": it.takes_place, "arrivals": it.arrivals}
            agents.setdefault(it.cls.__name__, []).append(keys | {"state": None if it.arrivals is None else it.state})
        self.classes = {it.cls: it.mark for it in objects}
        self.programs = [program(cls, mark) for cls, mark in self.classes.items()]
        self.policies = [(it.role, it.activator or "buffered") for it in m._cohorts if it.activator or it.is_table]
        self.measures = [described for described, _ in m._measures]
        times = {name: getattr(m, name) for name in ("unit", "until", "every", "warm_up", "stop_when")}
        tables = {
            "agents": agents,
            "resources": m._resources,
            "metrics": {name: self._grouped(it) for name, it in m._metrics.items()},
        }
        self.text = _lines(times | tables | {"observed": m._observed, "gauges": m._gauges})
        fields = {name: it | {"initial": 0} if np.ndim(it["initial"]) > 1 else it for name, it in m._fields.items()}
        self.world_text = _lines({"world": m.world and m.world._keys(self._placed), "fields": fields})

    def _check(self) -> None:
        cohorts = self._m._cohorts
        for at, it in enumerate(cohorts):
            for other in cohorts[:at]:
                if other.role == it.role and (it.is_table or other.is_table):
                    raise InputError(f"a table needs a role of its own, and `{it.role}` is added to twice")
                if other.cls.__name__ == it.cls.__name__ and (other.cls, other.mark, other.takes_place) != (
                    it.cls,
                    it.mark,
                    it.takes_place,
                ):
                    raise InputError(f"each `add` of {it.cls.__name__} needs the same class, `mark` and `place`")
        tables = {it.role for it in cohorts if it.is_table}
        for name, keys in self._m._metrics.items():
            role = keys.get("count") or keys.get("role")
            reads_state = keys.keys() - {"count", "help", "unit", "main"} and not any(
                str(it) in self._m._fields for it in keys.values()
            )
            if reads_state and (role in tables or (tables and role is None)):
                raise InputError(
                    f"the metric `{name}` would read a table, so make it a function that uses `view.columns(role)`"
                )

    def _grouped(self, keys: dict[str, Any]) -> dict[str, Any]:
        """A DataFrame's column shows all the groups that there are."""
        columns = [it.frame[keys["by"]] for it in self._m._cohorts if keys.get("by") in it.frame]
        if not columns or keys.get("groups") is not None or keys.get("bins") is not None:
            return keys
        return keys | {
            "groups": sorted({it for column in columns for it in column.tolist() if str(it) not in ("None", "nan")})
        }

    def set_params(self, values: dict[str, Any]) -> None:
        self.view.params = Params(values)
        for table in self._tables:
            table.context.params = self.view.params

    def edges(self) -> list[Array] | None:
        world = self._m.world
        return world._edge_arrays(self._placed) if isinstance(world, Network) and world._is_given else None

    def map(self) -> tuple[str, str, bool] | None:
        return self._m.world._source if isinstance(self._m.world, Roads) else None

    def grid(self, name: str, width: int, height: int) -> Array | None:
        values = np.ascontiguousarray(self._m._fields[name]["initial"], dtype=np.float64)
        if values.ndim > 1 and (values.shape != (height, width) or not np.isfinite(values).all()):
            raise InputError(
                f"the field `{name}` needs finite numbers in the shape {(height, width)}, and has {values.shape}"
            )
        return values if values.ndim > 1 else None

    def cohorts(self) -> list[SimpleNamespace]:
        """Makes the first agents. Those with given places come first, so that no other takes one of them."""
        world, made, earlier = self._m.world, [], 0
        self._generators.swap()
        try:
            for it in self._m._cohorts:
                cohort = SimpleNamespace(
                    role=it.role, count=it.count, places=it.places(world, earlier), marks=None, columns=None
                )
                cohort.is_in_degrees = it.at is None and it.place_columns(world) not in ([], ["x", "y"])
                earlier += it.count * it.takes_place
                if it.is_table:
                    declared = {name for base in it.cls.__mro__ for name in vars(base)}
                    frame = {name: column for name, column in it.frame.items() if name in declared}
                    cohort.columns = Columns(it.cls, it.role, it.count, frame | it.state, self.view.params)
                    self._tables.append(cohort.columns)
                    cohort.newcomers = (it.cls.__name__, it.role, cohort.columns.marks(cohort.columns.values))
                else:
                    agents = it.objects()
                    cohort.marks = (
                        [it.mark and getattr(agent, it.mark, None) for agent in agents] if it.takes_place else None
                    )
                    cohort.newcomers = (it.cls.__name__, it.role, agents)
                made.append(cohort)
        finally:
            self._generators.swap()
        made.sort(key=lambda it: it.places is None)
        self._newcomers = [it.newcomers for it in made]
        return made

    def take_newcomers(self) -> list[tuple[str, str, Any]]:
        newcomers, self._newcomers = self._newcomers, []
        return newcomers

    def measure(self, number: int) -> float | None:
        value = self._m._measures[number][1](self.view)
        return None if value is None else float(value)


class Buildable:
    """A model function, with the hash of its code as that is now."""

    def __init__(self, function: ModelFunction) -> None:
        self._function = function
        self.parameters = function.parameters
        self.fingerprint = fingerprint(function.function, True)

    def has_changed(self) -> bool:
        return fingerprint(self._function.function, True) != self.fingerprint

    def build(self, values: dict[str, Any], seed: int) -> Built:
        return Built(self._function, values, seed)
