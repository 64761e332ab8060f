"""The scripted model server behind the paths of Bedrock and Vertex. Foundry speaks plain Messages."""

import base64
import io
import json
import re
import struct
import zlib

from tests.support.model_server import ModelServer

_MODEL = re.compile(r"/models?/(.*)(:streamRawPredict|/invoke-with-response-stream)")


class CloudServer(ModelServer):
    def __init__(self):
        super().__init__()
        self.paths = []
        self.RequestHandlerClass = type("Handler", (_Front, self.RequestHandlerClass), {})


class _Front:
    def do_POST(self):
        self.server.paths.append(self.path)
        if not (found := _MODEL.search(self.path)):
            return super().do_POST()
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        data = json.dumps({**body, "model": found[1]}).encode()
        self.headers.replace_header("content-length", str(len(data)))
        streams = self.rfile, self.wfile
        self.path, self.rfile, self.wfile = "/messages", io.BytesIO(data), io.BytesIO()
        super().do_POST()
        reply, (self.rfile, self.wfile) = self.wfile.getvalue(), streams
        if "invoke" in found[2]:
            head = reply.partition(b"\r\n\r\n")[0].replace(b"text/event-stream", b"application/vnd.amazon.eventstream")
            reply = head + b"\r\n\r\n" + b"".join(map(_frame, re.findall(rb"(?m)^data: (.*)", reply)))
        return self.wfile.write(reply)


def _frame(event):
    """In AWS's event stream encoding."""
    texts = {b":event-type": b"chunk", b":message-type": b"event", b":content-type": b"application/json"}
    headers = b"".join(
        bytes([len(name)]) + name + struct.pack(">BH", 7, len(text)) + text for name, text in texts.items()
    )
    payload = json.dumps({"bytes": base64.b64encode(event).decode()}).encode()
    return _checked(_checked(struct.pack(">II", 16 + len(headers) + len(payload), len(headers))) + headers + payload)


def _checked(data):
    return data + struct.pack(">I", zlib.crc32(data))
