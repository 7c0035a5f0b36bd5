import json
import os
import subprocess
import sys
from pathlib import Path

import loky
import pandas as pd
import polars as pl
import pytest
from distributed import Client, LocalCluster

import rolecall as rc

MODEL = """
import rolecall as rc

class Adder(rc.Agent):
    total: float = 0

    def step(self, cx):
        self.total += cx.params.pace + cx.rng.random()

@rc.model
def adding(m, pace=1.0, name="a"):
    m.add(Adder, 3)
    m.metric("total", sum="total")
"""


def defined(text=MODEL):
    """As a notebook's cell would."""
    exec(text, names := {"__name__": "__main__"})  # noqa: S102
    return names["adding"]


def program(*words):
    command = [Path(sys.executable).with_name("rolecall"), *words, "--json"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def test_a_bundled_model_has_the_digest_that_the_command_line_gives():
    run = rc.run("wolf-sheep", seed=3, until=30, params={"wolves": 20}, activator="buffered")
    given = program("run", "wolf-sheep", "--seed=3", "--until=30", "--set=wolves=20", "--activator=buffered")
    assert (run.digest, run.metrics) == (given["digest"], given["metrics"])
    assert len(pd.DataFrame(run.series)) == len(pl.DataFrame(run.series)) == 31


def test_each_row_of_a_sweep_is_the_run_by_itself():
    model, design = defined(), [{"pace": 2.5, "name": "=b, c", "seed": 7}, {"pace": -1, "name": "d", "seed": 2**63 + 1}]
    rows = rc.sweep(model, design=design, until=5).to_polars().to_dicts()
    for row, setting in zip(rows, design, strict=True):
        run = rc.run(model, until=5, seed=setting["seed"], params={"pace": setting["pace"], "name": setting["name"]})
        assert row.items() >= {**setting, "digest": run.digest, "total": run.metrics["total"], "status": "ok"}.items()


def test_a_sweep_goes_on_only_under_the_same_code():
    def sweep(text):
        return rc.sweep(defined(text), {"pace": range(2)}, seeds=2, until=2, out="sweep")

    assert (sweep(MODEL).earlier, sweep(MODEL).earlier) == (0, 4)
    with pytest.raises(rc.InputError, match="holds another experiment"):
        sweep(MODEL.replace("+ cx.rng", "- cx.rng"))


def test_a_sweep_on_dask_gives_what_one_here_does():
    settings = {"vary": {"pace": [1, 2]}, "seeds": 3, "until": 4}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        there = [
            rc.sweep(it, executor=client.get_executor(), **more)
            for it, more in [(defined(), settings), ("schelling", {"until": 3})]
        ]
    assert there[0].to_pandas().equals(rc.sweep(defined(), **settings).to_pandas())
    assert there[1].table()["digest"][4] == rc.run("schelling", until=3, seed=4).digest


def test_a_worker_that_dies_loses_its_runs_and_the_next_sweep_works():
    class Fatal(rc.Agent):
        def step(self, cx):
            os._exit(1)

    with pytest.warns(RuntimeWarning, match="its worker has failed"):
        assert rc.sweep(rc.model(lambda m: m.add(Fatal)), seeds=2).lost == 2
    assert rc.sweep(defined(), seeds=2, until=1).failed == 0


def test_the_studies_answer_for_a_python_model():
    model = defined()
    assert rc.threshold(model, {"pace": range(9)}, "total >= 150", seeds=5, until=10).threshold == 5
    indices = rc.sensitivity(model, {"pace": (0, 10)}, samples=32, until=2).indices["total"]
    assert indices["pace"]["total"] > 0.8
    assert indices["schedule"]["total"] < 1e-20
    compared = rc.compare(model, ["shuffled", "sampled"], seeds=8, until=5)
    assert str(compared) == compared.verdicts["total"]["text"]
    assert "<img" in compared._repr_html_()
    assert rc.describe(model).params[0]["live"]
    assert "cannot" not in rc.check_system("port").text
    with pytest.raises(TypeError, match="no setting `pace`"):
        rc.run(model, pace=2)


def test_the_program_runs_a_file_in_every_command():
    Path("adding.py").write_text(MODEL)
    whole = program("run", "adding.py", "--until=6", "--out=run")
    assert whole["digest"] == rc.run("adding.py", until=6).digest
    program("run", "adding.py", "--until=3", "--save=half")
    assert program("resume", "half", "--until=6")["digest"] == whole["digest"]
    assert program("replay", "run")["matches"]
    program("sweep", "adding.py", "--until=6", "--seeds=2", "--out=sweep")
    assert pd.read_csv("sweep/runs.csv").digest[0] == whole["digest"]


COUNTING = """
import rolecall as rc
import tally

seen = []

class Counter(rc.Agent):
    turns = 0

    def step(self, cx):
        Counter.turns += 1
        seen.append(1)
        tally.marks.append(1)

@rc.model
def adding(m):
    m.add(Counter, 2)
    m.metric("n", lambda view: Counter.turns + len(seen) + len(tally.marks))
"""


@pytest.mark.parametrize("way", ["cell", "module", "file"])
def test_no_run_of_a_study_sees_the_globals_of_another(way, tmp_path, monkeypatch):
    (tmp_path / "tally.py").write_text("marks = []")
    (tmp_path / "counting.py").write_text(COUNTING)
    monkeypatch.syspath_prepend(tmp_path)
    loky.get_reusable_executor(1).shutdown()
    target = {"cell": defined(COUNTING), "module": __import__("counting").adding, "file": tmp_path / "counting.py"}[way]
    assert rc.sweep(target, seeds=4, until=3, workers=1).table()["n"].tolist() == [18] * 4
    with pytest.warns(RuntimeWarning, match="changes a global"):
        rc.compare(target, seeds=3, until=1, workers=1)


def test_the_cheapest_design_of_a_system_is_found():
    designs = rc.design("port", {"vehicles_per_quay": range(7, 12)}, survive=1, until="10m")
    fleet = designs["best"]["values"]["vehicles_per_quay"]
    assert [rc.resilience("port", 1, {"vehicles_per_quay": it})["smallest"] == [] for it in (fleet - 1, fleet)] == [False, True]


class Asker(rc.Agent):
    def step(self, cx):
        cx.ask(cx.params.to, 1, timeout=1)

    def answer(self, answer, cx):
        pass


class Returner(rc.Agent):
    def receive(self, mail, cx):
        return True


@rc.model
def office(m, askers=2, to="office/returner", nodes=9):
    m.world = rc.Network([(0, 1)], nodes=nodes)
    m.add(Asker, askers)
    m.add(Returner)
    m.metric("askers", count="office/asker")


def test_slips_with_mail_and_places_are_named_by_runs_and_studies():
    misspelt = {"params": {"to": "office/retuner"}, "until": 2, "seeds": 4}
    with pytest.warns(RuntimeWarning, match="dead letters.*retuner"):
        rc.compare(office, ["shuffled", "buffered"], **misspelt)
    with pytest.warns(RuntimeWarning, match="dead letters.*retuner"):
        rc.threshold(office, {"askers": [1, 2]}, "askers >= 1", **misspelt)
    with pytest.raises(Exception, match="call `cx.reply`"):
        rc.run(office)
    with pytest.raises(rc.InputError, match="place=False"):
        rc.run(office, params={"nodes": 2})
