"""A model's server on loopback that plays scripted replies, on the Anthropic Messages wire, and records each request.

    with ModelServer(Call("read", file_path="a.py"), Call("submit_result", summary="ok"), "Done.") as server:
        ...  # base_url = server.url; any key will do

Each request takes the next reply. A string is the model's text and ends its turn, so one follows each `submit_result`.
A function gets the request and gives a reply. Past the last reply the server answers 400, which ends an agent at once.
"""

import json
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_TOKENS, OUTPUT_TOKENS = 10, 5
TOKENS_PER_REPLY = INPUT_TOKENS + OUTPUT_TOKENS


class Call:
    """A tool call. An MCP tool may go by its bare name."""

    def __init__(self, tool, /, **arguments):
        self.tool, self.arguments = tool, arguments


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


class Drop:
    """Closes the connection in the middle of a reply."""


@dataclass
class Hang:
    """Never replies. `reached` is set when the request has come."""

    reached: threading.Event = field(default_factory=threading.Event)


@dataclass
class Request:
    headers: dict
    body: dict

    @property
    def tools(self):
        return {tool["name"].rpartition("__")[2]: tool for tool in self.body.get("tools", ())}

    @property
    def system(self):
        return "\n".join(_texts(self.body.get("system")))

    @property
    def conversation(self):
        """Every text of every message, tool results included."""
        return "\n".join(_texts(self.body["messages"]))

    @property
    def latest(self):
        """What came after the model's last reply."""
        messages = self.body["messages"]
        replied = max((place for place, each in enumerate(messages) if each["role"] == "assistant"), default=-1)
        return "\n".join(_texts(messages[replied + 1 :]))


def _texts(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, dict):
        yield from _texts([value.get("text"), value.get("content")])


class ModelServer(ThreadingHTTPServer):
    daemon_threads = False

    def __init__(self, *replies):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.replies = deque(replies)
        self.requests = []
        self.closing = threading.Event()

    def add(self, *replies):
        self.replies.extend(replies)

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

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        request = Request({name.lower(): value for name, value in self.headers.items()}, body)
        self.server.requests.append(request)
        reply = self.server.replies.popleft() if self.server.replies else Error(400, "the script has no more replies")
        if callable(reply):
            reply = reply(request)
        with suppress(ConnectionError):
            if isinstance(reply, Hang):
                reply.reached.set()
                self.server.closing.wait()
            elif isinstance(reply, Error):
                self._refuse(reply)
            else:
                self._stream(Text(reply) if isinstance(reply, str) else reply, request)

    def _refuse(self, error):
        self.send_response(error.status)
        self.send_header("content-type", "application/json")
        if error.retry_after is not None:
            self.send_header("retry-after", str(error.retry_after))
        self.end_headers()
        self.wfile.write(json.dumps({"type": "error", "error": {"type": "error", "message": error.message}}).encode())

    def _stream(self, reply, request):
        def send(kind, **data):
            self.wfile.write(f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n".encode())

        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        number, counted = len(self.server.requests), getattr(reply, "usage", True)
        message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": request.body["model"]}
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": 0} if counted else {}
        send("message_start", message={**message, "content": [], "usage": usage})
        if isinstance(reply, Drop):
            return
        if isinstance(reply, Call):
            name = request.tools.get(reply.tool, {"name": reply.tool})["name"]
            block = {"type": "tool_use", "id": f"toolu_{number}", "name": name, "input": {}}
            delta, stop = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}, "tool_use"
        else:
            block = {"type": "text", "text": ""}
            delta, stop = {"type": "text_delta", "text": reply.text}, reply.stop_reason
        send("content_block_start", index=0, content_block=block)
        send("content_block_delta", index=0, delta=delta)
        send("content_block_stop", index=0)
        send("message_delta", delta={"stop_reason": stop}, usage={"output_tokens": OUTPUT_TOKENS} if counted else {})
        send("message_stop")
