"""M/M/3 in SimPy, with the statistics that Rolecall keeps. Prints its seconds and its figures."""

import json
import random
import statistics
import sys
import time
from collections.abc import Generator

import simpy

Process = Generator[simpy.Event, None, None]
until = float(sys.argv[1])
random.seed(int(sys.argv[2]))
began = time.perf_counter()
env = simpy.Environment()
servers = simpy.Resource(env, 3)
waits: list[float] = []
services: list[float] = []


def customer() -> Process:
    arrived = env.now
    with servers.request() as request:
        yield request
        waits.append(env.now - arrived)
        services.append(random.expovariate(1))
        yield env.timeout(services[-1])


def source() -> Process:
    while True:
        yield env.timeout(random.expovariate(2.4))
        env.process(customer())


env.process(source())
env.run(until)
figures = {
    "wait": statistics.fmean(waits),
    "wait_p90": sorted(waits)[len(waits) * 9 // 10],
    "queue": sum(waits) / until,
    "utilisation": sum(services) / (3 * until),
}
print(json.dumps({"seconds": time.perf_counter() - began, **figures}))
