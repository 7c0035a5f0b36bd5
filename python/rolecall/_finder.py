"""Finding a Python model by its name, or in a file."""

import importlib.util
import sys
from os import PathLike
from pathlib import Path

from ._built import Buildable
from ._errors import InputError
from ._model import ModelFunction

Target = ModelFunction | str | PathLike[str]


def _load(path: Path) -> ModelFunction:
    spec = importlib.util.spec_from_file_location(f"_model_{path.stem}", path)
    if spec is None or spec.loader is None or not path.is_file():
        raise InputError(f"there is no file {path}")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.insert(0, folder)
    # Cached bytecode could be that of an edit within the same second.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))  # noqa: S102
    found = [it for it in vars(module).values() if isinstance(it, ModelFunction) and it.__module__ == spec.name]
    if len(found) != 1:
        raise InputError(f"{path} must have one `@rolecall.model`, and has {len(found)}")
    return found[0]


class Finder:
    def __init__(self, target: Target | None) -> None:
        if callable(target) and not isinstance(target, ModelFunction):
            raise TypeError("a model's function needs `@rolecall.model` above it")
        self.model = target if isinstance(target, ModelFunction) else None
        self.name = self.model.name if self.model else str(target)
        self.found: dict[str, tuple[str, Buildable]] = {}

    def __reduce__(self) -> tuple[type, tuple[ModelFunction | None]]:
        return Finder, (self.model,)

    def find(self, name: str) -> tuple[str, Buildable] | None:
        if name not in self.found:
            model = (
                self.model if self.model and name == self.name else _load(Path(name)) if name.endswith(".py") else None
            )
            if model is None:
                return None
            self.found[name] = (model.function.__doc__ or "A model in Python").strip().splitlines()[0], Buildable(model)
        return self.found[name]
