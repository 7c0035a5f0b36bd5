"""The spaces of a model."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from ._data import Array, columns_of
from ._errors import InputError
from ._roads import Roads


@dataclass(frozen=True)
class Grid:
    """Cells, each a pair (x, y) from (0, 0). A cell holds one agent, unless they are `shared`."""

    width: int
    height: int | None = None
    wrap: bool = False
    shared: bool = False
    neighbourhood: Literal["moore", "von-neumann", "hexagonal"] = "moore"

    def _keys(self, agents: int) -> dict[str, Any]:
        hexagonal = {"space": "hexagonal", "neighbourhood": None} if self.neighbourhood == "hexagonal" else {}
        return {"space": "grid", **vars(self), **hexagonal}


@dataclass(frozen=True)
class Continuous:
    """A plane, in which a place is a pair (x, y). `reach` is the usual radius of a query, which makes those quick."""

    width: float
    height: float | None = None
    wrap: bool = False
    reach: float | None = None

    def _keys(self, agents: int) -> dict[str, Any]:
        return {"space": "continuous", **vars(self)}


@dataclass(frozen=True, eq=False)
class Network:
    """Nodes and edges. A place is a node's number, and a node holds one agent unless they are `shared`.

    `edges` is one of:

    - a graph of networkx, whose edges may have a `weight`. Its nodes are numbered from 0 in their order, unless those
      numbers are their labels already. `Model.add` takes labels, and all else numbers;
    - an array of pairs of numbers, or a DataFrame of numbers in `source`, `target` and perhaps `weight`;
    - "random", "ring", "scale-free" or "small-world", with a mean `degree`, and for the last a share to `rewire`;
    - "complete", "star", or None for no edges.

    It has a node for each agent, unless the graph or `nodes` says otherwise. An edge that is given twice counts once.
    """

    edges: Any = None
    nodes: int | None = None
    degree: float | None = None
    rewire: float | None = None
    directed: bool = False
    shared: bool = False

    @property
    def _is_given(self) -> bool:
        return not isinstance(self.edges, str | None)

    @property
    def _is_graph(self) -> bool:
        return hasattr(self.edges, "is_directed")

    @property
    def _is_directed(self) -> bool:
        return bool(self.edges.is_directed()) if self._is_graph else self.directed

    @cached_property
    def _numbers(self) -> dict[Hashable, int]:
        is_numbered = set(self.edges) == set(range(len(self.edges)))
        return {label: number for number, label in enumerate(sorted(self.edges) if is_numbered else self.edges)}

    def _size(self, agents: int) -> int:
        return len(self.edges) if self._is_graph else self.nodes or max(agents, 1)

    def _keys(self, agents: int) -> dict[str, Any]:
        own = {"edges": None if self._is_given else self.edges, "degree": self.degree, "rewire": self.rewire}
        return {
            "space": "network",
            "nodes": self._size(agents),
            "directed": self._is_directed,
            "shared": self.shared,
            **own,
        }

    def _nodes_of(self, labels: Sequence[Any]) -> Array:
        try:
            return np.array([self._numbers[label] for label in labels] if self._is_graph else labels)
        except KeyError as error:
            raise InputError(f"the graph has no node {error}") from None

    def _columns(self) -> list[Any]:
        if self._is_graph:
            triples = [
                (self._numbers[a], self._numbers[b], weight)
                for a, b, weight in self.edges.edges(data="weight", default=1)
            ]
            return list(np.array(triples, dtype=np.float64).reshape(-1, 3).T)
        if not hasattr(self.edges, "columns") and not isinstance(self.edges, dict):
            return list(np.asarray(self.edges).T) if len(self.edges) else [[], []]
        columns = columns_of(self.edges)
        return [columns[name] for name in ("source", "target", "weight") if name in columns]

    def _edge_arrays(self, agents: int) -> list[Array]:
        columns, nodes = [np.asarray(it) for it in self._columns()], self._size(agents)
        if len(columns) not in (2, 3):
            raise InputError("each edge needs a source, a target and perhaps a weight")
        if any(
            it.dtype.kind not in "iuf" or (it.dtype.kind == "f" and (it % 1).any()) or ((it < 0) | (it >= nodes)).any()
            for it in columns[:2]
        ):
            raise InputError(f"the ends of edges must be numbers of nodes, from 0 to {nodes - 1}")
        source, target = (it.astype(np.int64) for it in columns[:2])
        if not self._is_directed:
            source, target = np.minimum(source, target), np.maximum(source, target)
        pairs = (source * nodes + target)[source != target]
        if len(columns) == 2:
            pairs.sort()
            weights = np.ones(len(pairs))
        else:
            order = np.argsort(pairs)
            pairs, weights = pairs[order], columns[2].astype(np.float64)[source != target][order]
        is_new = np.diff(pairs, prepend=-1) != 0
        if not (np.isfinite(weights) & (weights >= 0)).all() or (np.diff(weights, prepend=0) != 0)[~is_new].any():
            raise InputError("each edge must have one weight, which is a number from 0 up")
        return [*np.divmod(pairs[is_new], nodes), weights[is_new]]


World = Grid | Continuous | Network | Roads
