"""Runs each page's samples with the given program, compares what they print, and follows every link."""

import difflib
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from pages import FENCE, ROOT, Sample, line_at, markdown_files, pages

ANNOUNCEMENT = re.compile("\x1e(.*)\n")  # What given::announce prints.
LINK = re.compile(r"\]\((?!https?:)([^)#\s]*)(?:#([^)]*))?\)")


def comparable(output: str, varies: bool) -> list[str]:
    """Without the file and line that an error or a plan names, and the padding after them."""
    lines = [" ".join(re.sub(r"\S+\.(cc|h|md):\d+", "FILE", line).split()) for line in output.splitlines()]
    return sorted(re.sub(r"\d[\d.]*", "0", line) for line in lines) if varies else lines


def sample_problems(program: Path, page: str, samples: list[Sample]) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        run = subprocess.run([program, page], cwd=folder, capture_output=True, text=True, timeout=600)
    parts = ANNOUNCEMENT.split(run.stdout)
    printed = dict(zip(parts[1::2], parts[2::2], strict=True))
    if run.returncode != 0:
        yield f"{[page, *printed][-1]}: the sample failed with status {run.returncode}.\n{run.stderr}"
        return
    for sample in samples:
        if sample.copied_from and "".join(sample.code.split()) not in "".join(
            sample.copied_from.read_text().split()
        ):
            yield f"{sample.place}: this is not in {sample.copied_from.relative_to(ROOT)}."
        if sample.output is not None:
            stated = comparable(sample.output, sample.output_varies)
            actual = comparable(printed[sample.place], sample.output_varies)
            if stated != actual:
                difference = difflib.unified_diff(stated, actual, "the page", "the sample", lineterm="")
                yield "\n".join([f"{sample.place}: the sample prints something else.", *difference])


def prose(path: Path) -> str:
    """The page with its code blanked out, line for line."""
    code = re.compile(FENCE.pattern + "|<!--.*?-->", FENCE.flags)
    return code.sub(lambda block: "\n" * block[0].count("\n"), path.read_text())


def anchors(path: Path) -> set[str]:
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(path), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def link_problems() -> Iterator[str]:
    in_readme = set()
    for path in markdown_files():
        text = re.sub("`[^`\n]*`", "", prose(path))
        for link in LINK.finditer(text):
            target = (path.parent / link[1]).resolve() if link[1] else path
            if path == ROOT / "README.md":
                in_readme.add(target)
            if not target.exists() or (link[2] and link[2] not in anchors(target)):
                yield f"{path.relative_to(ROOT)}:{line_at(text, link.start())}: {link[0][1:]} leads nowhere."
    for path in sorted(set(ROOT.glob("docs/*.md")) - in_readme):
        yield f"README.md: there is no link to {path.relative_to(ROOT)}."


if __name__ == "__main__":
    program, found = Path(sys.argv[1]).resolve(), pages()
    problems = [problem for page in found for problem in sample_problems(program, page, found[page])]
    sys.exit("\n".join([*problems, *link_problems()]) or None)
