"""Classes as the engine's programs. A program only names a class, so that no stored file holds code."""

import copy
import hashlib
import json
import pickle
import sys
import sysconfig
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any
from weakref import WeakValueDictionary

import cloudpickle

from . import _agent
from ._agent import Agent
from ._context import Context, ProcessContext
from ._errors import InputError

_known: WeakValueDictionary[str, type[Agent]] = WeakValueDictionary()
_LIBRARIES = tuple(sysconfig.get_path(it) for it in ("stdlib", "purelib", "platlib"))


def _is_library(value: Any) -> bool:
    module = value.__module__ or ""
    path = getattr(sys.modules.get(module), "__file__", None) or ""
    return module.split(".")[0] in ("builtins", "rolecall") or (module != "__main__" and path.startswith(_LIBRARIES))


def is_users(module: ModuleType) -> bool:
    path = getattr(module, "__dict__", {}).get("__file__") or ""
    is_installed = path.startswith(_LIBRARIES) or "-packages" in path
    return path.endswith(".py") and not is_installed and module.__name__.split(".")[0] != "rolecall"


def _names(code: CodeType) -> list[str]:
    return [*code.co_names, *(name for it in code.co_consts if isinstance(it, CodeType) for name in _names(it))]


def _parts(value: Any, seen: set[int], is_deep: bool) -> Iterator[object]:
    """With `is_deep`, also the globals and the closures that its functions use."""
    if isinstance(value, int | float | str | bytes | None):
        yield value
    elif isinstance(value, set | frozenset):
        yield sorted(map(repr, value))
    elif isinstance(value, list | tuple | dict) and id(value) not in seen:
        seen.add(id(value))
        for item in [part for pair in value.items() for part in pair] if isinstance(value, dict) else value:
            yield from _parts(item, seen, is_deep)
        seen.remove(id(value))
    elif isinstance(value, CodeType):
        yield from _parts([value.co_code, value.co_names, value.co_consts], seen, is_deep)
    elif isinstance(value, type | FunctionType) and id(value) not in seen and not _is_library(value):
        seen.add(id(value))
        if isinstance(value, type):
            own = {
                name: it
                for name, it in vars(value).items()
                if name == "__init__" or not name.startswith(("__", "_known_"))
            }
            yield from _parts([value.__name__, value.__bases__, sorted(own.items())], seen, is_deep)
            return
        yield from _parts([value.__code__, value.__defaults__, value.__kwdefaults__], seen, is_deep)
        if is_deep:
            names = _names(value.__code__)
            used = [value.__globals__.get(name) for name in names] + [
                cell.cell_contents for cell in value.__closure__ or ()
            ]
            modules = [it for it in used if isinstance(it, ModuleType) and is_users(it)]
            yield from _parts([used, [vars(it).get(name) for it in modules for name in names]], seen, is_deep)
    elif isinstance(value, property | staticmethod | classmethod):
        yield from _parts(value.fget if isinstance(value, property) else value.__func__, seen, is_deep)
    elif isinstance(value, type | FunctionType | ModuleType) or not is_deep or id(value) in seen:
        yield getattr(value, "__name__", type(value).__name__)
    else:
        try:
            yield hashlib.sha256(
                cloudpickle.dumps(vars(value) if hasattr(value, "__dict__") and not _is_library(type(value)) else value)
            ).digest()
        except (TypeError, pickle.PicklingError):
            yield type(value).__name__


def fingerprint(value: object, is_deep: bool) -> str:
    return hashlib.sha256(repr(list(_parts(value, set(), is_deep))).encode()).hexdigest()[:32]


def _key(cls: type[Agent]) -> str:
    if "_known_key" not in vars(cls):
        type.__setattr__(cls, "_known_key", f"{cls.__name__} {fingerprint(cls, False)}")
    return str(vars(cls)["_known_key"])


def program(cls: type[Agent], mark: str | None) -> tuple[str, str]:
    """Its file's name and its text."""
    _known[_key(cls)] = cls
    return f"{cls.__name__}.py", json.dumps({"class": _key(cls), "mark": mark})


def resolve(text: str) -> tuple[type[Agent], Context | ProcessContext, str | None]:
    if not text.startswith('{"class": '):
        raise InputError("a class is injected from Python, with `Run.inject`")
    named = json.loads(text)
    cls = _known.get(named["class"]) or next((it for it in list(_agent.classes) if _key(it) == named["class"]), None)
    if cls is None:
        raise InputError(f"the run needs the class {named['class'].split()[0]} as it was then; define it first")
    return cls, ProcessContext() if hasattr(cls, "live") else Context(), named["mark"]


def recast(agents: list[Agent], cls: type[Agent]) -> list[Agent]:
    """Copies, so that a swap which fails has changed nothing."""
    copies = [object.__new__(cls) for _ in agents]
    for new, state in zip(copies, copy.deepcopy([vars(it) for it in agents])):
        vars(new).update(state)
    return copies
