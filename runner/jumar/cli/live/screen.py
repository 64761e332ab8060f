"""Lines that stay, and below them a region that is drawn again and again.

Between two drawings the cursor rests on an empty line above the region, so erasing downwards is right however a resize
has wrapped the lines, and an echoed key lands where the next drawing wipes it. (Rich's `Live` counts its way up from
below, and leaves debris in both cases.) No mode of the terminal stays changed, so a kill leaves nothing to reset.
"""

import io
import os
from collections.abc import Sequence
from contextlib import suppress

from rich.console import Console
from rich.text import Text

from jumar.cli.text.output import is_in_foreground, note

_ERASE_RIGHT, _ERASE_DOWN = "\x1b[K", "\x1b[J"
_USUAL_MODES = "\x1b[?7h\x1b[?25h"
_UNWRAPPED = "\x1b[?25l\x1b[?7l{}" + _USUAL_MODES
"""With the cursor hidden meanwhile. A line that is wider than it was thought to be is cut, and keeps to its row."""


def size() -> tuple[int, int]:
    """The columns and lines of stderr's terminal, less one column, in which erasing would take a character."""
    columns = lines = 0
    with suppress(OSError):
        columns, lines = os.get_terminal_size(2)
    return max((columns or 80) - 1, 1), lines or 24


class Screen:
    def __init__(self) -> None:
        self._console = Console(file=io.StringIO(), width=80, height=24)
        self._has_colour = not os.environ.get("NO_COLOR")
        self._is_drawn = False

    def draw(self, lasting: Sequence[Text], region: Sequence[Text]) -> None:
        text = "".join(f"{self._ansi(line)}\n" for line in lasting)
        # The screen of a job in the background belongs to the shell.
        if not is_in_foreground(2):
            self._is_drawn = False
        elif region or self._is_drawn:
            text = f"\r{_ERASE_DOWN if lasting or not region else _ERASE_RIGHT}{text}"
            if region:
                lines = "".join(f"\n{self._ansi(line)}{_ERASE_RIGHT}" for line in region)
                text += _UNWRAPPED.format(f"{lines}{_ERASE_DOWN}\x1b[{len(region)}A\r")
            else:
                # At Ctrl-C or Ctrl-Z a terminal drops what it has not shown yet, such as the end of a drawing.
                text = _USUAL_MODES + text
            self._is_drawn = bool(region)
        note(text, end="")

    def _ansi(self, line: Text) -> str:
        if not self._has_colour:
            return line.plain
        whole = self._console.get_style(line.style)
        return "".join((whole + part.style).render(part.text) for part in line.render(self._console))
