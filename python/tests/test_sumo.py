"""The example with SUMO in the loop, run as its page says."""

import json
import subprocess
import time
from pathlib import Path

import psutil

FLEET = Path(__file__).parents[1] / "examples/sumo/fleet.py"


def test_two_runs_have_one_result_in_which_taxis_are_held_up_and_lent():
    first, second = (json.loads(subprocess.check_output(["rolecall", "run", FLEET, "--json"])) for _ in range(2))
    assert (first["digest"], first["metrics"]) == (second["digest"], second["metrics"])
    assert first["metrics"]["wait_count"] > 20 and first["metrics"]["holdups"] > 0 and first["metrics"]["loans"] > 0


def test_a_run_whose_sumo_is_killed_says_so_and_keeps_its_samples():
    words = ["rolecall", "run", FLEET, "--until", "30d", "--out", "out"]
    with psutil.Popen(words, stderr=subprocess.PIPE, text=True) as run:
        try:
            samples, deadline = Path("out/metrics.csv"), time.monotonic() + 120
            while not samples.exists() or len(samples.read_text().splitlines()) < 5:
                assert time.monotonic() < deadline and run.poll() is None
                time.sleep(0.1)
            (sumo,) = (it for it in run.children() if "traffic.py" in " ".join(it.cmdline()))
            sumo.kill()
            assert "SUMO has ended with status -9" in run.communicate(timeout=60)[1]
        finally:
            if run.poll() is None:
                run.kill()
    record = json.loads(Path("out/run.json").read_text())
    assert (run.returncode, record["status"]) == (1, "failed")
    assert len(samples.read_text().splitlines()) >= record["time"] // 60 + 1 >= 4
