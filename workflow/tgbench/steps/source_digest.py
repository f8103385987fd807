"""The digest that keys a user's model: its syntax tree, without layout, comments, docstrings and `CARD`."""

import ast
from functools import cache
from typing import Any

from tgbench.files import hash_json
from tgbench.models.common.registry import UserModel


def hash_user_model(user_model: UserModel) -> str:
    """Return the digest of its source and of the files that it imports; without any, that of its source alone."""
    imported_digests = {path: hash_source(source) for path, source in user_model.imported_sources.items()}
    digest = hash_source(user_model.source)
    return hash_json([digest, imported_digests]) if imported_digests else digest


@cache
def hash_source(source: str) -> str:
    """Return the digest of the syntax tree of `source`, without docstrings and `CARD`."""
    return hash_json(_convert_to_lists(_DocumentationRemover().visit(ast.parse(source))))


def _convert_to_lists(node: Any) -> Any:
    """Return the syntax tree `node` as nested lists. `ast.dump` and `ast.unparse` vary between Python versions."""
    if isinstance(node, ast.AST):
        children = [
            [name, _convert_to_lists(value)]
            for name, value in ast.iter_fields(node)
            if value not in (None, []) and name != "is_lazy"
        ]
        return [type(node).__name__, *children]
    return [_convert_to_lists(item) for item in node] if isinstance(node, list) else repr(node)


class _DocumentationRemover(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) else node

    def visit_Assign(self, node: ast.Assign) -> ast.Assign | None:
        return None if getattr(node.targets[0], "id", None) == "CARD" else node

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        # Early releases of Python 3.12 add empty pieces to format specifications.
        node.values = [piece for piece in node.values if not (isinstance(piece, ast.Constant) and piece.value == "")]
        return self.generic_visit(node)
