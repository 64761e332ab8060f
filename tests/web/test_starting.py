"""The page may start only what its home has used, and never starts it twice."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.repos import make_repo, write
from tests.support.web import Served, rests_at

pytestmark = pytest.mark.slow

WORKFLOW = "inputs: {task: string}\nsteps:\n  build: {role: engineer, prompt: Build., next: success}"
REPLIES = "build: [{result: {summary: Built}, usage: {tokens: 7}}]"


@pytest.mark.anyio
async def test_only_what_the_home_has_used_can_be_named_and_a_repeat_is_a_replay(lab):
    # Admitted from Python, so no file is known, and the copy that was frozen runs.
    await lab.given(WORKFLOW, REPLIES).run(inputs={"task": "First"})
    script, repo = f"script:{lab.script}", str(lab.repo)
    lab.script.unlink()
    other = write(lab.folder, {"other.yaml": REPLIES}) / "other.yaml"
    write(lab.repo, {"jumar.toml": '[agents]\nreviewer = "dsh:some-model"'})
    with Served() as served:

        def start(**changes):
            return served.call("POST", "/api/deliveries", json.dumps(run | changes))

        offered = served.get("start")
        package, *shipped = (each["key"] for each in offered["packages"])
        assert ("fix" in shipped, offered["repos"]) == (True, [repo])
        form = served.get(f"start/form?package=fix&repo={repo}")
        assert (form["agents"], "task" in form["inputs"]["required"]) == (["dsh:some-model"], True)
        assert {role["selector"]: role["configured"] for role in form["roles"]}["reviewer"] == "dsh:some-model"

        run = {"id": "new", "package": package, "repo": repo, "inputs": {"task": "@x"}, "agents": {"*": script}}
        for wrong in (
            {"package": str(lab.package)},
            {"package": f"file:{lab.package}/workflow.yaml"},
            {"repo": str(make_repo(lab.folder / "unused"))},
            {"repo": None},
            {"agents": {"*": f"script:{other}"}},
            {"agents": {"*": "codex:default"}},
            {"sandbox": "off"},
        ):
            assert start(**wrong).refusal == (400, "invalid_argument"), wrong
        assert start(id="../x").refusal == (400, "invalid_id")
        assert start(inputs={}).refusal[1] == "input_missing"

        with ThreadPoolExecutor(4) as threads:
            assert {reply.status for reply in threads.map(lambda _: start(), range(4))} == {202}
        assert served.until(rests_at("success"), "new")["inputs"] == {"task": "@x"}
        assert (start().status, start(inputs={"task": "Else"}).refusal) == (202, (409, "id_conflict"))
        for _ in range(2):
            assert served.call("POST", "/api/deliveries/new/fork", '{"id": "f", "tell": "Again"}').status == 202
            served.until(rests_at("success"), "f")
        assert [each["delivery"] for each in served.get("deliveries/ne/related")["forks"]] == ["f"]
        assert served.get("usage")["total"]["tokens"] == 3 * 7
        assert served.order("tell", "f", text="Late").refusal == (409, "already_ended")
