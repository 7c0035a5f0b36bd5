"""What pyrosm reads in its map of Helsinki, or networkx's routes on a graph that comes as JSON."""

import json
import sys

import networkx
import pyrosm


def routes(edges, pairs):
    graph = networkx.MultiDiGraph((a, b, {"length": length, "time": time}) for a, b, length, time in edges)
    for a, b in pairs:
        has_path = networkx.has_path(graph, a, b)
        yield [networkx.shortest_path_length(graph, a, b, it) if has_path else None for it in ("length", "time")]


def helsinki():
    file = pyrosm.get_data("helsinki_pbf")
    _, roads = pyrosm.OSM(file).get_network("driving+service", nodes=True, extra_attributes=["vehicle"])
    return {
        "file": file,
        "metres": roads["length"].sum(),
        "one_way_metres": roads["length"][roads.oneway == "yes"].sum(),
    }


question = json.load(sys.stdin)
json.dump(list(routes(**question)) if question else helsinki(), sys.stdout)
