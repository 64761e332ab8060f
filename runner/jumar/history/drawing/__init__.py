"""A workflow as nodes and labelled edges, with a Delivery's path on it if there is one. Pure."""

from jumar.history.drawing.picture import Drawing, DrawnEdge, DrawnNode, Group, draw

__all__ = ["Drawing", "DrawnEdge", "DrawnNode", "Group", "draw"]
