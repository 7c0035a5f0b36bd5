"""Prints when each of a file's jobs leaves three servers in SimPy."""

import json
import sys
from pathlib import Path

import simpy

discipline, jobs = sys.argv[1], json.loads(Path(sys.argv[2]).read_text())
env = simpy.Environment()
servers = simpy.PreemptiveResource(env, 3)
departures = [None] * len(jobs)


def job(number, arrival, work, priority, patience):
    yield env.timeout(arrival)
    # The lower number goes first here. The fraction keeps a preempted job's place in its class.
    rank = 0 if discipline == "plain" else -priority + number / 1e6
    may_give_up = discipline != "plain"
    while work > 0:
        lower = any(round(user.priority) > -priority for user in servers.users)
        with servers.request(rank, preempt=discipline == "resume" and lower) as request:
            began = None
            try:
                yield (request | env.timeout(patience)) if may_give_up else request
                if not request.triggered:
                    break
                began, may_give_up = env.now, False
                yield env.timeout(work)
                work = 0
            except simpy.Interrupt:
                work -= env.now - began
    departures[number] = env.now


for number, each in enumerate(jobs):
    env.process(job(number, *each))
env.run()
print(json.dumps(departures))
