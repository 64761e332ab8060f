"""The real `jumar serve` on loopback, and a plain client of it."""

import http.client
import json
import signal
import subprocess
import time
from contextlib import closing
from typing import NamedTuple
from urllib.parse import urlsplit

from tests.support.lab import JUMAR

PATIENCE = 120
"""Seconds to wait for what must happen. Only a failing test spends them."""


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def refusal(self):
        return self.status, self.json["error"]["code"]


class Served:
    def __init__(self, port=0, env=None):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.process = subprocess.Popen([JUMAR, "serve", "--port", str(port), "--json"], text=True, env=env, **pipes)
        self.url = json.loads(self.process.stdout.readline())["url"]
        self.port, self.token = urlsplit(self.url).port, self.url.partition("token=")[2]
        self.errors = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self, how=signal.SIGTERM):
        if self.errors is None:
            self.process.send_signal(how)
            self.errors = self.process.communicate()[1]
            assert (self.process.returncode, "Traceback" in self.errors) == (0, False), self.errors
        return self.errors

    def bare(self, method, path, body=None, **headers):
        """With no token."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)) as connection:
            connection.request(method, path, body, {name.replace("_", "-"): text for name, text in headers.items()})
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read())

    def call(self, method, path, body=None, **headers):
        return self.bare(method, path, body, authorization=f"Bearer {self.token}", **headers)

    def get(self, path):
        reply = self.call("GET", f"/api/{path}")
        assert reply.status == 200, reply.body
        return reply.json

    def order(self, verb, id="d", **body):
        return self.call("POST", f"/api/deliveries/{id}/{verb}", json.dumps(body))

    def answer(self, value, id="d"):
        return self.order("answer", id, request=self.until(asks, id)["report"]["pending"][0]["request"], value=value)

    def until(self, holds, id="d"):
        """Polls as the page does, so a change that leaves the tag as it was is never seen."""
        tag, seen, deadline = "", None, time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            reply = self.call("GET", f"/api/deliveries/{id}", if_none_match=tag)
            if reply.status == 200:
                tag, seen = reply.headers["etag"], reply.json
                if holds(seen):
                    return seen
            time.sleep(0.03)
        raise AssertionError(seen)


def asks(view):
    return view["report"]["pending"]


def rests_at(status):
    return lambda view: view["report"]["status"] == status and not view["duty"]
