"""Finds the C++ samples in the README, the manual and the comments of the public headers."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HEADERS = ROOT / "include" / "wengert"
HEADER_SETUP = Path(__file__).with_name("headers.md")

FENCE = re.compile(r"^( *)```(?P<info>[^\n]*)\n(?P<text>.*?)^\1```$", re.M | re.S)
HIDDEN = re.compile(r"^<!-- cpp\s(?P<hidden>.*?)-->", re.M | re.S)
TABLE = re.compile(r"^<!-- run the last column -->\s+\|[^\n]*\n\|[^\n]*\n(?P<rows>(?:\|[^\n]*\n)+)", re.M)
PART = re.compile("|".join(part.pattern for part in (FENCE, HIDDEN, TABLE)), re.M | re.S)
OTHER_LANGUAGES = ("cmake", "json", "python", "sh", "text", "yaml")
INDENTED_COMMENT = re.compile(r"^ *///?\n((?: *///? {5}.*\n| *///?\n(?= *///? {5}))+)", re.M)


@dataclass
class Sample:
    path: Path
    line: int
    code: str
    throws: bool = False
    is_run: bool = True
    copied_from: Path | None = None
    output: str | None = None
    output_varies: bool = False

    @property
    def place(self) -> str:
        return f"{self.path.relative_to(ROOT)}:{self.line}"


def markdown_files() -> list[Path]:
    return sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def add_fenced(samples: list[Sample], block: Sample, info: str) -> None:
    """Takes a fenced block for what its info string says that it is."""
    match info.split():
        case ["cpp"]:
            pass
        case ["cpp", "throws"]:
            block.throws = True
        case ["cpp", "unrun:", _, *_]:
            block.is_run = False
        case ["cpp", "from", source]:
            block.is_run, block.copied_from = False, ROOT / source
        case ["text", "output"] | ["text", "output", "varies"] if samples and samples[-1].is_run:
            samples[-1].output, samples[-1].output_varies = block.code, info.endswith("varies")
            return
        case [language] if language in OTHER_LANGUAGES:
            return
        case _:
            raise SystemExit(f'{block.place}: a block cannot be "```{info}" here. See docs/testing.md.')
    samples.append(block)


def markdown_samples(path: Path, text: str) -> list[Sample]:
    if re.search("^[ >]*(```|~~~)", PART.sub("", text), re.M):
        raise SystemExit(f"{path}: each block must lie between two lines of three backticks, indented alike.")
    samples: list[Sample] = []
    for part in PART.finditer(text):
        line = line_at(text, part.start(part.lastgroup or 0))
        if part["hidden"]:
            samples.append(Sample(path, line, part["hidden"]))
        elif part["rows"]:
            for offset, row in enumerate(part["rows"].splitlines()):
                calls = re.findall("`([^`]+)`", row.split("|")[-2])
                samples.append(Sample(path, line + offset, " ".join(f"{{ {call}; }}" for call in calls)))
        else:
            add_fenced(samples, Sample(path, line, textwrap.dedent(part["text"])), part["info"])
    return samples


def header_samples(path: Path) -> Iterator[Sample]:
    """The indented blocks of a header's comments. One without a semicolon is a table or a picture."""
    text = path.read_text()
    for block in INDENTED_COMMENT.finditer(text):
        if ";" in block[1]:
            code = re.sub(r"^ *///?( {5})?", "", block[1], flags=re.M)
            yield Sample(path, line_at(text, block.start(1)), code)


def header_setup() -> dict[Path, list[Sample]]:
    text = HEADER_SETUP.read_text()
    return {
        HEADERS / part[1]: markdown_samples(HEADER_SETUP, "\n" * text.count("\n", 0, part.start()) + part[0])
        for part in re.finditer(r"^## (\S+)$.*?(?=^## |\Z)", text, re.M | re.S)
    }


def pages() -> dict[str, list[Sample]]:
    """The samples of each file that has any, in order, by the file's path in the repository."""
    found = {path: markdown_samples(path, path.read_text()) for path in markdown_files()}
    setup = header_setup()
    for path in sorted(HEADERS.rglob("*.h")):
        if samples := list(header_samples(path)):
            found[path] = setup.pop(path, []) + samples
    if setup:
        raise SystemExit(f"{HEADER_SETUP} sets up headers that have no sample: {', '.join(map(str, setup))}")
    return {str(path.relative_to(ROOT)): samples for path, samples in found.items() if samples}
