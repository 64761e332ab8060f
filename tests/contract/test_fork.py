"""A fork of a Delivery that the real DeepSeek Harness program worked on. Only the model's replies are scripted."""

import importlib.util
import shutil

from tests.support.lab import once
from tests.support.model_server import Call, ModelServer
from tests.support.programs import require
from tests.support.repos import write


@once
def test_a_fork_keeps_the_agent_with_todays_settings_and_begins_a_new_session(lab, monkeypatch):
    require(importlib.util.find_spec("deepseek_harness_runtime"), "jumar[dsh]")
    require(shutil.which("bwrap"), "bubblewrap")
    monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-canary-0123456789")
    lab.given(
        """
        steps:
          one: {role: reviewer, prompt: EARLIER, session: keep, next: two}
          two: {role: reviewer, prompt: "Go on from {{ steps.one.summary }}", session: keep, next: success}
        """
    )
    with ModelServer() as old:
        write(lab.home, {"jumar.toml": f'[providers.dsh]\nbase_url = "{old.url}"\n'})
        old.add(Call("submit_result", summary="FOUND"), "Done.", Call("submit_result", summary="old"), "Done.")
        lab.cli(*lab.run_arguments(), "--agent", "dsh:scripted", expect=0)
    with ModelServer() as new:
        write(lab.home, {"jumar.toml": f'[agents]\n"*" = "dsh:other"\n[providers.dsh]\nbase_url = "{new.url}"\n'})
        new.add(Call("submit_result", summary="new"), "Done.")
        report = lab.json("fork", "d", "--from", "two")
    assert report["results"] == {"one": {"summary": "FOUND"}, "two": {"summary": "new"}}
    first = new.requests[0]
    assert ("EARLIER" in old.requests[-1].conversation, "EARLIER" in first.conversation) == (True, False)
    assert ("Go on from FOUND" in first.conversation, first.body["model"]) == (True, "scripted")
