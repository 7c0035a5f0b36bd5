"""A taxi fleet that SUMO drives through other traffic, in lock-step.

Each district sends its own taxis to its calls. A taxi that SUMO holds up is a loss of capacity, and a district that is
left short tells the city, which has another district lend it one.
"""

import math
from typing import Any

from traffic import BLOCK, SIDE, Sumo

import rolecall as rc

WIDTH = BLOCK * (SIDE - 1)
DEPOTS = {"west": (0.25 * WIDTH, 0.5 * WIDTH), "east": (0.75 * WIDTH, 0.5 * WIDTH)}
TICK_S = 5


class Link(rc.Agent):
    """It gathers the taxis' trips for a tick, lets SUMO catch up, and tells each taxi how it has fared."""

    async def live(self, cx: rc.ProcessContext) -> None:
        with Sumo(cx.rng.integers(2**31), cx.params.cars_per_hour) as sumo:
            while True:
                trips, until = [], cx.now + TICK_S
                while cx.now < until and (trip := await cx.recv(until - cx.now)):
                    trips.append(trip)
                for report in sumo.advance(until, trips):
                    cx.send(report["agent"], report)


class Taxi(rc.Agent):
    district: str
    status: str = "free"
    stops: list[Any]
    called: float | None = None

    def start(self, cx: rc.Context) -> None:
        self.stops = []
        self.tell("free", cx.position, cx)

    def tell(self, status: str, place: Any, cx: rc.Context) -> None:
        self.status = status
        cx.send(f"{self.district}/office", {"taxi": cx.id, "status": status, "place": place})

    def receive(self, mail: Any, cx: rc.Context) -> None:
        place = cx.position
        if "stops" in mail:
            self.stops, self.called, self.district = mail["stops"], mail.get("called"), mail["district"]
        else:
            x, y = (min(max(it, 0), WIDTH) for it in mail["place"])
            cx.move(place := (x, y))
            if not mail["has_arrived"]:
                status = "held up" if mail["is_held_up"] else "busy"
                return self.tell(status, place, cx) if status != self.status else None
            if self.called is not None:
                cx.observe("wait", cx.now - self.called)
                self.called = None
        self.tell("busy" if self.stops else "free", place, cx)
        if self.stops:
            cx.send("sumo/link", [cx.id, place, self.stops.pop(0)])


class Office(rc.Agent):
    district: str
    taxis: dict[int, Any]
    calls: list[Any]
    holdups: int = 0
    loans: int = 0

    def start(self, cx: rc.Context) -> None:
        self.taxis, self.calls = {}, []
        cx.join(f"{self.district}/office")
        self.await_call(cx)

    def await_call(self, cx: rc.Context) -> None:
        rng = cx.stream("calls")
        ends = [[DEPOTS[self.district][0] + WIDTH * (rng.random() - 0.5) / 2, WIDTH * rng.random()] for _ in range(2)]
        cx.after(rng.exponential(mean=3600 / cx.params.calls_per_hour), {"call": ends})

    def free(self) -> list[int]:
        return [taxi for taxi, it in self.taxis.items() if it["status"] == "free"]

    def spare(self, cx: rc.Context) -> int:
        return int(sum(it["status"] != "held up" for it in self.taxis.values()) - cx.params.needs)

    def receive(self, mail: Any, cx: rc.Context) -> None:
        if "taxi" in mail:
            self.taxis[mail["taxi"]] = mail
            self.holdups += mail["status"] == "held up"
        elif "call" in mail:
            self.calls.append({"stops": mail["call"], "called": cx.now, "district": self.district})
            self.await_call(cx)
        elif self.free() and self.spare(cx) > 0:
            del self.taxis[taxi := self.free()[0]]
            cx.send(taxi, {"stops": [DEPOTS[mail["lend_to"]]], "district": mail["lend_to"]})
            self.loans += 1
        while self.calls and self.free():
            call = self.calls.pop(0)
            taxi = min(self.free(), key=lambda it: math.dist(self.taxis[it]["place"], call["stops"][0]))
            self.taxis[taxi]["status"] = "busy"
            cx.send(taxi, call)
        cx.send("city/head", [self.district, self.spare(cx)])


class Head(rc.Agent):
    """Twice a minute, it moves one taxi from the district that can best spare it to one that is short."""

    spare: dict[str, int]

    def start(self, cx: rc.Context) -> None:
        self.spare = dict.fromkeys(DEPOTS, 0)

    def receive(self, mail: Any, cx: rc.Context) -> None:
        self.spare[mail[0]] = mail[1]

    def step(self, cx: rc.Context) -> None:
        poorest, *_, richest = sorted(self.spare, key=self.spare.__getitem__)
        if self.spare[poorest] < 0 < self.spare[richest]:
            cx.send(f"{richest}/office", {"lend_to": poorest})
        cx.wake_in(30)


@rc.model
def fleet(
    m: rc.Model, taxis: int = 9, needs: int = 4, calls_per_hour: float = 25.0, cars_per_hour: float = 1500.0
) -> None:
    m.unit, m.until, m.every = "second", "1h", "1m"
    m.world = rc.Continuous(WIDTH, WIDTH)
    homes = [list(DEPOTS)[it % 2] for it in range(taxis)]
    m.add(Link, role="sumo/link", place=False)
    m.add(Head, role="city/head", place=False, activator="events")
    m.add(Office, 2, role="city/office", place=False, district=list(DEPOTS))
    m.add(Taxi, taxis, role="city/taxi", at=[DEPOTS[it] for it in homes], district=homes, mark="status")
    m.observed("wait")
    m.metric("holdups", sum="holdups", role="city/office", help="How often SUMO has held a taxi up")
    m.metric("loans", sum="loans", role="city/office", help="Taxis that were sent to another district")
