"""One run, which can be stepped, changed, saved and forked."""

import html
import math
import warnings
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self, TypeVar, Unpack

from . import _native
from ._agent import Agent
from ._classes import program
from ._data import Frame, as_flag
from ._errors import InputError, RunError, exception_for
from ._finder import Finder, Target
from ._model import ModelFunction, Time
from ._study import Folder, Scratch, Settings, figures, flags
from ._view import View

T = TypeVar("T")
_TRACE = ("time", "id", "from", "from_role", "to", "to_role", "conversation", "cause", "outcome", "reason", "body")


class RunSettings(Settings, total=False):
    """`agents` keeps each agent's values at the end, and `trace` writes all mail to a file."""

    agents: bool
    trace: Folder | None


def _close(live: _native.Live, _until_then: Scratch) -> None:
    with suppress(Exception):
        live.stop()


def _cohort(count: int, role: str | None, activator: str | None, state: Mapping[str, Any]) -> dict[str, Any]:
    return {"role": role, "count": count, "state": state or None, "activator": activator}


class Run:
    """A run of a model, from `start`, `resume` or `run`. Changes take effect between two instants, and are recorded.

    Ctrl-C pauses it, and it can go on. In a notebook it shows its live page, and once it is finished its figures.
    """

    def __init__(self, finder: Finder, checkpoint: Folder | None, settings: RunSettings) -> None:
        self._finder, self._scratch = finder, Scratch()
        self._classes: list[type[Agent]] = []
        self.folder = Path(settings.get("out") or self._scratch.path / "run")
        """Where its files are. Without `out=`, they go with this object."""
        self.report: dict[str, Any] | None = None
        """Once it is finished, what `rolecall run --json` prints."""
        how = SimpleNamespace(
            target=checkpoint or finder.name,
            is_checkpoint=checkpoint is not None,
            settings=flags(settings, RunSettings),
            params=[(name, as_flag(it)) for name, it in (settings.get("params") or {}).items()],
            out=self.folder,
            force=settings.get("force", False),
            agents=settings.get("agents", False),
            trace=settings.get("trace"),
        )
        self._live = _native.Live(finder, how)
        weakref.finalize(self, _close, self._live, self._scratch)
        for note in self._live.notes if checkpoint is None else ():
            warnings.warn(note, stacklevel=3)
        self._check()

    def _check(self) -> Self:
        if error := self._live.standing()[2]:
            raise exception_for(error, False)
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        # The error of a run that has failed is on its way out already.
        with suppress(*([RunError] if kind else [])):
            self.stop()

    def __repr__(self) -> str:
        return f"<{'finished ' if self.report else ''}run at time {self.time:g}: {self.metrics}>"

    def _repr_html_(self) -> str:
        if self.report:
            return f'<pre style="white-space: pre-wrap">{html.escape(repr(self))}</pre>{figures(self.folder)}'
        return f'<iframe src="{html.escape(self.serve())}" width="100%" height="720" style="border: 0"></iframe>'

    @property
    def time(self) -> float:
        """Its clock."""
        return float(self.report["time"]) if self.report else self._live.standing()[0]

    @property
    def is_at_end(self) -> bool:
        """Whether it has reached its end, or has met its condition to stop."""
        return self.report is not None or self._live.standing()[1]

    @property
    def metrics(self) -> dict[str, Any]:
        """Each metric's value now, or None."""
        return dict(self.report["metrics"] if self.report else self._live.metrics())

    @property
    def digest(self) -> str:
        """The fingerprint of its state."""
        return str((self.report or self._live.status())["digest"])

    @property
    def series(self) -> Frame:
        """The metrics over time, so far."""
        return Frame._read(self.folder / "metrics.csv")

    @property
    def agents(self) -> Frame:
        """With `agents=True`, each agent's values at the end: a row for each agent, and a column for each value."""
        if not (path := self.folder / "agents.csv").exists():
            raise InputError("the agents' values are kept only with `agents=True`, once the run is at its end")
        rows: dict[int, dict[str, Any]] = {}
        for agent, kind, role, field, value, text in zip(*(it.tolist() for it in Frame._read(path).values())):
            row = rows.setdefault(agent, {"agent": agent, "type": kind, "role": role})
            name = field.removeprefix("state.")
            if field != "state" or text or not math.isnan(value):
                row[field if name in row else name] = text if math.isnan(value) else value
        return Frame._of_rows({name: None for row in rows.values() for name in row if name}, list(rows.values()))

    def step(self, instants: int = 1) -> Self:
        """Runs the next instants at which anything is due."""
        self._live.step(instants)
        return self._check()

    def run_to(self, time: Time) -> Self:
        """Runs what is due up to a time. That moves its end if it is later."""
        self._live.run_to(as_flag(time))
        return self._check()

    def finish(self) -> Self:
        """Runs it to its end, and stops it."""
        if not self.is_at_end:
            self._live.run_to(None)
        return self.stop()

    def stop(self) -> Self:
        """Ends it where it stands: calls each agent's `finish`, takes the last sample, and writes its files."""
        if self.report is None:
            self.report = report = self._live.stop()
            if "error" in report:
                raise exception_for(report["error"], False)
            if dead := report["mail"]["dead"]:
                warnings.warn(
                    f"{dead} messages became dead letters; the first {report['first_dead_letter']}", RuntimeWarning, 2
                )
        return self

    def save(self, path: Folder, force: bool = False) -> None:
        """Writes a checkpoint, for `resume`."""
        self._live.checkpoint(path, force)

    def fork(self, **settings: Unpack[RunSettings]) -> "Run":
        """A second run that goes on from here, perhaps with another `seed`, `activator` or live `params`."""
        self.save(path := self._scratch.path / "fork", force=True)
        fork = Run(self._finder, path, settings)
        fork._classes = self._classes.copy()
        return fork

    def _changed(self, changed: dict[str, Any]) -> list[int]:
        for note in changed["notes"]:
            warnings.warn(note, stacklevel=3)
        self._check()
        return list(changed["agents"])

    def set(self, **params: Any) -> None:
        """Changes parameters that the set-up has not used."""
        for name, value in params.items():
            self._changed(self._live.change({"set": [name, as_flag(value)]}))

    def set_activator(self, policy: str, role: str | None = None) -> None:
        """Steps a role, or all, under another policy."""
        self._changed(self._live.activator(f"{role}={policy}" if role else policy))

    def launch(
        self,
        cls: type[Agent] | str,
        count: int = 1,
        /,
        *,
        role: str | None = None,
        activator: str | None = None,
        **state: Any,
    ) -> list[int]:
        """Launches agents of a type that the run knows, and returns their identities."""
        name = cls if isinstance(cls, str) else cls.__name__
        return self._changed(self._live.change({"launch": [name, _cohort(count, role, activator, state)]}))

    def inject(
        self,
        cls: type[Agent] | Folder,
        count: int = 0,
        /,
        *,
        role: str | None = None,
        mark: str | None = None,
        activator: str | None = None,
        **state: Any,
    ) -> list[int]:
        """Adds a class, or a file in Luau or WebAssembly, and launches some of it.

        It takes the place of a type of the same name, whose agents keep their state, roles and mail.
        """
        file, text = program(cls, mark) if isinstance(cls, type) else (str(cls), None)
        self._classes += [cls] if isinstance(cls, type) else []
        return self._changed(self._live.inject(file, text, _cohort(count, role, activator, state) if count else None))

    def kill(self, agent: int) -> None:
        """Removes an agent."""
        self._changed(self._live.change({"kill": agent}))

    def fail(self, component: int) -> None:
        """Makes a component of a system of systems fail."""
        self._changed(self._live.change({"fail": component}))

    def recover(self, component: int) -> None:
        """Makes it recover."""
        self._changed(self._live.change({"recover": component}))

    def status(self) -> dict[str, Any]:
        """What `rolecall ctl status --json` prints."""
        return self._live.status()

    def players(self, role: str) -> list[int]:
        """The identities of a role's players."""
        return self._live.players(role)

    def inspect(self, agent: int) -> dict[str, Any]:
        """One agent's type, roles, position, mark and state."""
        return self._live.inspect(agent)

    def look(self, look: Callable[[View], T]) -> T:
        """What a function makes of a `View` of the run as it stands."""
        seen: T = self._live.look(lambda built: look(built.view if built else View()))
        return seen

    def trace(
        self,
        role: str | None = None,
        *,
        from_role: str | None = None,
        to_role: str | None = None,
        dead: bool = False,
        last: int = 50_000,
    ) -> Frame:
        """The latest mail of a run that is stepped: all, or that of a role, or the dead letters."""
        return Frame._of_rows(_TRACE, self._live.mail([role, from_role, to_role], dead, last))

    def serve(self, address: str = "0") -> str:
        """Serves its page until it is stopped, at a PORT on loopback or at HOST:PORT, and returns the page's address."""
        return self._live.serve(address)


def start(target: Target, **settings: Unpack[RunSettings]) -> Run:
    """Sets a run up, and leaves it at time 0. A target is a `@model`, a bundled model's name or a file."""
    return Run(Finder(target), None, settings)


def resume(checkpoint: Folder, model: ModelFunction | None = None, **settings: Unpack[RunSettings]) -> Run:
    """Goes on from what `Run.save` wrote. A Python model must be given again, and is replayed up to that time."""
    return Run(Finder(model), checkpoint, settings)


def run(target: Target, **settings: Unpack[RunSettings]) -> Run:
    """Runs a model to its end. After Ctrl-C, the exception's `run` is the paused run, which `finish` takes further."""
    started = Run(Finder(target), None, settings)
    try:
        return started.finish()
    except KeyboardInterrupt as interrupt:
        vars(interrupt)["run"] = started
        interrupt.add_note(
            f"The run is paused at time {started.time:g}. It is this exception's `run`, and can `finish()`."
        )
        raise
