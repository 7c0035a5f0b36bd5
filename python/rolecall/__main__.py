"""The program `rolecall`, which also takes a model in a `.py` file."""

import signal
import sys
from itertools import pairwise

from . import _native
from ._finder import Finder
from ._workers import Workers


def _threads(words: list[str]) -> int | None:
    parts = [part for word in words for part in word.split("=", 1)]
    given = [count for flag, count in pairwise(parts) if flag == "--threads" and count.isdigit()]
    return int(given[-1]) if given else None


def main() -> None:
    # The commands have their own handler.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    finder = Finder(None)
    sys.exit(_native.main(finder, Workers(finder, None, _threads(sys.argv)), ["rolecall", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
