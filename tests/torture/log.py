"""A trial's log. Steps, the person and the fault points append to it, and Jumar knows nothing of it."""

import os
from typing import NamedTuple


class Line(NamedTuple):
    life: int
    """Which of the trial's processes wrote it, or started the step that did."""
    kind: str
    text: str


class Log:
    def __init__(self, folder, life):
        self.folder = folder
        self.life = life
        self._descriptor = os.open(folder / "log", os.O_WRONLY | os.O_APPEND | os.O_CREAT)

    def add(self, kind, text=""):
        line = f"{self.life} {kind} {text}".replace("\n", " | ")
        os.write(self._descriptor, f"{line}\n".encode())

    def texts(self, kind):
        return [line.text for line in read(self.folder) if line.kind == kind]


def read(folder):
    """An orphan may write after its owner's successor has begun, so lines are put in the order of lives."""
    fields = (line.split(" ", 2) for line in (folder / "log").read_text().splitlines())
    return sorted((Line(int(life), kind, text) for life, kind, text in fields), key=lambda line: line.life)
