"""Copies the public headers to the given folder as Doxygen should see them, with its markup added."""

import re
import sys
from pathlib import Path

INCLUDE = Path(__file__).resolve().parent.parent / "include"
INNER_NAMESPACE = re.compile(
    r"^namespace ((?:\w+::)*(?:detail|table|unqualified|Eigen)) \{\n.*?^\}  // namespace \1\n",
    re.M | re.S,
)
REWRITES = {
    # An inner type in a signature becomes what a user passes or gets.
    r"(const )?detail::Located&?": "const Tensor&",
    r"detail::MutableTree": "Tree",
    r"detail::Matrix matrix": "auto matrix",
    r"(\w+::)?detail::(NumberRange|Operand|Unknowns)(?= )": "class",
    r"(\w+::)?detail::Real<T>": "PlainReal<T>",
    r"(?<=constexpr )detail::\w+": "PointwiseFunction",
    # Specialisations of other namespaces' templates.
    r"^template <.*>\nstruct \w+::.*(\{\};\n|\{\n(.*\n)*?\};\n)": "",
    # Inner base classes.
    r" : (public )?[\w:]*(detail::.*|unqualified::Layer)(?= \{)": "",
    # The overloads of `evaluate`, and the members that only the library can use.
    r"^(///.*\n)*template <class Row, Function id.*\n(.+\n)+?\}\n": "",
    r"^ *(using (Level|Link) =|explicit \w+\(.*detail::|Pullback\(std::shared_ptr)[^;{]*(;|\{.*\})\n": "",
    # Inner constraints, and the inner definitions of aliases and concepts.
    r"requires\(.*detail::[^;]*?\)\s+(?=(WG_INLINE )?\w+\(const)|requires detail::\w+<.*?\.\.\.>": "",
    r"^( *(using|concept) \w+ =)(.*|.*\{\n(  .*\n)*.*)(detail|unqualified)::.*(\n\})?;": r"\1 unspecified;",
    # The parameter that nobody passes.
    r",\s+Caller (caller|/\*caller\*/) = \{\}|Caller caller = \{\}": "",
}
COMMENTED_RUN = re.compile(r"(?P<comment>(?:^///.*\n)+)(?P<code>(?:^(?!///|struct|class|enum|#).+\n)+)", re.M)


def with_shared_comments(text: str) -> str:
    """A comment outside a class speaks for each declaration up to the next comment or blank line."""

    def share(run: re.Match[str]) -> str:
        return run["comment"] + re.sub(r"(?<=[;}]\n)(?=\w)", lambda _: run["comment"], run["code"])

    return COMMENTED_RUN.sub(share, text)


def with_pointwise_functions(text: str) -> str:
    """Declares the objects of WG_FUNCTIONS as functions, with the comments of their rows in the table."""
    names = re.findall(r"X\(([A-Z]\w*), (\w+)\)", text)
    if not names:
        return text
    table = "".join(header.read_text() for header in INCLUDE.glob("wengert/scalar/*.h"))
    rows = {row[2]: row for row in re.finditer(r"((?:^///.*\n)*)struct (\w+) : \D*(\d)", table, re.M)}
    parameters = {"1": "auto x", "2": "auto a, auto b", "3": "auto a, auto b, auto c"}
    declarations = "".join(
        f"{rows[row][1]}auto {name}({parameters[rows[row][3]]});\n\n" for row, name in names
    )
    return re.sub(r"^#define WG_ROW.*\\\n(.+\n)+", lambda _: declarations, text, flags=re.M)


def with_plain_comments(text: str) -> str:
    """Escapes what Doxygen would take for a tag or a command, outside of code."""

    def escape(line: re.Match[str]) -> str:
        return line[1] + re.sub(r"(`.*?`)|[<>\\@#]", lambda part: part[1] or "\\" + part[0], line[2])

    return re.sub(r"(///<? )(\S.*)", escape, text)


def in_groups(text: str, path: Path) -> str:
    """Puts the declarations on a page of the header's own, under its folder, with its opening comment."""
    folder, group = path.parent.name, f"{path.parent.name}_{path.stem}"
    opening = re.match(r"#pragma once\n\n((?://.*\n)*)", text)
    about = with_plain_comments(re.sub("^//", "///", opening[1], flags=re.M)) if opening else ""
    text = re.sub(
        r"^((inline )?namespace .* \{\n|#pragma once\n)",
        rf"\1/// @addtogroup {group}\n/// @{{\n\n",
        text,
        flags=re.M,
    )
    text = re.sub(r"^(\}  // namespace)", r"/// @}\n\1", text, flags=re.M)
    page = f"/// @defgroup {group} {path.name}\n/// @ingroup {folder}\n{about}"
    return f"/// @addtogroup {folder} {folder}\n\n{page}\n{text}/// @}}\n"


def filtered(path: Path) -> str:
    text = INNER_NAMESPACE.sub("", path.read_text())
    if not re.search(r"^(?!namespace|using namespace)\w|^#define WG_FIELDS", text, re.M):
        return ""
    for pattern, replacement in REWRITES.items():
        text = re.sub(pattern, replacement, text, flags=re.M)
    return in_groups(with_shared_comments(with_plain_comments(with_pointwise_functions(text))), path)


if __name__ == "__main__":
    for header in INCLUDE.glob("wengert/*/**/*.h"):
        if content := filtered(header):
            copy = Path(sys.argv[1]) / header.relative_to(INCLUDE)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_text(content)
