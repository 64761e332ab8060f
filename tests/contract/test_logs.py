"""The log of the real DeepSeek Harness program. Only the model's replies are scripted."""

import importlib.util
import json
import shutil

from tests.support.lab import once
from tests.support.model_server import Call, ModelServer
from tests.support.programs import require
from tests.support.repos import write

KEY = "sk-canary-0123456789"


@once
def test_the_log_has_each_message_as_the_model_got_it(lab, monkeypatch):
    require(importlib.util.find_spec("deepseek_harness_runtime"), "jumar[dsh]")
    require(shutil.which("bwrap"), "bubblewrap")
    monkeypatch.setenv("DEEPSEEK_API_KEY", KEY)
    lab.given("steps: {work: {role: engineer, prompt: Set the port., next: success}}")
    with ModelServer() as server:
        write(lab.home, {"jumar.toml": f'[providers.dsh]\nbase_url = "{server.url}"\n'})
        server.add(Call("bash", command="echo 80 > src/port", description="Set it"), f"Done, with {KEY}.")
        server.add(Call("submit_result", summary="Set"), "Done.")
        lab.cli(*lab.run_arguments(), "--agent", "dsh:scripted", expect=0)
    (attempt,) = lab.json("logs", "d")["visits"][0]["attempts"]
    told = [(entry["kind"], entry["text"]) for entry in attempt["entries"] if entry["kind"] != "note"]
    assert [kind for kind, _ in told if kind != "instructions"] == ["prompt", "called", "said"] * 2
    received = json.dumps(server.requests[-1].body)
    assert all(json.dumps(text)[1:-1] in received for kind, text in told if kind in ("instructions", "prompt"))
    assert (attempt["agent"]["provider"], attempt["agent"]["model"]) == ("dsh", "scripted")
    assert attempt["agent"]["program_version"] and attempt["usage"]["tokens"] > 0
    shown = lab.cli("logs", "d", expect=0).stdout
    assert ("echo 80 > src/port" in shown, "cost unknown" in shown, KEY in shown) == (True, True, False)
