"""Drives the port's first vehicle, with an acceleration that the model itself lacks.

python3 demos/bridge/driver.py 9400 &
rolecall run port --set driver=127.0.0.1:9400
"""

import json
import socket
import sys
from dataclasses import dataclass
from typing import Any

TOP_SPEED = 4.5  # m/s
ACCELERATION = 0.5  # m/s²


@dataclass
class Leg:
    """What the vehicle was told: wait, drive, wait again, and then report."""

    before_s: float
    metres: float
    after_s: float
    then: Any
    speed: float = 0.0

    def advance(self, seconds: float) -> bool:
        """Lets some time pass, and says whether the leg is over."""
        if self.before_s > 0:
            self.before_s -= seconds
        elif self.metres > 0:
            self.speed = min(TOP_SPEED, self.speed + ACCELERATION * seconds)
            self.metres -= self.speed * seconds
        else:
            self.after_s -= seconds
        return self.metres <= 0 and self.after_s <= 0


def serve(link: socket.socket) -> None:
    """Answers the events of one run."""
    leg: Leg | None = None
    time, answered, answer = 0.0, -1, b""
    while True:
        datagram, bridge = link.recvfrom(65536)
        event = json.loads(datagram)
        if event["event"] == "finish":
            return
        # An event that comes again gets the same answer, and changes nothing.
        if event["number"] > answered:
            orders = []
            if leg and event["time"] > time and leg.advance(event["time"] - time):
                orders.append(["send", "vehicles/0", leg.then])
                leg = None
            if event["event"] == "receive":
                leg = Leg(**event["with"])
            time, answered = event["time"], event["number"]
            reply = {"version": 1, "number": answered, "do": orders}
            answer = json.dumps(reply).encode()
        link.sendto(answer, bridge)


if __name__ == "__main__":
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", int(sys.argv[1]) if len(sys.argv) > 1 else 9400))
        print("{}:{}".format(*udp.getsockname()), flush=True)
        serve(udp)
