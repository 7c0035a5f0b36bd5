"""Experiments, and the other commands."""

import base64
import csv
import html
import warnings
import weakref
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from os import PathLike
from pathlib import Path
from typing import Any, TypedDict, Unpack

from . import _native
from ._data import Frame, as_flag, columns_of
from ._errors import RunError
from ._finder import Finder, Target
from ._model import ModelFunction, Time
from ._workers import Workers

Folder = str | PathLike[str]
_SHOWN_FIGURES = 6
_SHARED_STATE = (
    "the model changes a global variable or a class attribute as it runs. "
    "If agents read it, they see each other's turns even under `buffered`"
)


class Settings(TypedDict, total=False):
    """What every run and experiment takes. Each is the command line's flag of that name."""

    params: Mapping[str, Any] | None
    seed: int | None
    until: Time | None
    every: Time | None
    warm_up: Time | None
    activator: str | Mapping[str, str] | None
    stop_when: str | None
    metric: str | Sequence[str] | None
    out: Folder | None
    force: bool


class StudySettings(Settings, total=False):
    """Runs go to `workers` processes or threads, by default one for each core, or else to any `executor`."""

    workers: int | None
    executor: Executor | None
    progress: bool


def flags(settings: Mapping[str, Any], known: Any) -> list[tuple[str, str]]:
    if stray := settings.keys() - known.__annotations__:
        raise TypeError(f"there is no setting `{stray.pop()}`; a model's parameters go in `params={{…}}`")
    activator, metric = settings.get("activator") or [], settings.get("metric") or []
    policies = (
        [activator] if isinstance(activator, str) else [f"{role}={policy}" for role, policy in dict(activator).items()]
    )
    times = [
        (key, as_flag(settings[key]))
        for key in ("seed", "until", "every", "warm_up", "stop_when")
        if settings.get(key) is not None
    ]
    return [
        *times,
        *(("activator", it) for it in policies),
        *(("metric", it) for it in ([metric] if isinstance(metric, str) else metric)),
    ]


def figures(folder: Path) -> str:
    """As HTML."""
    report = _call(Finder(None), ["report", "--force", "--", str(folder)])
    images = (base64.b64encode(Path(it).read_bytes()).decode() for it in report["figures"][:_SHOWN_FIGURES])
    return "".join(f'<img width="480" src="data:image/svg+xml;base64,{it}">' for it in images)


class Scratch:
    """A temporary folder that goes with this object."""

    def __init__(self) -> None:
        folder = _native.Scratch()
        self.path = folder.path
        weakref.finalize(self, folder.remove)


class Result(dict[str, Any]):
    """What a command prints with `--json`. Each key is an attribute too, and `text` is what it prints without."""

    text: str
    folder: Path | None = None
    """Where its files are. Without `out=`, they go with this object."""
    _scratch: Scratch | None = None
    _sentences: str | None = None

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"the result has no `{name}`; it has {', '.join(self)}")
        return self[name]

    def __repr__(self) -> str:
        return self._sentences or self.text

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        return f'<pre style="white-space: pre-wrap">{html.escape(repr(self))}</pre>{figures(self.folder) if self.folder else ""}'

    def table(self, name: str = "runs") -> Frame:
        """One of its tables: "runs", and if they were asked for "series" and "agents". A comparison has "trajectories"."""
        if name == "runs" and "attempts" in self:
            return Frame._of_rows(["value", "met", "share", "low", "high"], self["attempts"])
        if name == "runs" and "tried" in self:
            rows = [{**it["values"], **it} for it in self["tried"]]
            return Frame._of_rows([*self["tried"][0]["values"], "cost", "standing", "availability", "seeds"], rows)
        if self.folder is None or not (path := self.folder / f"{name}.csv").exists():
            raise KeyError(f"the result has no table `{name}`")
        return Frame._read(path)

    def to_pandas(self, name: str = "runs") -> Any:
        """That table as a `pandas.DataFrame`."""
        return self.table(name).to_pandas()

    def to_polars(self, name: str = "runs") -> Any:
        """That table as a `polars.DataFrame`."""
        return self.table(name).to_polars()


def _call(finder: Finder, words: list[str], settings: Mapping[str, Any] = {}) -> Result:
    from tqdm import tqdm

    workers = Workers(finder, settings.get("executor"), settings.get("workers"))
    shape = "{percentage:3.0f}%|{bar}| {elapsed} gone, {remaining} to go"
    with tqdm(total=1, delay=2, leave=False, bar_format=shape, disable=not settings.get("progress", True)) as bar:
        text, answer, said = _native.call(
            finder, workers, ["rolecall", *words], lambda share: bar.update(share - bar.n)
        )
    if workers.has_changed_globals and words[0] == "compare":
        said.append(("warning", _SHARED_STATE))
    for kind, message in said:
        warnings.warn(message, RuntimeWarning if kind != "note" else UserWarning, stacklevel=4)
    result = Result(answer)
    result.text = text
    return result


def _study(
    verb: str, target: Target, own: list[tuple[str, Any]], settings: StudySettings, design: Any = None
) -> Result:
    finder, scratch = Finder(target), Scratch()
    folder = Path(settings.get("out") or scratch.path / "result")
    if design is not None and not isinstance(design, str | PathLike):
        columns, design = columns_of(design), scratch.path / "design.csv"
        with design.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(
                [columns, *zip(*([as_flag(it) for it in column] for column in columns.values()), strict=True)]
            )
    pairs = [
        *flags(settings, StudySettings),
        *own,
        ("out", folder),
        ("design", design),
        ("threads", settings.get("workers")),
    ]
    pairs += [
        ("force", settings.get("force")),
        *(("set", f"{name}={as_flag(it)}") for name, it in (settings.get("params") or {}).items()),
    ]
    words = [
        f"--{key.replace('_', '-')}" + ("" if it is True else f"={as_flag(it)}")
        for key, it in pairs
        if it is not None and it is not False
    ]
    result = _call(finder, [*verb.split(), *words, "--", finder.name], settings)
    result.folder, result._scratch = folder, scratch
    if not settings.get("out"):
        result.text = "".join(line for line in result.text.splitlines(True) if str(scratch.path) not in line)
    return result


