"""A program on a real pseudo-terminal, and the screen that a person would see."""

import fcntl
import os
import pty
import subprocess
import termios

import pyte


class Terminal:
    def __init__(self, argv, cwd, columns=100, lines=40, stdout=None, **env):
        self._master, slave = pty.openpty()
        self._screen = pyte.HistoryScreen(columns, lines, history=10_000)
        self._stream = pyte.ByteStream(self._screen)
        self.raw = b""
        self.resize(columns, lines)
        inherited = {name: value for name, value in os.environ.items() if name not in ("NO_COLOR", "COLUMNS", "LINES")}
        self.process = subprocess.Popen(
            list(map(str, argv)),
            cwd=cwd,
            env={**inherited, "TERM": "xterm", "PYTHONIOENCODING": "utf-8", **env},
            stdin=slave,
            stdout=stdout or slave,
            stderr=slave,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(slave)

    @property
    def lines(self):
        """With those that have scrolled away."""
        gone = ("".join(line[column].data for column in sorted(line)) for line in self._screen.history.top)
        return "\n".join(line.rstrip() for line in (*gone, *self._screen.display)).rstrip().split("\n")

    @property
    def text(self):
        return "\n".join(self.lines)

    def resize(self, columns, lines):
        self._screen.resize(lines, columns)
        termios.tcsetwinsize(self._master, (lines, columns))

    def type(self, keys):
        os.write(self._master, keys.encode())

    def until(self, *texts):
        """Gives the screen once a whole drawing shows them all."""
        while self._screen.cursor.hidden or not all(text in self.text for text in texts):
            assert self._read(), f"{texts} never came:\n{self.text}"
        return self.text

    def answer(self, prompt, keys):
        """Once the cursor stands after the prompt."""
        while not self._screen.display[self._screen.cursor.y][: self._screen.cursor.x].endswith(prompt):
            assert self._read(), f"{prompt!r} never came:\n{self.text}"
        self.type(keys)
        self._read()

    def finish(self):
        while self._read():
            pass
        assert "Traceback" not in self.text, self.text
        assert not self._screen.cursor.hidden
        return self.process.wait()

    def close(self):
        os.close(self._master)
        self.process.terminate()
        self.process.wait()

    def _read(self):
        try:
            data = os.read(self._master, 65536)
        except OSError:
            return False
        self.raw += data
        self._stream.feed(data)
        return bool(data)
