"""Prints a header with its plain `//` comments in the form that Doxygen reads.

python3 docs/reference/filter.py HEADER

A comment above a declaration, or after it on the same line, describes that declaration. One that
opens the header, or has a blank line below it, describes the file. `// ---- Title` begins a
section. Within a comment, indented lines keep their layout.
"""

import re
import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

# These comments are for tools, or say what a brace or an #endif closes.
NOT_PROSE = re.compile(r" *// (NOLINT|IWYU|clang-format|namespace\b|extern \"C\").*")


def is_comment(line: str) -> bool:
    return line.lstrip().startswith("//")


def escape(text: str) -> str:
    """Keeps Doxygen from reading prose as commands or markup. Backticks still mark code."""
    parts = text.split("`")
    parts[::2] = (re.sub(r"[\\@&$#<>%|*]|--", r"\\\g<0>", part) for part in parts[::2])
    return "`".join(parts)


def block(comment: list[str]) -> Iterator[str]:
    lines = [line.strip().removeprefix("//").removeprefix(" ") for line in comment]
    for indented, group in groupby(lines, lambda line: line.startswith("  ")):
        text = "\n".join(group)
        yield f"\n@verbatim\n{text}\n@endverbatim" if indented else escape(text)


def declaration(line: str) -> str:
    code, slashes, comment = line.partition("  // ")
    if not slashes or re.match(r"#\s*(endif|else|include)", code):
        return code
    return f"{code}  ///< {escape(comment)}"


def convert(header: str) -> Iterator[str]:
    lines = NOT_PROSE.sub("", header).splitlines()
    runs = [list(run) for _, run in groupby(lines, is_comment)]
    end_of_section = ""
    for run, after in zip(runs, [*runs[1:], [""]], strict=True):
        if not is_comment(run[0]):
            yield from map(declaration, run)
        elif heading := re.fullmatch(r"// -{4} (.*)", run[0]):
            yield from [end_of_section, f"/** @name {heading[1]}", *block(run[1:]), "*/ /** @{ */"]
            end_of_section = "/** @} */"
        elif run is runs[0]:
            yield from ["/** @file", "@brief", *block(run), "*/"]
        else:
            yield from ["/** @brief" if after[0] else "/** @file", *block(run), "*/"]
    yield end_of_section


if __name__ == "__main__":
    print(*convert(Path(sys.argv[1]).read_text()), sep="\n")