def _axes(vary: Mapping[str, Any] | None, has_spans: bool) -> list[tuple[str, Any]]:
    def listed(values: Any) -> str:
        is_span = has_spans and isinstance(values, tuple) and len(values) == 2 and not isinstance(values[0], str)
        return values if isinstance(values, str) else (".." if is_span else ",").join(map(as_flag, values))

    return [("vary", f"{key}={listed(values)}") for key, values in (vary or {}).items()]


def _names(names: str | Sequence[str] | None) -> str | None:
    return names if isinstance(names, str | None) else ",".join(names)


def compare(
    target: Target,
    activators: Sequence[str] | None = None,
    seeds: int = 20,
    within: float | str | None = None,
    **settings: Unpack[StudySettings],
) -> Result:
    """Runs the same seeds under several schedules, and says whether each metric depends on that.

    Without `activators` it tries a standard set. `within`, such as 2.5 or "5%", also tests whether they are the same.
    """
    result = _study(
        "compare", target, [("activators", _names(activators)), ("seeds", seeds), ("within", within)], settings
    )
    verdicts = [it["text"] for it in result["verdicts"].values()]
    result._sentences = "\n".join(verdicts if len(verdicts) == 1 else [*verdicts, result["summary"]])
    return result


def sweep(
    target: Target,
    vary: Mapping[str, Any] | None = None,
    design: Any = None,
    seeds: int | None = None,
    lhs: int | None = None,
    series: bool = False,
    agents: bool = False,
    **settings: Unpack[StudySettings],
) -> Result:
    """Runs many settings on the same seeds, ten by default. With `out=`, the same call finishes an interrupted one.

    `vary` gives the values of each parameter, or of "activator", for a full grid. With `lhs` it takes so many settings
    from a Latin hypercube, and a tuple (low, high) is a range. `design` lists the settings instead, as a DataFrame,
    dicts or a CSV file, and may have a column `seed`. A run that fails is a row with its error, and a warning.
    """
    own = [*_axes(vary, lhs is not None), ("seeds", seeds), ("lhs", lhs), ("series", series), ("agents", agents)]
    return _study("sweep", target, own, settings, design)


def threshold(
    target: Target,
    vary: Mapping[str, Any],
    goal: str,
    seeds: int = 100,
    share: float = 0.95,
    largest: bool = False,
    **settings: Unpack[StudySettings],
) -> Result:
    """Finds the smallest of a parameter's values with which a share of the runs meets a goal, such as "wait <= 10"."""
    own = [*_axes(vary, False), ("goal", goal), ("seeds", seeds), ("share", share), ("largest", largest)]
    return _study("threshold", target, own, settings)


def sensitivity(
    target: Target,
    vary: Mapping[str, Any] | None = None,
    activators: Sequence[str] | None = None,
    samples: int = 512,
    **settings: Unpack[StudySettings],
) -> Result:
    """Says how much of each metric's variance is due to each parameter, to the schedule and to chance.

    In `vary`, a tuple (low, high) is a range, and a list gives the values.
    """
    result = _study(
        "sensitivity", target, [*_axes(vary, True), ("activators", _names(activators)), ("samples", samples)], settings
    )
    if result["failed"]:
        raise RunError(f"{result['failed']} of the {result['runs']} runs failed, so there are no indices")
    result._sentences = "\n".join(result["verdicts"].values())
    return result


def _sets(params: Mapping[str, Any] | None) -> list[str]:
    return [f"--set={name}={as_flag(it)}" for name, it in (params or {}).items()]


def describe(target: Target | None = None) -> Result:
    """A model's parameters, roles, schedule and metrics, or else the bundled models and the policies."""
    finder = Finder(target)
    return _call(finder, ["models", *([] if target is None else ["--", finder.name])])


def replay(folder: Folder, model: ModelFunction | None = None) -> Result:
    """Repeats the run that `out=` has recorded, and says whether it `matches`. A Python model must be given again."""
    return _call(Finder(model), ["replay", "--", str(folder)])


def diff(first: Folder, second: Folder, model: ModelFunction | None = None) -> Result:
    """Finds the first time at which two recorded runs part."""
    return _call(Finder(model), ["diff", "--", str(first), str(second)])


def check_system(target: Folder, params: Mapping[str, Any] | None = None) -> Result:
    """Forms a system of systems, with its costs and its audit."""
    return _call(Finder(target), ["sos", "check", *_sets(params), "--", str(target)])


def resilience(target: Folder, k: int, params: Mapping[str, Any] | None = None) -> Result:
    """Finds the smallest sets of up to `k` losses that defeat a system's goal."""
    return _call(Finder(target), ["sos", "resilience", f"--k={k}", *_sets(params), "--", str(target)])


def design(
    target: Target,
    vary: Mapping[str, Any],
    survive: int | None = None,
    availability: float | None = None,
    seeds: int | None = None,
    kinds: str | Sequence[str] | None = None,
    **settings: Unpack[StudySettings],
) -> Result:
    """Finds the cheapest design of a system that survives any so many losses, or is shown to reach an availability."""
    own = [*_axes(vary, False), ("survive", survive), ("availability", availability), ("seeds", seeds)]
    return _study("sos design", target, [*own, ("kinds", _names(kinds))], settings)
