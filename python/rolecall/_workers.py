"""The runs of an experiment, in other processes."""

import os
import signal
import sys
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from functools import cached_property, lru_cache
from typing import Any

import cloudpickle
import loky

from . import _native
from ._classes import is_users
from ._errors import InputError
from ._finder import Finder

_AHEAD_ELSEWHERE = 1000
_imported_by_model: set[str] = set()


@lru_cache(maxsize=1)
def _finder(pickled: bytes, experiment: bytes) -> Any:
    while _imported_by_model:
        sys.modules.pop(_imported_by_model.pop(), None)
    return cloudpickle.loads(pickled)


def _perform(pickled: bytes, experiment: bytes, folder: str, setting: bytes, number: int, seed: int) -> tuple[str, bool]:
    """The outcome, and whether the run has changed the model's globals. The next run then gets them afresh."""
    if folder and os.path.isdir(folder):
        os.chdir(folder)
    modules = dict(sys.modules)
    finder = _finder(pickled, experiment)
    outcome = _native.perform(finder, setting, number, seed)
    _imported_by_model.update(
        name for name, it in list(sys.modules.items()) if it is not modules.get(name) and is_users(it)
    )
    if has_changed := any(model.has_changed() for _, model in finder.found.values()):
        _finder.cache_clear()
    return outcome, has_changed


def _ignore_ctrl_c() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)


class Workers:
    def __init__(self, finder: Finder, executor: Executor | None, count: int | None) -> None:
        self._finder, self._given, self._count = finder, executor, count or loky.cpu_count()
        self._pending: dict[Future[tuple[str, bool]], int] = {}
        self.has_changed_globals = False
        # A worker reads a model's file anew for each experiment.
        self._experiment = os.urandom(8)

    def are_needed(self) -> bool:
        return bool(self._finder.found) or self._given is not None

    @cached_property
    def _executor(self) -> Any:
        if isinstance(self._given, ThreadPoolExecutor) and self._finder.found:
            raise InputError("the runs of a Python model need processes, since threads would share its globals")
        return self._given or loky.get_reusable_executor(self._count, initializer=_ignore_ctrl_c)

    @cached_property
    def _pickled(self) -> bytes:
        """The model's own module goes by value, so that a worker keeps none of its globals."""
        module = sys.modules.get(self._finder.model.function.__module__) if self._finder.model else None
        if module is None or not is_users(module) or module.__name__ in cloudpickle.list_registry_pickle_by_value():
            return bytes(cloudpickle.dumps(self._finder))
        cloudpickle.register_pickle_by_value(module)
        try:
            return bytes(cloudpickle.dumps(self._finder))
        finally:
            cloudpickle.unregister_pickle_by_value(module)

    def submit(self, setting: bytes, number: int, seed: int) -> None:
        folder = "" if self._given else os.getcwd()
        self._pending[
            self._executor.submit(_perform, self._pickled, self._experiment, folder, setting, number, seed)
        ] = number

    def collect(self) -> tuple[int, list[tuple[int, str | None, str]]]:
        """How many more it can take, and each run that has ended: with its outcome, or with why it was lost."""
        ended = []
        for future in wait(self._pending, 0.1, FIRST_COMPLETED).done if self._pending else ():
            error = future.exception()
            outcome, has_changed = (None, False) if error else future.result()
            self.has_changed_globals |= has_changed
            ended.append((self._pending.pop(future), outcome, f"its worker has failed: {error!r}"))
        return (_AHEAD_ELSEWHERE if self._given else 3 * self._count) - len(self._pending), ended

    def cancel(self) -> None:
        if self._pending and not self._given:
            self._executor.shutdown(wait=True, kill_workers=True)
        elif self._pending:
            for future in self._pending:
                future.cancel()
        self._pending.clear()
