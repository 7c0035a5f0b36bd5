"""The agents of one call of `Model.add`."""

import copy
import difflib
import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._agent import Agent
from ._data import Array
from ._errors import InputError
from ._roads import Roads
from ._world import Grid, Network, World


def _is_column(value: Any) -> bool:
    return isinstance(value, list | range) or (hasattr(value, "__array__") and np.ndim(value) > 0)


@dataclass
class Cohort:
    cls: Any
    count: int
    role: str
    mark: str | None
    at: Any
    takes_place: bool
    arrivals: Any
    activator: str | None
    frame: dict[str, Array]
    state: dict[str, Any]
    index: Any
    """That of a DataFrame of pandas."""

    def __post_init__(self) -> None:
        if self.is_table and (self.mark or self.arrivals is not None or not self.takes_place):
            raise InputError("`mark`, `arrivals` and `place` are not for a table; it shows its `Column(shown=True)`")
        annotated = [name for base in self.cls.__mro__ for name in inspect.get_annotations(base)]
        for name, value in self.state.items():
            is_known = name in annotated or hasattr(self.cls, name) or self.cls.__init__ is not Agent.__init__
            if not is_known and (alike := difflib.get_close_matches(name, annotated, 1, 0.9)):
                raise InputError(f"{self.cls.__name__} declares `{alike[0]}`, and not `{name}`")
            if self.index is not None and hasattr(value, "reindex") and not value.index.equals(self.index):
                raise InputError(f"`{name}` has another index than the DataFrame; give `{name}.reindex(frame.index)`")
            if _is_column(value) and (len(value) != self.count or self.arrivals is not None):
                raise InputError(
                    f"`{name}` has {len(value)} values, and needs one for each agent; a tuple would go to each whole"
                )

    @property
    def is_table(self) -> bool:
        return not issubclass(self.cls, Agent)

    def objects(self) -> list[Agent]:
        def column(value: Any) -> Any:
            if _is_column(value):
                return value if isinstance(value, list | range) else np.asarray(value).tolist()
            return (
                [copy.deepcopy(value) for _ in range(self.count)]
                if isinstance(value, dict | set)
                else [value] * self.count
            )

        columns = {name: column(value) for name, value in {**self.frame, **self.state}.items()}
        rows = zip(*columns.values()) if columns else [()] * self.count
        return [self.cls(**dict(zip(columns, row))) for row in rows]

    def place_columns(self, world: World | None) -> Sequence[str]:
        if isinstance(world, Network):
            return [name for name in ("node", "id") if name in self.frame and (name == "node" or world._is_given)][:1]
        for degrees in (["lon", "lat"], ["longitude", "latitude"]):
            if isinstance(world, Roads) and set(degrees) <= self.frame.keys():
                if world.map is None:
                    raise InputError("a made-up town has no longitudes and latitudes, so give `x` and `y`")
                return degrees
        return ["x", "y"] if world and {"x", "y"} <= self.frame.keys() else []

    def places(self, world: World | None, earlier: int) -> Array | None:
        """As pairs. `earlier` is the number of agents that have taken a place before these."""
        columns, at = [self.frame[name] for name in self.place_columns(world)], self.at
        if at is not None and (world is None or not self.takes_place):
            raise InputError("`at` needs a world, and agents that take a place")
        if not self.takes_place or not self.count:
            return None
        if isinstance(world, Network):
            at = columns[0].tolist() if at is None and columns else at
            is_labelled = self.index is not None and type(self.index).__name__ != "RangeIndex"
            if at is None and is_labelled and world._is_graph and all(it in world._numbers for it in self.index):
                at = self.index
            if at is None and (not world._is_given or world.shared):
                return None
            nodes = np.arange(earlier, earlier + self.count) if at is None else world._nodes_of(at)
            if at is None and nodes[-1] >= (size := world._size(earlier + self.count)):
                raise InputError(
                    f"the network's {size} nodes are too few for {self.cls.__name__}; "
                    "add with `place=False` any agent that needs no node"
                )
            at = np.column_stack([nodes, np.zeros(len(nodes))])
        elif at is None and not columns:
            return None
        pairs = np.ascontiguousarray(np.column_stack(columns) if at is None else at, dtype=np.float64)
        if pairs.shape != (self.count, 2):
            raise InputError(f"there must be a place for each of the {self.count} agents of {self.cls.__name__}")
        for row in np.flatnonzero(~np.isfinite(pairs).all(axis=1))[:1]:
            raise InputError(f"the place in row {row} of {self.cls.__name__} is {pairs[row].tolist()}")
        if isinstance(world, Grid | Network) and ((pairs % 1).any() or (pairs < 0).any()):
            raise InputError("a cell or a node is given by whole numbers from 0 up")
        return pairs
