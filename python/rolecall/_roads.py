"""Roads as a model's world."""

import json
from dataclasses import dataclass
from functools import cached_property
from os import PathLike, fspath
from typing import Any

from ._errors import InputError

_TAGS = ("name", "highway", "maxspeed", "speed_kph", "bridge")


@dataclass(frozen=True, eq=False)
class Roads:
    """Streets, on which a place is a pair (x, y) of metres east and north, or a dict with `lon` and `lat`.

    Either stands for the nearest spot on a road. `map` is one of:

    - the path of a PBF file of OpenStreetMap, or of a GeoJSON file;
    - a graph of osmnx, or any of networkx whose nodes have an `x` and a `y`. Those are metres, unless the graph has a
      `crs` of longitudes and latitudes. Its edges may have a `geometry`, a `length` and a `speed_kph`;
    - None, for a made-up town with `side` by `side` junctions that are `block` metres apart.

    With `connected`, only the largest part is kept in which there is a route from anywhere to anywhere.
    """

    map: Any = None
    connected: bool = False
    side: int = 20
    block: float = 200

    def _keys(self, agents: int) -> dict[str, Any]:
        return {"space": "roads", "side": self.side, "block": self.block}

    @cached_property
    def _source(self) -> tuple[str, str, bool] | None:
        if self.map is None:
            return None
        if isinstance(self.map, str | PathLike):
            return fspath(self.map), "", self.connected
        if not hasattr(self.map, "is_directed"):
            raise InputError(f"a map is a file's path or a graph, and not a {type(self.map).__name__}")
        return "the graph", _as_geojson(self.map), self.connected


def _line(graph: Any, start: Any, end: Any, edge: dict[str, Any]) -> list[list[float]]:
    try:
        ends = [[float(graph.nodes[node]["x"]), float(graph.nodes[node]["y"])] for node in (start, end)]
    except KeyError as error:
        raise InputError(f"the nodes {start!r} and {end!r} of the graph need an {error}") from None
    if not hasattr(edge.get("geometry"), "coords"):
        return ends
    points = [list(it[:2]) for it in edge["geometry"].coords]
    gaps = [sum(abs(a - b) for a, b in zip(it, ends[0])) for it in (points[0], points[-1])]
    return [ends[0], *(points[1:-1] if gaps[0] <= gaps[1] else points[-2:0:-1]), ends[1]]


def _as_geojson(graph: Any) -> str:
    features = []
    for start, end, edge in graph.edges(data=True):
        properties: dict[str, Any] = {key: str(edge[key]) for key in _TAGS if key in edge} | {
            "oneway": graph.is_directed()
        }
        if "length" in edge:
            properties["length_m"] = float(edge["length"])
        geometry = {"type": "LineString", "coordinates": _line(graph, start, end, edge)}
        features.append({"type": "Feature", "properties": properties, "geometry": geometry})
    crs = graph.graph.get("crs")
    is_geographic = getattr(crs, "is_geographic", any(it in str(crs).lower() for it in ("4326", "longlat", "crs84")))
    units = "degrees" if is_geographic else "metres"
    return json.dumps({"type": "FeatureCollection", "units": units, "all_roads": True, "features": features})
