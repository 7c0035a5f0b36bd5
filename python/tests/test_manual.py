"""The manual's Python, and the notebooks."""

import re
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest

ROOT = Path(__file__).parents[2]


def blocks(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def printed(code):
    Path("page.py").write_text(code)
    return subprocess.run([sys.executable, "page.py"], check=True, stdout=subprocess.PIPE, text=True).stdout


def test_the_readmes_model_is_short_and_segregates():
    (code,) = blocks("README.md")
    assert len(code.splitlines()) <= 25
    assert re.match(r"\{'alike': [56]\.\d+\}\nIn town, ", printed(code))


def test_the_page_on_python_runs_and_its_environment_is_pettingzoos():
    check = """
import copy
from pettingzoo.test import parallel_api_test, parallel_seed_test
parallel_api_test(env, num_cycles=60)
again = lambda: Environment(meadow, "meadow/forager", until=50, action_space=Discrete(4), observation_space=Box(0, 1, (4,), np.float64), observe=env._observe, reward=env._reward)
parallel_seed_test(again, num_cycles=20)
assert sum(rewards.values()) > 0
"""
    assert "Passed Parallel API test" in printed("\n".join(blocks("docs/python.md")) + check)


def test_the_first_models_rumour_depends_on_the_schedule():
    assert "heard depends on the schedule" in printed("\n".join(blocks("docs/first-model.md")))


def test_each_example_of_a_space_does_what_it_asserts():
    assert printed("\n".join(blocks("docs/spaces.md")) ) == ""


def test_the_couriers_travel():
    assert 1500 < float(printed(*blocks("docs/roads.md"))) < 3500


def test_the_ported_models_agree_with_their_originals():
    mesa, ours, simpy, canal = map(float, printed("\n".join(blocks("docs/coming-from.md"))).split())
    assert ours == pytest.approx(mesa, abs=50)
    assert canal == pytest.approx(simpy, rel=0.2)


@pytest.mark.parametrize("name", ["first-model", "clinic", "epidemic"])
def test_a_notebook_runs_and_shows_a_figure(name):
    notebook = nbformat.read(ROOT / f"python/notebooks/{name}.ipynb", 4)
    nbclient.NotebookClient(notebook, timeout=600).execute()
    assert "data:image/svg+xml" in nbformat.writes(notebook)


def test_the_model_that_new_writes_runs_as_a_script_and_by_the_program():
    subprocess.run(["rolecall", "new", "--python", "."], check=True)
    assert "alike" in subprocess.check_output(["rolecall", "run", "town.py"], text=True)
    assert "\nIn town, " in printed(Path("town.py").read_text())
