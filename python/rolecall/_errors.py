"""Errors. A user's exception crosses the engine as one line of text, and is raised again by that."""

import traceback
from collections import deque
from pathlib import Path


class InputError(ValueError):
    """A setting, a file or a request makes no sense."""


class RunError(RuntimeError):
    """A run has failed."""


_latest: deque[tuple[str, BaseException]] = deque(maxlen=8)


def remember(error: BaseException) -> str:
    frames = [
        it for it in traceback.extract_tb(error.__traceback__) if Path(it.filename).parent != Path(__file__).parent
    ]
    place = f"{Path(frames[-1].filename).name}:{frames[-1].lineno}, in {frames[-1].name}: " if frames else ""
    text = f"{place}{type(error).__name__}: {error}"
    _latest.append((text, error))
    return text


def exception_for(message: str, is_input: bool) -> BaseException:
    for text, error in reversed(_latest):
        if text in message:
            _latest.clear()
            error.add_note(message.partition(text)[0].rstrip(": "))
            return error
    return InputError(message) if is_input else RunError(message)
