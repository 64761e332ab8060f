"""Phoenix, a real collector, receives a Delivery's trace, and gives it back through its own API."""

import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support import traced
from tests.support.model_server import Call, ModelServer
from tests.support.programs import require
from tests.support.repos import write

pytestmark = [pytest.mark.parametrize("engine", ["langgraph"]), pytest.mark.timeout(600)]
PHOENIX = Path(sys.prefix, "collector/bin/python")
# Its gRPC port ignores PHOENIX_HOST and would listen on every interface, so that part is switched off.
SERVE = """
from phoenix.server.grpc_server import GrpcServer
make = GrpcServer.__init__
GrpcServer.__init__ = lambda self, *given, **named: make(self, *given, **named | {"disabled": True})
from phoenix.server.main import main
main()
"""


def poll(url, is_ready, server):
    """It tells nobody when it is up or has stored something, so it has to be asked."""
    while server.poll() is None:
        with suppress(OSError), urllib.request.urlopen(url, timeout=30) as reply:
            if is_ready(body := reply.read()):
                return body
        time.sleep(0.2)
    pytest.fail("Phoenix has exited")


@pytest.fixture
def phoenix(tmp_path):
    require(PHOENIX.exists(), "Phoenix (scripts/install-collector)")
    with socket.create_server(("127.0.0.1", 0)) as one:
        port = one.getsockname()[1]
    env = os.environ | {
        "PHOENIX_HOST": "127.0.0.1",
        "PHOENIX_PORT": str(port),
        "PHOENIX_WORKING_DIR": str(tmp_path / "phoenix"),
        "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
        "PHOENIX_TELEMETRY_ENABLED": "false",
        "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    }
    with subprocess.Popen([PHOENIX, "-c", SERVE, "serve"], env=env, cwd=tmp_path) as server:
        try:
            poll(f"http://127.0.0.1:{port}/healthz", bool, server)
            yield f"http://127.0.0.1:{port}", server
        finally:
            server.kill()


def test_the_span_tree_of_a_retry_a_parallel_step_and_a_resume_is_read_back(lab, phoenix, monkeypatch):
    url, server = phoenix
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", f"{url}/v1/traces")
    monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-dummy-0123456789")
    lab.given(traced.WORKFLOW, None, traced.FILES)
    submit = (Call("submit_result", summary="SECRET RESULT"), "Done.")
    with ModelServer(Call("bash", command="touch stray", description="d"), *submit, *submit) as model:
        write(lab.home, {"jumar.toml": f'[providers.dsh]\nbase_url = "{model.url}"\n'})
        lab.cli(*lab.run_arguments(), "--agent", "dsh:scripted", expect=3)
        lab.cli("answer", "d", '{"approved": true}', expect=0)
        lab.cli("resume", "d", expect=0)

    work = """\
    attempt work
      gate work
      invoke_agent engineer
        execute_tool submit_result
      save work
    attempt work!
      invoke_agent engineer
        execute_tool bash
        execute_tool submit_result
"""
    expected = traced.TREE.partition("    attempt work")[0] + work

    def is_whole(body):
        return sum(not traced.is_mark(span["name"]) for span in json.loads(body)["data"]) >= expected.count("\n")

    body = poll(f"{url}/v1/projects/default/spans", is_whole, server)
    spans = json.loads(body)["data"]
    rows = [
        (span["context"]["span_id"], span["parent_id"], span["name"], span["status_code"] == "ERROR") for span in spans
    ]
    assert traced.tree(rows) == expected
    assert (len({span["context"]["trace_id"] for span in spans}), b"SECRET" in body) == (1, False)
    agents = [span["attributes"] for span in spans if span["name"] == "invoke_agent engineer"]
    assert sorted((each["gen_ai.usage.input_tokens"], each["gen_ai.usage.output_tokens"]) for each in agents) == [
        (20, 10),
        (30, 15),
    ]
