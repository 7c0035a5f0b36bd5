"""Values as the engine takes them, and tables as users do."""

import csv
import dataclasses
import datetime
import enum
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
_TEXTS = {"digest", "fingerprint", "error", "text", "type", "role", "field"}


def simplified(value: object, is_strict: bool) -> object:
    """Something nearer to plain data."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, Mapping):
        return dict(value)
    if is_strict:
        raise TypeError(f"a {type(value).__name__} is no data; use numbers, texts, lists and dicts")
    if isinstance(value, set | frozenset):
        return sorted(repr(it) for it in value if isinstance(it, int | float | str | tuple))
    if isinstance(value, datetime.date | datetime.time):
        return None if value != value else value.isoformat()  # noqa: PLR0124
    if type(value).__name__ == "NAType":
        return None
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return f"<{type(value).__name__}>"


def as_flag(value: object) -> str:
    """A value as the command line has it."""
    if isinstance(value, str | Path):
        return str(value)
    return json.dumps(value, default=lambda it: simplified(it, True))


def as_toml(value: object) -> str:
    if isinstance(value, Mapping):
        return (
            "{" + ", ".join(f"{as_toml(str(key))} = {as_toml(it)}" for key, it in value.items() if it is not None) + "}"
        )
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(as_toml, value)) + "]"
    if isinstance(value, bool | str):
        return json.dumps(value, ensure_ascii=False)
    return (
        str(value)
        if isinstance(value, int | float) and not isinstance(value, enum.Enum)
        else as_toml(simplified(value, True))
    )


def columns_of(table: Any) -> dict[str, Any]:
    """Of a DataFrame of pandas or polars, a dict of columns, or a list of rows."""
    if isinstance(table, list | tuple):
        return {str(key): [row[key] for row in table] for key in (table[0] if table else ())}
    return {str(name): table[name] for name in getattr(table, "columns", table)}


def _typed(name: str, cells: list[str]) -> Array:
    if name not in _TEXTS:
        for dtype in (np.int64, np.uint64, np.float64):
            try:
                return np.array([cell or "nan" for cell in cells], dtype=object).astype(dtype)
            except (ValueError, OverflowError):
                pass
        if set(cells) <= {"true", "false"}:
            return np.array([cell == "true" for cell in cells])
    # An apostrophe keeps a spreadsheet from taking a text for a formula.
    texts = [cell[1:] if cell[:1] == "'" and cell.lstrip("'")[:1] in tuple("=+-@\t\r") else cell for cell in cells]
    return np.array(texts, dtype=str)


class Frame(dict[str, Array]):
    """A table, as a dict of columns. `pandas.DataFrame` and `polars.DataFrame` take it as it is."""

    @classmethod
    def _read(cls, path: Path) -> "Frame":
        with path.open(newline="", encoding="utf-8") as file:
            header, *rows = csv.reader(file)
        return cls({name: _typed(name, [row[at] for row in rows]) for at, name in enumerate(header)})

    @classmethod
    def _of_rows(cls, names: Iterable[str], rows: list[dict[str, Any]]) -> "Frame":
        return cls(
            {name: np.fromiter((row.get(name) for row in rows), dtype=object, count=len(rows)) for name in names}
        )

    def to_pandas(self) -> Any:
        """As a `pandas.DataFrame`."""
        import pandas

        return pandas.DataFrame(dict(self)).infer_objects()

    def to_polars(self) -> Any:
        """As a `polars.DataFrame`."""
        import polars

        return polars.DataFrame(
            {name: it.tolist() if it.dtype == object else it for name, it in self.items()}, strict=False
        )
