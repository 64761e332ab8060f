"""Writes all that Jumar promises to tests/release/surface.txt, or to the file that is named."""

import sys
from pathlib import Path

from tests.release.surface import codes, grammar, outputs, python

HEADING = """\
# What Jumar promises, one thing to a line. Removing or changing a line breaks a promise; adding one makes another.
# Written by: python -m tests.release.surface
"""
SECTIONS = {
    "python": python.lines,
    "command": grammar.commands,
    "exit": lambda: sorted(grammar.exits(), key=lambda line: int(line.split()[0])),
    "json": outputs.lines,
    "error": codes.error_codes,
    "route": grammar.routes,
    "workflow": grammar.workflow_keys,
    "template": grammar.template_names,
    "script": grammar.script_keys,
    "case": grammar.case_keys,
    "batch": grammar.batch_keys,
    "jumar.toml": grammar.settings_keys,
    "variable": codes.variables,
    "shipped": lambda: sorted(grammar.shipped()),
    "extra": grammar.extras,
}


def main(file=Path(__file__).parents[1] / "surface.txt"):
    sections = ("".join(f"{name} {line}\n" for line in dict.fromkeys(lines())) for name, lines in SECTIONS.items())
    Path(file).write_text("\n".join([HEADING, *sections]))


if __name__ == "__main__":
    main(*sys.argv[1:])
