"""Agent-based simulation in which the schedule is a setting.

Write agents as `Agent` or `Table` classes, put them into a `@model` function, and give that to `run`, `start`,
`compare`, `sweep`, `threshold` or `sensitivity`. Those also take a bundled model's name, or a file.
"""

from . import _native
from ._agent import Agent
from ._context import Context, ProcessContext
from ._data import Frame
from ._errors import InputError, RunError
from ._model import Model, ModelFunction, model
from ._native import Neighbour
from ._randomness import ArrayRng, Rng
from ._roads import Roads
from ._run import Run, resume, run, start
from ._study import (
    Result,
    check_system,
    compare,
    describe,
    design,
    diff,
    replay,
    resilience,
    sensitivity,
    sweep,
    threshold,
)
from ._table import Batch, Column, Table
from ._view import View
from ._world import Continuous, Grid, Network

__all__ = [
    "Agent",
    "ArrayRng",
    "Batch",
    "Column",
    "Context",
    "Continuous",
    "Frame",
    "Grid",
    "InputError",
    "Model",
    "ModelFunction",
    "Neighbour",
    "Network",
    "ProcessContext",
    "Result",
    "Rng",
    "Roads",
    "Run",
    "RunError",
    "Table",
    "View",
    "check_system",
    "compare",
    "describe",
    "design",
    "diff",
    "model",
    "replay",
    "resilience",
    "resume",
    "run",
    "sensitivity",
    "start",
    "sweep",
    "threshold",
]

_native.set_program_file(_native.__file__)
