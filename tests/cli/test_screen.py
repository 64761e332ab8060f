"""What is sent to a terminal to draw a region, and to take it away."""

import pyte
from rich.text import Text

from jumar.cli.live.screen import Screen


def test_the_cursor_comes_back_though_ctrl_c_dropped_the_end_of_a_drawing(capfdbinary):
    screen = Screen()
    screen.draw([], [Text("work"), Text("footer")])
    drawing = capfdbinary.readouterr().err
    screen.draw([], [])
    closing = capfdbinary.readouterr().err
    shown = pyte.Screen(80, 24)
    pyte.ByteStream(shown).feed(drawing[: drawing.index(b"footer")] + closing)
    assert (shown.cursor.hidden, pyte.modes.DECAWM in shown.mode) == (False, True)
