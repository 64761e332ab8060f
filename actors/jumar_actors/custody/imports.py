"""The outside packages that a source file imports. When in doubt it leaves one out."""

import ast
import re
from collections.abc import Iterator

_NODE_COMMENT = re.compile(rb"(?m)^[ \t]*(?://|/?\*).*")
_NODE_IMPORT = re.compile(
    rb"""(?m)(?:\b(?:require|import)\(|^[ \t]*import|^[ \t]*(?:import|export|\}).*?\bfrom)\s*"""
    rb"""['"]((?:@[\w.-]+/)?[\w.-]+)['"/]"""
)
_IN_NODE = re.compile(
    rb"assert|buffer|console|constants|crypto|dns|domain|events|fs|https?|module|net|os|path|process|punycode"
    rb"|querystring|readline|stream|string_decoder|sys|timers|tls|tty|url|util|vm|zlib"
)
"""Node's own modules that npm has packages for. Node's win."""


def of_python(source: bytes) -> set[bytes]:
    """`a.b` also gives `a`. Not those that it can do without, nor those of a script that declares its own (PEP 723)."""

    def below(node: ast.AST) -> Iterator[str]:
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield from (f"{node.module}.{each.name}" for each in node.names)
        elif not isinstance(node, ast.Try | ast.expr):
            for child in ast.iter_child_nodes(node):
                yield from below(child)

    if b"# /// script" in source:
        return set()
    try:
        names = (name.encode().split(b".") for name in below(ast.parse(source)))
        return {b".".join(parts[: end + 1]) for parts in names for end in range(len(parts))}
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return set()


def of_node(source: bytes) -> set[bytes]:
    return {name for name in _NODE_IMPORT.findall(_NODE_COMMENT.sub(b"", source)) if not _IN_NODE.fullmatch(name)}
