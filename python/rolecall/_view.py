"""A look at a run between two instants."""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any, TypeVar

import numpy as np

from . import _native
from ._context import Context
from ._data import Array
from ._errors import InputError

T = TypeVar("T")


class View(_native.View):
    """What a metric's function and `Run.look` are given. Read what it shows, and change nothing."""

    params: Any
    """The model's parameters, as attributes."""
    _declared: frozenset[str] = frozenset()

    def _known(self, role: str) -> str:
        if role not in self._declared and role not in (played := dict(self._roles())):
            raise InputError(f"there is no role `{role}`; there are {', '.join(sorted({*self._declared, *played}))}")
        return role

    def count(self, role: str) -> int:
        """The number of a role's players."""
        return dict(self._roles()).get(self._known(role), 0)

    def agents(self, role: str | None = None) -> dict[int, Any]:
        """The objects of a role's players, or of all agents, by their identities."""
        return dict(self._agents(role and self._known(role)))

    def each(self, look: Callable[[Any, Context], T], role: str | None = None) -> list[T]:
        """What `look(agent, cx)` gives for each of those. With `cx` it perceives as that agent does."""
        cx = Context()
        cx.params = self.params
        return [self._as_agent(number, partial(look, agent, cx)) for number, agent in self.agents(role).items()]

    def columns(self, role: str) -> Any:
        """The columns of the table that plays a role, as attributes that cannot be written to."""
        found = self._rows(self._known(role))
        if found is None:
            raise InputError(f"`{role}` is the role of no table")
        columns = found[0].select(found[1])[1]
        for column in columns.values():
            column.flags.writeable = False
        return SimpleNamespace(**columns)

    def field(self, name: str) -> Array:
        """A field's values, as `[y, x]`."""
        values, width = self._field(name)
        return np.frombuffer(values).reshape(-1, width)
