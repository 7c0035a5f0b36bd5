"""Fails if the top-level modules of a crate import each other in a circle that includes a folder.

Cargo refuses circles between crates by itself.
"""

import re
import subprocess
import sys
from pathlib import Path


def first_names(tree: str) -> list[str]:
    """The first name of each path in what follows `crate::`."""
    if not tree.startswith("{"):
        return re.findall(r"^\w+", tree)
    names, depth = [], 0
    for before, name in re.findall(r"([{},])\s*(\w*)", tree):
        depth += (before == "{") - (before == "}")
        if depth == 0:
            break
        if depth == 1 and name:
            names.append(name)
    return names


def imports(source: Path) -> dict[str, set[str]]:
    exports = re.findall(r"pub use (\w+)::([^;]*);", (source / "lib.rs").read_text())
    homes = {name: home for home, names in exports for name in re.findall(r"\w+", names)}
    modules = {path.stem for path in source.iterdir()} - {"lib", "main"}
    graph: dict[str, set[str]] = {module: set() for module in modules}
    for file in source.rglob("*.rs"):
        module = Path(file.relative_to(source).parts[0]).stem
        for tree in re.sub(r"//.*", "", file.read_text()).split("crate::")[1:]:
            used = {name if name in modules else homes.get(name, "") for name in first_names(tree)}
            graph.get(module, set()).update(used & modules - {module})
    return graph


def reachable(graph: dict[str, set[str]], start: str) -> set[str]:
    found: set[str] = set()
    waiting = list(graph[start])
    while waiting:
        if (module := waiting.pop()) not in found:
            found.add(module)
            waiting.extend(graph[module])
    return found


def main() -> int:
    roots = subprocess.check_output(["git", "ls-files", "*/src/lib.rs"], text=True).split()
    circles = 0
    for source in (Path(root).parent for root in roots):
        graph = imports(source)
        for folder in sorted(module for module in graph if (source / module).is_dir()):
            if circle := [it for it in reachable(graph, folder) if folder in reachable(graph, it)]:
                print(f"{source / folder} is in a circle of {', '.join(sorted(circle))}")
                circles += 1
    return int(circles > 0)


sys.exit(main())
