"""Checks `api/rust.txt` against the public API, as rustdoc shows it in the folder that is given."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from bs4 import BeautifulSoup, Tag

CRATES = ["rolecall", "rolecall_guest"]
LISTING = Path(__file__).parent.parent / "api" / "rust.txt"
# Other crates define these, so only their names are listed.
FOREIGN = {"Error", "Map", "Result", "Value", "anyhow", "bail", "ensure", "json"}
OPEN = ("pub trait", "macro_rules")
AUTO_TRAITS = re.compile(r"\b(Send|Sync) for ")


def words(tag: Tag) -> str:
    """The text of a signature, however it was broken into lines."""
    text = " ".join(tag.get_text().replace("where", " where").split())
    return re.sub(r",? ?([)}]|$)", r"\1", text).replace("( ", "(").replace("{ ", "{")


def signatures(page: BeautifulSoup) -> Iterator[str]:
    """What a page promises, without what follows from other crates' blanket implementations."""
    for noise in page.select("#blanket-implementations-list, summary.hideme, .tooltip"):
        noise.decompose()
    for declaration in page.select("pre.item-decl"):
        text = words(declaration)
        head = text.split("{")[0].strip()
        is_open = "non_exhaustive" in head or "private fields" in text or head.startswith(OPEN)
        yield head if is_open else text
    for section in page.select("section.tymethod, section.method, section.associatedconstant"):
        if "trait-impl" not in section["class"]:
            is_required = str(section["id"]).startswith("tymethod")
            yield from (words(it) + ";" * is_required for it in section.select(".code-header"))
    members = ".structfield > code, .sub-variant-field code, section.variant .code-header"
    yield from map(words, page.select(f"{members}, section.associatedtype .code-header"))
    for header in page.select("section.impl .code-header"):
        is_automatic = header.find_parent(id="synthetic-implementations-list")
        text = words(header)
        if " for " in text and not re.search(r"[l>] !|StructuralPartialEq", text):
            yield from [text] * bool(not is_automatic or AUTO_TRAITS.search(text))
    yield from map(words, page.select("dl.reexports code"))


def api(folder: Path) -> set[str]:
    """A line for each name."""
    lines: set[str] = set()
    for path in (path for crate in CRATES for path in (folder / crate).rglob("*.html")):
        parts = [*path.relative_to(folder).parent.parts, *path.stem.split(".")[1:]]
        name = "::".join(parts)
        if "prelude" in parts or parts[-1] in FOREIGN:
            lines.add(name)
        elif "rand_core" not in parts and path.name != "all.html":
            page = BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")
            lines.update(f"{name}: {it}" for it in signatures(page))
    return lines


def main() -> int:
    """Prints what differs."""
    present, listed = api(Path(sys.argv[1])), set(LISTING.read_text(encoding="utf-8").splitlines())
    for title, lines in [("released, and must stay", listed - present), ("new", present - listed)]:
        if lines:
            print(f"api/rust.txt: these are {title}", file=sys.stderr)
            print("\n".join(sorted(lines)))
    return int(present != listed)


if __name__ == "__main__":
    sys.exit(main())
