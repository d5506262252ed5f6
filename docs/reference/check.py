"""Fails if a public name, or the text that describes it, is missing from the API reference.

python docs/reference/check.py FOLDER
"""

import ast
import html
import inspect
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import reticle

ROOT = Path(__file__).resolve().parents[2]
INCLUDES = ("client/include", "client/direct/include", "core/include")


def letters(text: str) -> str:
    """What is left of a text however it is wrapped and marked up."""
    return re.sub(r"[\W_]", "", text)


def text_of(page: str) -> str:
    return letters(html.unescape(re.sub(r"<[^>]*>", "", page)))


def public_part(header: str) -> str:
    header = re.sub(r"^ private:\n.*?(?=^};)", "", header, flags=re.MULTILINE | re.DOTALL)
    header = re.sub(r"namespace client \{.*?\}", "", header, flags=re.DOTALL)
    return re.sub(r"^#\s*(endif|else|include).*", "", header, flags=re.MULTILINE)


def comments(header: str) -> list[str]:
    found = re.findall(r"(?:^|\s)// (.*)", header, re.MULTILINE)
    return [
        text for text in found if not re.match('NOLINT|clang-format|namespace|extern "C"', text)
    ]


def declared_names(header: str) -> set[str]:
    code = re.sub(r"//.*|^#.*|requires .*|namespace \w+", "", header, flags=re.MULTILINE)
    code = re.sub(r"\(\*(\w+)\)", r" \1", code)  # A pointer to a function.
    # From the inside out, each list of parameters becomes an @, and template arguments go.
    for pattern, rest in (r"\([^()]*\)", "@"), (r"<[^<>;]*>", " "):
        while re.search(pattern, code):
            code = re.sub(pattern, rest, code)
    code = without_bodies(code).replace("decltype@", "")
    # What follows a name is dropped: the rest of a function, an initial value or an enum's type.
    code = re.sub(r"\w+&? operator\W[^;]*|@[^;]*|= \{[^;]*|=[^;,}]*| : \w+ ", ";", code)
    return set(re.findall(r"([A-Za-z]\w*)\s*[;,{}\[]", code)) - {"friend"}


def without_bodies(code: str) -> str:
    kept, depth = "", 0
    for piece in re.split(r"([{}])", code):
        if depth:
            depth += (piece == "{") - (piece == "}")
        elif piece == "{" and re.search(r"@[^;{}]*$", kept):
            kept, depth = kept + ";", 1
        else:
            kept += piece
    return kept


def missing_from_headers(folder: Path) -> Iterator[str]:
    pages = "".join(page.read_text() for page in folder.glob("*.html"))
    text = text_of(pages)
    linked = set(re.findall(r'<a class="el" href="[^"]*">(?:\w+::)*(\w+)</a>', pages))
    for include in INCLUDES:
        for path in sorted((ROOT / include).rglob("*.h")):
            header = public_part(path.read_text())
            lost = sorted(declared_names(header) - linked)
            lost += [comment for comment in comments(header) if letters(comment) not in text]
            yield from (f"{path.name}: {each}" for each in lost)


def documented(node: ast.AST, name: str) -> Iterator[tuple[str, str]]:
    """The full name and the docstring of a class or a function, and of each public member."""
    assert isinstance(node, ast.ClassDef | ast.FunctionDef)
    yield name, ast.get_docstring(node) or ""
    if isinstance(node, ast.FunctionDef):
        return
    for member, after in zip(node.body, [*node.body[1:], None], strict=True):
        match member, after:
            case ast.FunctionDef(name=own), _ if own == "__init__" or own[0] != "_":
                yield from documented(member, f"{name}.{own}")
            case ast.AnnAssign(ast.Name(own)), ast.Expr(ast.Constant(str(text))) if own[0] != "_":
                yield f"{name}.{own}", text
            case ast.AnnAssign(ast.Name(own)), _ if own[0] != "_":
                yield f"{name}.{own}", ""


def missing_from_page(path: Path, module: str, entries: list[tuple[str, str]]) -> Iterator[str]:
    """Each entry is a name and its docstring."""
    page = path.read_text()
    text = text_of(page)
    for name, docstring in entries:
        if docstring == "@private":  # pdoc leaves these out.
            continue
        if name and f'id="{name}"' not in page:
            yield f"{module}.{name}"
        # pdoc rewords the heading "Args:".
        lines = docstring.replace("Args:", "").splitlines()
        yield from (f"{module}.{name}: {line}" for line in lines if letters(line) not in text)


def missing_from_python(folder: Path) -> Iterator[str]:
    entries = [("", reticle.__doc__ or "")]
    for public in reticle.__all__:
        if callable(value := getattr(reticle, public)):
            entries += documented(ast.parse(inspect.getsource(value)).body[0], public)
        else:
            entries.append((public, ""))
    yield from missing_from_page(folder / "python/reticle.html", "reticle", entries)

    # This module is read and not imported, which would need PyTorch.
    tree = ast.parse(Path(reticle.__file__).with_name("torch.py").read_text())
    entries = [("", ast.get_docstring(tree) or "")]
    for node in tree.body:
        if isinstance(node, ast.ClassDef | ast.FunctionDef) and node.name[0] != "_":
            entries += documented(node, node.name)
    yield from missing_from_page(folder / "python/reticle/torch.html", "reticle.torch", entries)


if __name__ == "__main__":
    docs = Path(sys.argv[1])
    if missing := [*missing_from_headers(docs), *missing_from_python(docs)]:
        sys.exit("\n  ".join(["The API reference lacks:", *missing]))
