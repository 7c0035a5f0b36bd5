"""Times networkx on the routes in a file, and prints the seconds with the sum of their times."""

import json
import sys
import time
from pathlib import Path

import networkx  # type: ignore[import-untyped]

given = json.loads(Path(sys.argv[1]).read_text())
graph = networkx.DiGraph()
graph.add_weighted_edges_from(given["edges"])
began = time.perf_counter()
total = sum(networkx.bidirectional_dijkstra(graph, start, end)[0] for start, end in given["pairs"])
print(json.dumps([time.perf_counter() - began, total]))
