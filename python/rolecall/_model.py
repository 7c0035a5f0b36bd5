"""A model as a function that declares it."""

import dis
import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import update_wrapper
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ._agent import Agent
from ._cohort import Cohort
from ._data import columns_of
from ._errors import InputError
from ._table import Table
from ._view import View
from ._world import World

Time = float | str
Timetable = float | Mapping[Any, Any]


class Model:
    """What a `@model` function is given, to fill in. Only the world and the first agents may depend on `rng`."""

    __slots__ = (
        "_cohorts",
        "_fields",
        "_gauges",
        "_measures",
        "_metrics",
        "_name",
        "_observed",
        "_resources",
        "every",
        "rng",
        "stop_when",
        "unit",
        "until",
        "warm_up",
        "world",
    )

    def __init__(self, name: str, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        """NumPy's generator, from the run's seed."""
        self.world: World | None = None
        """A `Grid`, a `Continuous` space, a `Network` or `Roads`."""
        self.unit: Literal["second", "minute", "hour", "day"] | None = None
        """With a unit of time, times can be written like "90m" or "08:30"."""
        self.until: Time | None = None
        """When it ends by default, which is 100 otherwise."""
        self.every: Time | None = None
        """The period of its samples, which is 1 otherwise."""
        self.warm_up: Time | None = None
        """The time before which observations and resources count nothing."""
        self.stop_when: str | None = None
        """A condition on its metrics that ends a run, such as "ill == 0"."""
        self._name = name
        self._cohorts: list[Cohort] = []
        self._fields: dict[str, dict[str, Any]] = {}
        self._resources: dict[str, dict[str, Any]] = {}
        self._metrics: dict[str, dict[str, Any]] = {}
        self._measures: list[tuple[tuple[str, str, str, bool], Callable[[View], Any]]] = []
        self._observed: list[str] = []
        self._gauges: list[str] = []

    def add(
        self,
        cls: type[Agent] | type[Table],
        agents: Any = None,
        /,
        *,
        role: str | None = None,
        mark: str | None = None,
        at: Any = None,
        place: bool = True,
        arrivals: Timetable | None = None,
        activator: str | None = None,
        **state: Any,
    ) -> None:
        """Declares a class, and launches agents of it at the start of each run.

        Args:
            agents: Their number, or a DataFrame with a row for each. It is 1 by default, and 0 with `arrivals`.
            role: As "group/role". It is made of the model's name and the class's otherwise.
            mark: The attribute that their neighbours see.
            at: A place for each. A DataFrame's columns `x` and `y`, `lon` and `lat`, or `node`, `id` or an index of a
                graph's nodes, give it too. On a network with given edges, the first agents are otherwise on the first nodes. Elsewhere they
                are placed at random.
            place: False for agents that take none.
            arrivals: How many more come in a unit of time on average, or a timetable such as
                `{"every": "24h", "per": "1h", "08:00": 12, "18:00": 2}`.
            activator: Their role's policy. It is "shuffled" otherwise, "events" for processes and "buffered" for a table.
            state: Each attribute: one value for all, or a list or an array with one for each.
        """
        if not (isinstance(cls, type) and issubclass(cls, Agent | Table)):
            raise TypeError(f"`add` takes a subclass of Agent or of Table, and not {cls!r}")
        if isinstance(agents, int | float | np.number | None):
            count, columns = int(arrivals is None) if agents is None else agents, {}
            if count < 0 or count != int(count):
                raise InputError(f"{count} is no number of agents")
        else:
            columns = {name: np.asarray(it) for name, it in columns_of(agents).items()}
            count = len(next(iter(columns.values()), ()))
        role = role or f"{self._name}/{cls.__name__.lower()}"
        index = agents.index if hasattr(agents, "reindex") else None
        self._cohorts.append(Cohort(cls, int(count), role, mark, at, place, arrivals, activator, columns, state, index))

    def field(
        self,
        name: str,
        initial: ArrayLike = 0,
        *,
        diffuse: float = 0,
        evaporate: float = 0,
        grow: float = 0,
        max: float | None = None,
    ) -> None:
        """Declares a value on each cell: at first a number, a range (low, high) to draw from, or an array `[y, x]`."""
        _declare(self._fields, name, initial=initial, diffuse=diffuse, evaporate=evaporate, grow=grow, max=max)

    def servers(self, name: str, count: Timetable, **settings: Any) -> None:
        """Declares servers, whose number may follow shifts. Its settings are `room`, `preempt`, `shift_end` and `overtaking`."""
        _declare(self._resources, name, servers=count, **settings)

    def level(self, name: str, initial: float = 0, *, capacity: float | None = None, overtaking: bool = False) -> None:
        """Declares an amount of something, which processes `put` and `get`."""
        _declare(self._resources, name, level=initial, capacity=capacity, overtaking=overtaking)

    def store(self, name: str, items: Sequence[Any] = (), *, capacity: int | None = None) -> None:
        """Declares a store of items, which are data."""
        _declare(self._resources, name, store=items, capacity=capacity)

    def observed(self, *names: str) -> None:
        """Declares what agents `observe`. Each gives the metrics NAME_count, _mean, _p50, _p90 and _max."""
        self._observed += names

    def gauge(self, *names: str) -> None:
        """Declares gauges, which give the last four of those, weighted by time."""
        self._gauges += names

    def metric(
        self,
        name: str,
        measure: Callable[[View], Any] | None = None,
        /,
        *,
        help: str = "",
        unit: str = "",
        main: bool = False,
        **keys: Any,
    ) -> None:
        """Declares a metric: a function of a `View` that gives a number or None, or else keys.

        Those are `count=ROLE`, or one of `mean`, `sum`, `min`, `max` and `distinct` with an attribute or a field. With them
        go `role`, `where="age >= 65 and ill"`, and `by=ATTRIBUTE` with its `groups` or `bins`. The page and reports
        show its `help` and its `unit`, and put the `main` ones first.
        """
        if (measure is None) != bool(keys):
            raise TypeError("a metric needs either a function, or keys such as `mean=` or `count=`")
        if measure is None:
            _declare(self._metrics, name, help=help or None, unit=unit or None, main=main, **keys)
        else:
            self._measures.append(((name, help or name, unit, main), measure))


def _declare(declared: dict[str, dict[str, Any]], name: str, /, **keys: Any) -> None:
    if name in declared:
        raise InputError(f"`{name}` is declared twice")
    declared[name] = keys


class ModelFunction:
    """A function that `@model` has made a model of."""

    def __init__(self, function: Callable[..., object]) -> None:
        update_wrapper(self, function)
        self.function = function
        self.name: str = function.__name__
        self.parameters()

    def __call__(self, m: Model, /, **params: Any) -> None:
        """Adds what it declares to another model."""
        self.function(m, **params)

    def __repr__(self) -> str:
        return f"<model {self.name}>"

    def parameters(self) -> list[tuple[str, Any, bool]]:
        """Each with its default, and whether it can change in a live run, as it can if the set-up does not read it."""
        code = self.function.__code__
        loads = [it.argval for it in dis.get_instructions(code) if "LOAD_FAST" in it.opname]
        used = {*code.co_cellvars, *(name for it in loads for name in (it if isinstance(it, tuple) else [it]))}
        is_open = bool({"locals", "vars"} & set(code.co_names)) or hasattr(self.function, "__wrapped__")
        found = []
        for it in list(inspect.signature(self.function).parameters.values())[1:]:
            if not isinstance(it.default, int | float | str | list | tuple):
                raise TypeError(f"the parameter `{it.name}` needs a default that is a number, a flag, a text or a list")
            default = (
                float(it.default) if it.annotation in (float, "float") and isinstance(it.default, int) else it.default
            )
            found.append((it.name, default, it.name not in used and not is_open))
        return found


def model(function: Callable[..., object]) -> ModelFunction:
    """Makes a model of a function. Its first argument is a `Model` to fill in, and the others are its parameters.

    A parameter whose default is `1` takes whole numbers, and one with `1.0` any. Agents read them as `cx.params.NAME`.
    The function is called once for each setting, and again for each run.
    """
    return ModelFunction(function)
