"""A population as NumPy columns."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _native
from ._context import Context, Params
from ._data import Array
from ._errors import InputError
from ._randomness import ArrayRng


class Column:
    """A column of a `Table`. Neighbours see the one that is `shown`, as each agent's mark."""

    def __init__(self, dtype: DTypeLike = np.float64, default: float = 0, *, shown: bool = False) -> None:
        self.dtype, self.default, self.shown = np.dtype(dtype), default, shown
        if self.dtype.kind not in "biuf":
            raise TypeError(f"a column holds numbers or flags, and not {self.dtype}")

    def __get__(self, table: object, cls: type | None = None) -> Array:
        raise AttributeError("a column has values only within a handler")


class Table:
    """The base of a population whose state is its `Column`s, and whose `step(self, cx)` takes many turns at once.

    There each column is an array with a value for each row of the `Batch`. Under `buffered`, which is a table's default,
    that is all who are due. Under other policies it is one agent, as it is in `receive(self, mail, cx)` and
    `outcome(self, outcome, cx)`.
    """


class Batch(_native.Batch):
    """What a table's handler is given. `where` is an array with a flag for each row."""

    params: Any
    """The model's parameters, as attributes."""
    rng: ArrayRng
    """Random numbers, one for each row."""
    _columns: "Columns"
    _rows: int

    def __len__(self) -> int:
        return self._rows

    @property
    def ids(self) -> Array:
        """The identity of each row's agent."""
        return np.frombuffer(self._ids(), np.uint64)

    def count(self, radius: float = 1, mark: Any = None) -> Array:
        """For each row, the number of its neighbours, or of those that show a mark, which may differ from row to row."""
        if np.ndim(mark):
            if np.shape(mark) != (self._rows,):
                raise InputError(f"`mark` must be one value, or one for each of the {self._rows} rows")
            counts = np.zeros(self._rows, np.int64)
            for value in np.unique(mark):
                np.copyto(counts, self.count(radius, value), where=np.equal(mark, value))
            return counts
        shown = self._columns.declared.get(self._columns.shown)
        if shown and shown.dtype.kind == "f" and isinstance(mark, float):
            mark = np.array(mark, shown.dtype).item()
        return np.frombuffer(self._counts(radius, mark)).astype(np.int64)

    def sum(self, radius: float = 1) -> Array:
        """For each row, the sum of its neighbours' marks. In a network, at radius 1, each is times its edge's weight."""
        return np.frombuffer(self._sums(radius))

    def act(self, where: ArrayLike, act: Callable[[int, Context], object]) -> None:
        """Calls `act(row, cx)` for some rows, with that agent's own `Context` for moves, mail, roles and all else."""
        cx, flags = self._columns.context, np.asarray(where)
        if flags.dtype != bool or flags.shape not in ((), (self._rows,)):
            raise InputError(f"`where` must have True or False for each of the {self._rows} rows, as `self.age > 80` has")
        for row in np.flatnonzero(np.broadcast_to(flags, self._rows)).tolist():
            self._act(row, lambda row: act(row, cx))

    def stop(self, where: ArrayLike) -> None:
        """Ends the agents of some rows."""
        self.act(where, lambda _, cx: cx.stop())

    def launch(self, count: int, **columns: ArrayLike) -> None:
        """Launches new agents into the table's role."""
        self._columns.births.append(self._columns.new_rows(count, columns))


class Columns:
    """The values of one table in one run."""

    def __init__(self, cls: type[Table], role: str, count: int, given: Mapping[str, Any], params: Params) -> None:
        self.cls, self.role, self.context = cls, role, Context()
        self.declared = {
            name: it for base in cls.__mro__[::-1] for name, it in vars(base).items() if isinstance(it, Column)
        }
        self.shown, *others = [name for name, it in self.declared.items() if it.shown] or [""]
        if others or not self.declared:
            raise InputError(f"{cls.__name__} needs a column, and can show only one")
        self.context.params = params
        self.values = self.new_rows(count, given)
        self.births: list[dict[str, Array]] = []

    def _fitted(self, name: str, value: Any, count: int) -> Array:
        if name not in self.declared:
            raise InputError(f"{self.cls.__name__} has no column `{name}`; it has {', '.join(self.declared)}")
        given, dtype = np.broadcast_to(value, count), self.declared[name].dtype
        if given.dtype.kind in "OUS" and (text := next((it for it in given.tolist() if isinstance(it, str)), None)):
            raise InputError(f"the column `{name}` is {dtype}, and cannot hold the text {text!r}")
        with np.errstate(invalid="ignore"):
            fitted = given.astype(dtype)
        if dtype.kind != "f" and given.dtype != dtype and not np.array_equal(fitted, given):
            raise InputError(f"the column `{name}` is {dtype}, and cannot hold {given[fitted != given][0]}")
        return fitted

    def new_rows(self, count: int, given: Mapping[str, Any]) -> dict[str, Array]:
        defaults = {name: it.default for name, it in self.declared.items()}
        return {name: self._fitted(name, value, count) for name, value in {**defaults, **given}.items()}

    def marks(self, rows: Mapping[str, Array]) -> Array:
        return rows[self.shown].astype(np.float64) if self.shown else np.full(len(next(iter(rows.values()))), np.nan)

    def select(self, index: slice | bytearray) -> tuple[slice | Array, dict[str, Array]]:
        rows = index if isinstance(index, slice) else np.frombuffer(index, np.uint32)
        return rows, {name: column[rows] for name, column in self.values.items()}

    def as_floats(self) -> list[tuple[str, Array]]:
        return [(name, column.astype(np.float64)) for name, column in self.values.items()]

    def call(self, handler: str, index: slice | bytearray, arguments: list[Any]) -> bool:
        gift = arguments[0].get("$gift") if arguments and isinstance(arguments[0], dict) else None
        if gift is None and not hasattr(self.cls, handler):
            return False
        (rows, lent), table, cx = self.select(index), object.__new__(self.cls), Batch()
        vars(table).update(lent)
        before = lent[self.shown].copy() if self.shown else None
        cx._columns, cx._rows, cx.params = self, len(next(iter(lent.values()))), self.context.params
        cx.rng = ArrayRng(cx._rows, cx._bits)
        if gift is None:
            getattr(table, handler)(*arguments, cx)
        else:
            setattr(table, gift["of"], lent[gift["of"]] + gift["amount"])
        # One column may have been given another's array, so all are copied before any is written.
        assigned = {
            name: self._fitted(name, value, cx._rows)
            for name, value in vars(table).items()
            if value is not lent.get(name) or not isinstance(rows, slice)
        }
        for name, value in assigned.items():
            self.values[name][rows] = value
        if before is not None:
            after = self.values[self.shown][rows]
            changed = np.flatnonzero(after != before)
            if len(changed):
                cx._wear(changed.astype(np.int64), after[changed].astype(np.float64))
        while self.births:
            young = self.births.pop(0)
            cx._launch(self.role, len(next(iter(self.values.values()))), self.marks(young))
            self.values = {name: np.concatenate([column, young[name]]) for name, column in self.values.items()}
        return True
