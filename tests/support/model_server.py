"""A model's server on loopback that plays scripted replies and records each request.

    with ModelServer(Call("read", file_path="a.py"), Call("submit_result", summary="ok"), "Done.") as server:
        ...  # base_url = server.url; any key will do

Each request takes the next reply. A string is the model's text and ends its turn, so one follows each `submit_result`.
A function gets the request and gives a reply. Past the last reply the server answers 400, which ends an agent at once.
The request's path picks the wire: Anthropic Messages, OpenAI Responses, chat completions or Gemini's.
"""

import json
import re
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support import gemini_wire, model_wires

TOKENS_PER_REPLY = model_wires.TOKENS_PER_REPLY


class Call:
    """A tool call. An MCP tool may go by its bare name."""

    def __init__(self, tool, /, **arguments):
        self.tool, self.arguments, self.description = tool, arguments, None

    def described_by(self, description):
        """For a tool whose bare name is not its own alone."""
        self.description = description
        return self


@dataclass
class Text:
    text: str
    stop_reason: str = "end_turn"
    usage: bool = True


@dataclass
class Error:
    status: int
    message: str = "scripted error"
    retry_after: int | None = None
    code: str | None = None
    headers: dict = field(default_factory=dict)
    body: dict | None = None
    """In place of the wire's usual form of an error."""


class Drop:
    """Closes the connection in the middle of a reply."""


@dataclass
class Hang:
    """Never replies. `reached` is set when the request has come."""

    reached: threading.Event = field(default_factory=threading.Event)


class Stall(Hang):
    """Begins a reply, and then sends no more."""


@dataclass
class Request:
    headers: dict
    body: dict
    wire: object
    at: float = field(default_factory=time.monotonic)

    @property
    def key(self):
        return (
            self.headers.get("x-api-key")
            or self.headers.get("x-goog-api-key")
            or self.headers.get("authorization", "").removeprefix("Bearer ")
        )

    @property
    def tools(self):
        return {
            re.sub(r".*__|^jumar[-_]|^discovered_tool_", "", tool["name"]): tool for tool in self.wire.tools(self.body)
        }

    @property
    def system(self):
        return "\n".join(_texts(self.wire.system(self.body)))

    @property
    def conversation(self):
        """Every text of every message, tool results included."""
        return "\n".join(_texts(self.wire.messages(self.body)))

    @property
    def latest(self):
        """What came after the model's last reply."""
        messages = self.wire.messages(self.body)
        replied = max((place for place, each in enumerate(messages) if _is_reply(each)), default=-1)
        return "\n".join(_texts(messages[replied + 1 :]))


def _is_reply(message):
    return message.get("role") == "assistant" or message.get("type", "").endswith("_call")


def _texts(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, dict):
        yield from _texts([value.get("text"), value.get("content"), value.get("output")])


class ModelServer(ThreadingHTTPServer):
    daemon_threads = False

    def __init__(self, *replies):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.replies = deque(replies)
        self.fault = None
        """While it is set, every request gets this, and the script stands still."""
        self.requests = []
        self.strays = []
        """Requests that are not for a model. As an agent's proxy, it gets those that are for other hosts."""
        self.closing = threading.Event()

    def add(self, *replies):
        self.replies.extend(replies)

    def failing(self, fault):
        """A reply that begins a lasting fault."""

        def begin(_):
            self.fault = fault
            return fault

        return begin

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.strays.append(f"{self.command} {self.path}")
        with suppress(ConnectionError):
            self.send_error(404)

    do_HEAD = do_CONNECT = do_GET

    def do_POST(self):
        length = int(self.headers["content-length"])
        if len(data := self.rfile.read(length)) < length:
            return None  # The agent was killed while it sent this.
        if not (wire := model_wires.wire_of(self.path) or gemini_wire.wire_of(self.path)):
            return self.do_GET()
        request = Request({name.lower(): value for name, value in self.headers.items()}, json.loads(data), wire)
        self.server.requests.append(request)
        replies = self.server.replies
        reply = self.server.fault or (replies.popleft() if replies else Error(400, "the script has no more replies"))
        if callable(reply):
            reply = reply(request)
        with suppress(ConnectionError):
            if isinstance(reply, Hang):
                if isinstance(reply, Stall):
                    self._stream(Drop(), request)
                reply.reached.set()
                self.server.closing.wait()
            elif isinstance(reply, Error):
                self._refuse(reply, wire)
            else:
                self._stream(Text(reply) if isinstance(reply, str) else reply, request)
        return None

    def _refuse(self, error, wire):
        self.send_response(error.status)
        self.send_header("content-type", "application/json")
        if error.retry_after is not None:
            self.send_header("retry-after", str(error.retry_after))
        for name, value in error.headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(json.dumps(error.body or wire.error(error)).encode())

    def _stream(self, reply, request):
        if isinstance(reply, Call):
            tool = reply.description or request.tools.get(reply.tool, {"name": reply.tool})
            content = {"tool": tool, "arguments": reply.arguments}
        elif isinstance(reply, Text):
            content = {"text": reply.text, "cut": reply.stop_reason == "max_tokens", "counted": reply.usage}
        else:
            content = {}
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        if isinstance(reply, Drop):
            self.send_header("content-length", "1000000")
        self.end_headers()
        events = request.wire.stream(len(self.server.requests), request.body.get("model"), **content)
        # In one write, so that an agent never acts on a reply before it has that reply's usage.
        self.wfile.write("".join(map(_event, [next(events)] if isinstance(reply, Drop) else events)).encode())


def _event(event):
    name, data = event
    head = f"event: {name}\n" if name else ""
    return f"{head}data: {data if isinstance(data, str) else json.dumps(data)}\n\n"
