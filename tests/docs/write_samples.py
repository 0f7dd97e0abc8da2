"""Writes the samples into the given folder, as the sources of a program that runs one page at a time.

A page becomes one function, in which each sample opens a scope inside that of the one before. Whole programs
go into a source of their own, where they see nothing of given.h.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pages import Sample, pages

# What cannot stand inside a function: a type, a template, or a function's definition.
DEFINITION = re.compile(
    r"(struct|class|template|namespace|WG_FIELDS_OF)\b|(?!else )[\w:<>,&* ]+ \w+\([^\[]*\) \{"
)
STATED = re.compile(
    r"(?P<declaration>[\w:<> ]+ (?P<name>\w+) = )?(?P<value>[^;]+); +// (?P<stated>shape \[.*\]|\{.*\})"
)
NAMED_HEADER = re.compile(r"// (\w+\.h)\n")


@dataclass
class Source:
    includes: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)

    def text(self) -> str:
        return "\n".join([*self.includes, *self.lines, ""])


def located(sample: Sample, offset: int, line: str) -> str:
    """So that the compiler's errors, and Wengert's, name the page's own line."""
    return f'#line {sample.line + offset} "{sample.path}"\n{line}'


def lines_of(sample: Sample, source: Source) -> Iterator[tuple[int, str]]:
    """The lines with their offsets, but for the includes, which go to the top of `source`."""
    for offset, line in enumerate(sample.code.splitlines()):
        if line.startswith("#include"):
            source.includes.append(located(sample, offset, line))
        else:
            yield offset, line


def with_stated_value_checked(line: str) -> str:
    if not (match := STATED.fullmatch(line)):
        return line
    if match["name"]:
        return f'{match["declaration"]}{match["value"]}; given::expect({match["name"]}, "{match["stated"]}");'
    return f'given::expect({match["value"]}, "{match["stated"]}");'


def statements_of(sample: Sample, source: Source) -> list[str]:
    """The sample's statements. Its definitions go to `source`."""
    statements: list[str] = []
    depth, is_defining = 0, False
    for offset, line in lines_of(sample, source):
        if is_defining or DEFINITION.match(line):
            source.lines.append(located(sample, offset, line))
            code = line.split("//")[0].rstrip()
            depth += code.count("{") - code.count("}")
            is_defining = depth > 0 or not code.endswith((";", "}", ")"))
        else:
            statements.append(located(sample, offset, with_stated_value_checked(line)))
    return statements


def add_program(sample: Sample, programs: Source, source: Source) -> list[str]:
    """Returns the statements that run it."""
    name = "program_" + re.sub(r"\W", "_", sample.place)
    lines = [located(sample, offset, line) for offset, line in lines_of(sample, programs)]
    # Only the real main returns 0 by itself.
    body = "return 0; }".join("\n".join(lines).rsplit("}", 1))
    programs.lines += [f"namespace {name} {{", body, "}"]
    source.includes.append(f"namespace {name} {{ int main(); }}")
    return [f"given::require({name}::main() == 0);"]


def add_page(page: str, samples: list[Sample], source: Source, programs: Source) -> None:
    # A header's samples use the names of its own namespace unqualified.
    home = ""
    if page.endswith(".h"):
        home = "wengert::scalar::" if "/scalar/" in page else "wengert::"
    source.lines.append(f"namespace {home}{re.sub(r'[^a-zA-Z0-9]', '_', page)} {{ using namespace given;")
    body: list[str] = []
    for sample in samples:
        if "int main(" in sample.code:
            statements = add_program(sample, programs, source)
        else:
            statements = statements_of(sample, source)
        if sample.throws:
            statements = ["given::print_error([&] {", *statements, "});"]
        elif not sample.is_run:
            statements = ["if (false) {", *statements, "}"]
        body += [f'{{ given::announce("{sample.place}");', *statements]
    source.lines += ["struct Page : Given { void run() {", *body, "}" * len(samples), "} };"]
    source.lines.append(f'const bool is_listed = given::list_page("{page}", [] {{ Page().run(); }}); }}')


def sources() -> dict[str, str]:
    manual, programs = Source(['#include "docs/given.h"']), Source()
    files = {}
    for page, samples in pages().items():
        compiled = []
        for sample in samples:
            if header := NAMED_HEADER.match(sample.code):
                files[header[1]] = located(sample, 0, sample.code)
            elif not sample.copied_from:
                compiled.append(sample)
        add_page(page, compiled, manual, programs)
    return files | {"samples.cc": manual.text(), "programs.cc": programs.text()}


if __name__ == "__main__":
    for name, text in sources().items():
        path = Path(sys.argv[1]) / name
        if not path.exists() or path.read_text() != text:
            path.write_text(text)
