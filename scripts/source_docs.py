"""Reading docstrings and signatures from source code, as Markdown."""

import ast
import inspect
import re
import textwrap
from functools import cache
from itertools import pairwise

SECTION_HEADING = re.compile(r"^(Args|Attributes|Returns|Yields|Raises):\n", re.MULTILINE)
ENTRY_NAME = re.compile(r"^(\**\w+): ", re.MULTILINE)


@cache
def parse_definition(definition: object) -> ast.ClassDef | ast.FunctionDef:
    """Return the syntax tree of a class or a function."""
    return ast.parse(textwrap.dedent(inspect.getsource(definition))).body[0]


def get_field_docstrings(owner: type) -> dict[str, str]:
    """Return the string that follows each annotated attribute in the body of `owner`, or "" if there is none."""
    return {
        node.target.id: join_lines(following.value.value) if isinstance(following, ast.Expr) else ""
        for node, following in pairwise([*parse_definition(owner).body, None])
        if isinstance(node, ast.AnnAssign)
    }


def format_parameters(function: object) -> str:
    """Return the parameters of `function` as written, without `self`, `cls` and annotations."""
    arguments = parse_definition(function).args
    for node in ast.walk(arguments):
        if isinstance(node, ast.arg):
            node.annotation = None
    return re.sub(r"^(self|cls)\b(, )?", "", ast.unparse(arguments))


def format_docstring(docstring: str) -> str:
    """Return a Google-style `docstring` as paragraphs, with a list for each section that has named entries."""
    description, *sections = SECTION_HEADING.split(inspect.cleandoc(docstring))
    paragraphs = list(map(join_lines, description.split("\n\n")))
    for heading, body in zip(sections[::2], sections[1::2], strict=True):
        text, *entries = ENTRY_NAME.split(textwrap.dedent(body))
        if heading != "Args":
            paragraphs.append(f"{heading}: {join_lines(text)}".strip())
        paragraphs.append(
            "\n".join(f"- `{name}`: {join_lines(item)}" for name, item in zip(entries[::2], entries[1::2], strict=True))
        )
    return "\n\n".join(filter(None, paragraphs))


def format_table(header: list[str], rows: list[list[str]]) -> str:
    """Return a table whose cells are Markdown. It is not padded, so that a changed row is one line of a diff."""
    lines = [header, ["---"] * len(header), *([cell.replace("|", r"\|") for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def join_lines(text: str) -> str:
    """Return `text` on one line."""
    return " ".join(text.split())
