"""A drawing in Mermaid and in DOT. Nodes get numbers for names, so that no step's id is ever read as a keyword."""

import re
from collections.abc import Iterator

from jumar.history.drawing.picture import Drawing, DrawnEdge, DrawnNode
from jumar_schemas.snapshot import KINDS

_INK = {"done": "#1a7f37", "failed": "#cf222e", "current": "#0969da"}
_FILL = {"done": "#dafbe1", "failed": "#ffebe9", "current": "#ddf4ff"}
_TEXT = "#1f2328"
_SHAPE_OF: dict[str, str] = {kind.name: kind.shape for kind in KINDS.values()} | {"terminal": "oval"}
_SHAPES = {
    "rounded": ("(%s)", "box"),
    "box": ("[%s]", "box"),
    "slanted": ("[/%s/]", "parallelogram"),
    "hexagon": ("{{%s}}", "hexagon"),
    "stack": ("[[%s]]", "box3d"),
    "note": (">%s]", "note"),
    "oval": ("([%s])", "oval"),
}
"""Each shape in Mermaid and in DOT."""
_MERMAID_ARROWS = {"next": "-->", "event": "-.->", "branch": "---", "call": "-.-"}
# Even in quotes Mermaid reads HTML, Markdown, formulas, icons and directives, so their marks become entities.
_MERMAID_MARKS = re.compile(r"[^\w ,./()=?':-]|\b_|_\b|:(?! )|^[\d-]|(?<=www)\.|(?<=direction) ")
# Mermaid 11 finds formulas and icons even in entities, so a space of no width breaks them up.
_MERMAID_JOINTS = re.compile(r"(?<=\$)(?=\$)|(?<=:)(?=fa-)")
_DOT_LINES = {
    "next": {},
    "event": {"style": "dashed"},
    "branch": {"arrowhead": "none"},
    "call": {"style": "dotted", "arrowhead": "none"},
}


def mermaid(drawing: Drawing) -> str:
    names, lines = _names(drawing), ["flowchart TD"]
    for index, group in enumerate(drawing.groups):
        nodes = [
            names[node.id] + _SHAPES[_SHAPE_OF[node.kind]][0] % _mermaid_text(*_caption(node))
            for node in drawing.nodes
            if node.group == index
        ]
        block = [f"subgraph g{index}[{_mermaid_text(group.name)}]", *_indented(nodes), "end"] if index else nodes
        lines += _indented(block)
    for edge in drawing.edges:
        label = f"|{_mermaid_text(text)}|" if (text := _label(edge)) else ""
        lines.append(f"    {names[edge.source]} {_MERMAID_ARROWS[edge.kind]}{label} {names[edge.target]}")
    for state, ink in _INK.items():
        if marked := [names[node.id] for node in drawing.nodes if node.state == state]:
            lines.append(f"    classDef {state} fill:{_FILL[state]},stroke:{ink},stroke-width:2px,color:{_TEXT}")
            lines.append(f"    class {','.join(marked)} {state}")
    for state in ("done", "failed"):
        if taken := [str(number) for number, edge in enumerate(drawing.edges) if _state(edge) == state]:
            lines.append(f"    linkStyle {','.join(taken)} stroke:{_INK[state]},stroke-width:3px")
    return "\n".join(lines)


def dot(drawing: Drawing) -> str:
    names = _names(drawing)
    lines = [
        'graph [fontname="Helvetica", fontsize="12"]',
        'node [fontname="Helvetica", fontsize="12", margin="0.15,0.08"]',
        'edge [fontname="Helvetica", fontsize="10"]',
    ]
    for index, group in enumerate(drawing.groups):
        nodes = [f"{names[node.id]} {_dot_node(node)}" for node in drawing.nodes if node.group == index]
        cluster = [f"label={_dot_text(group.name)}", 'labeljust="l"', 'color="gray"', *nodes]
        lines += [f"subgraph cluster_{index} {{", *_indented(cluster), "}"] if index else nodes
    for edge in drawing.edges:
        style = dict(_DOT_LINES[edge.kind])
        if text := _label(edge):
            style["label"] = f" {text} "
        if state := _state(edge):
            style |= {"color": _INK[state], "penwidth": "2"}
        lines.append(f"{names[edge.source]} -> {names[edge.target]} {_dot_list(style)}".rstrip())
    return "\n".join(["digraph {", *_indented(lines), "}"])


def _names(drawing: Drawing) -> dict[str, str]:
    return {node.id: f"n{number}" for number, node in enumerate(drawing.nodes)}


def _caption(node: DrawnNode) -> Iterator[str]:
    yield f"{node.name} (x{node.visits})" if node.visits > 1 else node.name
    if node.detail:
        yield f"$ {node.detail}" if node.kind == "command" else node.detail
    if node.max_visits:
        yield f"max_visits: {node.max_visits}"


def _label(edge: DrawnEdge) -> str:
    return f"{edge.label} (x{edge.taken})".strip() if edge.taken > 1 else edge.label


def _state(edge: DrawnEdge) -> str | None:
    return None if not edge.taken else "failed" if edge.kind == "event" else "done"


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def _mermaid_text(*lines: str) -> str:
    broken = (_MERMAID_JOINTS.sub("\N{ZERO WIDTH SPACE}", line) for line in lines)
    return '"' + "<br>".join(_MERMAID_MARKS.sub(lambda mark: f"#{ord(mark[0])};", line) for line in broken) + '"'


def _dot_node(node: DrawnNode) -> str:
    style = {"label": "\n".join(_caption(node)), "shape": _SHAPES[_SHAPE_OF[node.kind]][1]}
    looks = ["rounded"] if _SHAPE_OF[node.kind] == "rounded" else []
    if node.state != "idle":
        looks.append("filled")
        style |= {"color": _INK[node.state], "fillcolor": _FILL[node.state], "penwidth": "2"}
    return _dot_list(style | ({"style": ",".join(looks)} if looks else {}))


def _dot_list(attributes: dict[str, str]) -> str:
    listed = ", ".join(f"{name}={_dot_text(value)}" for name, value in attributes.items())
    return f"[{listed}]" if listed else ""


def _dot_text(text: str) -> str:
    """Graphviz reads backslash escapes and HTML entities in a quoted label."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;").replace("\n", "\\n") + '"'
