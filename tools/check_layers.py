"""Checks that includes point one way between the layers, and that public headers stand on their own."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# From the bottom up. A layer may include itself and the rows above it, but not others in its row.
ENGINE = [
    ["base"],
    ["scalar"],
    ["graph"],
    ["compiler"],
    ["cpu", "cuda"],
    ["tensor"],
    ["transform"],
    ["bridge", "distributed"],
    ["core"],
]
# These are written as a user could have: on public headers and on OPEN_TO_ALL.
ON_PUBLIC_HEADERS = ["nn", "optim", "data", "io", "report"]
OPEN_TO_ALL = ["base/fail.h", "base/signals.h"]
ROWS = [*ENGINE, *([layer] for layer in ON_PUBLIC_HEADERS), ["graphs", "mpi"], ["wengert"]]
HEIGHTS = {layer: height for height, row in enumerate(ROWS) for layer in row}
# A device's instructions and libraries are known to its own layer alone.
DEVICE_HEADERS = {
    "cpu": r"hwy/.*|xbyak/.*|\w+intrin\.h|arm_\w+\.h",
    "cuda": r"(cu(da|blas|dnn|solver)|nccl|nvrtc)\w*\.h",
}

ROOT = Path(__file__).resolve().parent.parent
PUBLIC, PRIVATE = ROOT / "include" / "wengert", ROOT / "src"
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')


def layer_of(path: Path) -> str:
    """The first folder below the public or private root; for a header such as core.h, its name."""
    return Path(path.relative_to(PUBLIC if path.is_relative_to(PUBLIC) else PRIVATE).parts[0]).stem


def objection(source: Path, name: str, quoted: bool) -> str | None:
    """Why `source` may not include `name`, if it may not."""
    folders = [source.parent] * quoted + [PUBLIC.parent, PRIVATE]
    header = next(((folder / name).resolve() for folder in folders if (folder / name).is_file()), None)
    if source.is_relative_to(PUBLIC):
        allowed = r"(Eigen/)?\w+" if source.stem.startswith("eigen") else r"\w+"
        is_standard = header is None and re.fullmatch(allowed, name)
        if not is_standard and not (header and header.is_relative_to(PUBLIC)):
            return "a public header includes only public and standard headers"
    if header is None:
        owner = next((layer for layer, names in DEVICE_HEADERS.items() if re.fullmatch(names, name)), None)
        return None if owner in (None, layer_of(source)) else f"only {owner} knows that device"
    user, used = layer_of(source), layer_of(header)
    if user == used or used not in HEIGHTS:
        return None
    if user in ON_PUBLIC_HEADERS and not header.is_relative_to(PUBLIC) and name not in OPEN_TO_ALL:
        return f"{user} is written on public headers and {', '.join(OPEN_TO_ALL)} alone"
    return None if HEIGHTS[used] < HEIGHTS[user] else f"{user} does not stand on {used}"


def problems(source: Path) -> Iterator[str]:
    place = source.relative_to(ROOT)
    if layer_of(source) not in HEIGHTS:
        yield f"{place}: {layer_of(source)} is not among the layers in tools/check_layers.py"
        return
    for number, line in enumerate(source.read_text().splitlines(), 1):
        if (match := INCLUDE.match(line)) and (reason := objection(source, match[2], match[1] == '"')):
            yield f"{place}:{number}: includes {match[2]}, but {reason}"


if __name__ == "__main__":
    files = sorted(path for root in (PUBLIC, PRIVATE) for path in root.rglob("[!.]*") if path.is_file())
    found = [problem for file in files if file.name != "CMakeLists.txt" for problem in problems(file)]
    sys.exit("\n".join(found) or None)
