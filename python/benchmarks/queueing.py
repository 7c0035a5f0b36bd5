"""M/M/3 at a load of 0.8, with its statistics. The outcome is the mean wait."""

import json
import subprocess
import sys
from pathlib import Path

import rolecall as rc

UNTIL = 50_000


class Customer(rc.Agent):
    async def live(self, cx: rc.ProcessContext) -> None:
        async with cx.request("servers"):
            await cx.sleep(cx.rng.exponential(rate=1))


@rc.model
def bank(m: rc.Model) -> None:
    m.servers("servers", 3)
    m.add(Customer, arrivals=2.4)


def ours(seed: int) -> tuple[float, None]:
    return rc.run(bank, seed=seed, until=UNTIL, every=UNTIL).metrics["servers_wait"], None


def theirs(seed: int) -> tuple[float, float]:
    script = Path(__file__).parents[2] / "benches/mm3.py"
    figures = json.loads(subprocess.check_output([sys.executable, script, str(UNTIL), str(seed)]))
    return figures["wait"], figures["seconds"]
