"""SUMO as a process of its own, with a grid of streets, other cars and an accident.

SUMO's TraCI server listens on every address of the machine. So the child takes the same calls from libsumo, and talks
to its parent over a pipe, in lines of JSON.
"""

import json
import os
import random
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from typing import Any, Self

SIDE, BLOCK = 6, 200
PATIENCE_S = 60
"""A vehicle is held up while it has stood for so many of the last 100 seconds."""
ANSWER_S = 60


class Sumo:
    """The parent's side. SUMO runs for as long as the `with` block does."""

    def __init__(self, seed: int, cars_per_hour: float) -> None:
        self._folder = TemporaryDirectory()
        words = [sys.executable, __file__, self._folder.name, str(seed), str(cars_per_hour)]
        self._child = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._folder, suppress(BrokenPipeError), self._child:
            self._child.kill()

    def advance(self, time: float, trips: list[Any]) -> list[Any]:
        """Begins some trips, runs up to a time, and gives a report of each vehicle that is under way or has arrived."""
        assert self._child.stdin and self._child.stdout
        overdue = threading.Timer(ANSWER_S, self._child.kill)
        deadline = monotonic() + ANSWER_S
        overdue.start()
        try:
            print(json.dumps([time, trips]), file=self._child.stdin, flush=True)
            return list(json.loads(self._child.stdout.readline()))
        except (BrokenPipeError, json.JSONDecodeError):
            how = f"has ended with status {self._child.wait()}" if monotonic() < deadline else "does not answer"
            raise ConnectionError(f"SUMO {how}, on its way to time {time:g}") from None
        finally:
            overdue.cancel()


def serve(folder: Path, seed: int, cars_per_hour: float) -> None:
    # Whatever SUMO prints goes to standard error.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    import libsumo
    import sumo
    from traci.constants import VAR_ACCUMULATED_WAITING_TIME, VAR_ARRIVED_VEHICLES_IDS, VAR_POSITION

    streets, rng = str(folder / "streets.xml"), random.Random(seed)
    grid = f"--grid --grid.number {SIDE} --grid.length {BLOCK} --default-junction-type traffic_light"
    subprocess.run(
        [Path(sumo.SUMO_HOME, "bin/netgenerate"), *grid.split(), "-o", streets], stdout=subprocess.DEVNULL, check=True
    )
    libsumo.start(["sumo", "-n", streets, "--seed", str(seed), "--no-step-log", "--no-warnings"])
    libsumo.simulation.subscribe([VAR_ARRIVED_VEHICLES_IDS])
    edges: list[str] = [it for it in libsumo.edge.getIDList() if not it.startswith(":")]
    middles = {it: [sum(axis) / 2 for axis in zip(*libsumo.lane.getShape(f"{it}_0"))] for it in edges}
    fleet: dict[str, tuple[int, list[float]]] = {}

    def set_out(*ends: str) -> str:
        name = f"trip{libsumo.route.getIDCount()}"
        libsumo.route.add(name, libsumo.simulation.findRoute(*ends).edges)
        libsumo.vehicle.add(name, name, departPos="90", arrivalPos="91")
        return name

    def nearest(place: list[float]) -> str:
        return min(edges, key=lambda it: (middles[it][0] - place[0]) ** 2 + (middles[it][1] - place[1]) ** 2)

    for line in sys.stdin:
        time, trips = json.loads(line)
        for agent, start, end in trips:
            fleet[name := set_out(nearest(start), nearest(end))] = agent, middles[nearest(end)]
            libsumo.vehicle.subscribe(name, [VAR_POSITION, VAR_ACCUMULATED_WAITING_TIME])
        reports = []
        while (now := libsumo.simulation.getTime()) < time:
            if rng.random() < cars_per_hour / 3600:
                set_out(*rng.sample(edges, 2))
            if now == 600:
                libsumo.vehicle.setStop(set_out("B2C2", "C2D2"), "B2C2", pos=150, duration=600)
            libsumo.simulationStep()
            for name in libsumo.simulation.getSubscriptionResults()[VAR_ARRIVED_VEHICLES_IDS]:
                if name in fleet:
                    agent, place = fleet.pop(name)
                    reports.append({"agent": agent, "place": place, "has_arrived": True, "is_held_up": False})
        for name, values in libsumo.vehicle.getAllSubscriptionResults().items():
            if name in fleet and values[VAR_POSITION][0] > -BLOCK:
                is_held_up = values[VAR_ACCUMULATED_WAITING_TIME] >= PATIENCE_S
                reports.append(
                    {
                        "agent": fleet[name][0],
                        "place": values[VAR_POSITION],
                        "has_arrived": False,
                        "is_held_up": is_held_up,
                    }
                )
        print(json.dumps(reports), file=answers, flush=True)


if __name__ == "__main__":
    serve(Path(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]))
