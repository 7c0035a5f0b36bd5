"""An agent as an object."""

import copy
import inspect
from collections.abc import MutableMapping, MutableSequence, MutableSet
from typing import Any
from weakref import WeakSet

import numpy as np

_HANDLERS = ("start", "step", "outcome", "receive", "answer", "refused", "finish")


class _OwnCopy:
    """A default such as `seen: list = []`, of which each agent gets its own."""

    def __init__(self, name: str, value: Any) -> None:
        self.name, self.value = name, value

    def __get__(self, agent: object, cls: type | None = None) -> Any:
        return self.value if agent is None else vars(agent).setdefault(self.name, copy.deepcopy(self.value))


class Agent:
    """The base of an agent's class. Its attributes are its state, and it changes only itself.

    An annotated default, such as `seen: list = []`, is each agent's own, unless it is a `ClassVar`.

    Give it any of these methods, where `cx` is a `Context`:

    - `start(self, cx)`, once it has its roles and its place, and `finish(self, cx)`, when it or the run ends;
    - `step(self, cx)`, for its turn;
    - `outcome(self, outcome, cx)`, with what came of each move, catch, take or link;
    - `receive(self, mail, cx)` and `answer(self, answer, cx)`, for mail and for the replies to its questions;
    - `refused(self, why, cx)`, when a launch, a kill or a change of role is turned down;
    - `migrate(self)`, when its class has taken the place of another in a live run.

    A process has `async def live(self, cx)` in the place of `step`, `receive` and `answer`, and a `ProcessContext`.
    """

    def __init__(self, **state: Any) -> None:
        for name, value in state.items():
            setattr(self, name, value)

    def __init_subclass__(cls) -> None:
        for name, annotation in inspect.get_annotations(cls).items():
            is_mutable = isinstance(vars(cls).get(name), MutableSequence | MutableMapping | MutableSet | np.ndarray)
            if is_mutable and "ClassVar" not in str(annotation):
                setattr(cls, name, _OwnCopy(name, vars(cls)[name]))
        for name in _HANDLERS:
            handler = getattr(cls, name, None)
            if inspect.iscoroutinefunction(handler) or inspect.isgeneratorfunction(handler):
                raise TypeError(
                    f"{cls.__name__}.{name} cannot wait; a process is written as `async def live(self, cx)`"
                )
        if hasattr(cls, "live"):
            if not inspect.iscoroutinefunction(cls.live):
                raise TypeError(f"{cls.__name__}.live must be `async def`")
            if rivals := [name for name in ("step", "receive", "answer") if hasattr(cls, name)]:
                raise TypeError(
                    f"{cls.__name__} has both `live` and `{rivals[0]}`; `live` waits for its turns and mail itself"
                )
        classes.add(cls)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self._state().items())})"

    def _state(self) -> dict[str, Any]:
        return _defaults(type(self)) | vars(self)

    def _take_gift(self, gift: dict[str, Any]) -> None:
        setattr(self, gift["of"], getattr(self, gift["of"]) + gift["amount"])


classes: WeakSet[type[Agent]] = WeakSet()


def _defaults(cls: type) -> dict[str, Any]:
    """The numbers, texts and annotated collections that the class has for all its agents."""
    if "_known_defaults" not in vars(cls):
        values = {name: it for base in reversed(cls.__mro__) for name, it in vars(base).items() if name[0] != "_"}
        names = [name for name, it in values.items() if isinstance(it, int | float | str | _OwnCopy)]
        type.__setattr__(cls, "_known_defaults", {name: getattr(cls, name) for name in names})
    known: dict[str, Any] = vars(cls)["_known_defaults"]
    return known
