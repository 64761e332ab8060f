import time
from urllib.parse import quote

import pytest

from tests.support.web import PATIENCE

pytestmark = pytest.mark.anyio

WORKFLOW = """
inputs: {task: string}
artifacts: {plan: {states: [draft]}}
steps:
  build: {role: engineer, prompt: "Do: {{ inputs.task }}", produces: {plan: draft}, next: check}
  check: {run: echo all well, next: ask}
  ask: {wait: Ship it, next: success}
"""
REPLIES = """
build:
  - {write: {README.md: stray}, result: {summary: Wrong}}
  - {write: {src/a.py: "x = 1\\n", "{{ artifacts.plan.path }}": The plan}, result: {summary: Right}}
"""


async def test_a_delivery_is_told_whole(lab, served):
    await lab.given(WORKFLOW, REPLIES).run(inputs={"task": "Set x"}, id="d-12")
    view = served.get("deliveries/d-")
    assert (view["row"]["title"], view["inputs"], view["report"]["delivery"]) == ("Set x", {"task": "Set x"}, "d-12")
    assert [node["state"] for node in view["drawing"]["nodes"]] == ["done", "done", "current", "idle"]
    assert [(line["name"], line["outcome"], line["changed_files"]) for line in view["timeline"]] == [
        ("build", "rejected", True),
        ("build", "committed", True),
        ("check", "committed", False),
        ("ask", "waiting", False),
    ]
    wrong, right, check, ask = (f"key={quote(line['key'])}" for line in view["timeline"])

    def told(key, kind):
        entries = served.get(f"deliveries/d-12/attempt?{key}")["transcript"]["entries"]
        return "".join(entry["text"] for entry in entries if entry["kind"] == kind)

    def changed(key=""):
        return {file["path"]: file["patch"] for file in served.get(f"deliveries/d-12/diff?{key}")["files"]}

    assert ">Set x<" in told(right, "prompt")
    assert told(check, "output") == "all well\n"
    assert served.get(f"deliveries/d-12/attempt?{wrong}")["attempt"]["result"] == {"summary": "Wrong"}
    assert served.get(f"deliveries/d-12/attempt?{ask}")["visit"]["step"] == "ask"
    assert (list(changed(wrong)), list(changed(right))) == (["README.md"], ["src/a.py"])
    assert "-x = 0\n+x = 1" in changed()["src/a.py"]
    assert [each["version"]["text"] for each in served.get("deliveries/d-12/artifacts")["versions"]] == ["The plan"]
    for route in ("attempt", "diff"):
        assert served.call("GET", f"/api/deliveries/d-12/{route}?key=/9.x/1").refusal == (404, "unknown_attempt")


async def test_the_list_is_filtered_paged_and_sent_only_when_it_has_changed(lab, served):
    lab.given("steps:\n  ask: {wait: Ship it, next: success}")
    for id in "abc":
        await lab.run(id=id, repo=None)
    for _ in range(20):  # the server's scheduler writes too, as it takes note of the three
        tag = served.call("GET", "/api/deliveries").headers["etag"]
        if (status := served.call("GET", "/api/deliveries", if_none_match=tag).status) != 200:
            break
    assert status == 304
    await lab.cancel("b")
    assert served.call("GET", "/api/deliveries", if_none_match=tag).json["counts"]["cancelled"] == 1
    first = served.get("deliveries?status=waiting,intervention&limit=1")
    second = served.get(f"deliveries?status=waiting,intervention&limit=1&before={first['next']}")
    assert ([row["delivery"] for row in first["rows"] + second["rows"]], second["next"]) == (["c", "a"], None)
    assert (first["workflows"], served.get("deliveries?workflow=other")["rows"]) == (["workflow"], [])


@pytest.mark.parametrize("observe", ["deliveries", "all"])
async def test_a_work_shows_its_executions_as_stored_or_as_observed(lab, served, observe):
    await lab.given("steps:\n  ask: {wait: Ship it, next: success}").run(repo=None)
    async with lab.open() as system:
        await system.work.create("An older goal")
        await system.work.create("The goal", id="w")
        await system.work.attach("w", "delivery", {"id": "d"})
    await lab.cancel()
    listed = served.get("works?limit=1")
    assert ([work["objective"] for work in listed["works"]], listed["more"]) == (["The goal"], True)
    assert served.get("works/w")["executions"][0]["projection"]["phase"] == "active"
    seen = served.get(f"works/w?observe={observe}")
    assert seen["executions"][0]["projection"]["outcome"] == "cancelled"
    assert "execution_terminal" in [fact["kind"] for fact in seen["facts"]]


def test_a_running_commands_output_is_shown_but_for_what_may_begin_a_credential(lab, served, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-0123456789abcdef")
    latch = lab.latch()
    command = f'printf "sk-01""23456789abcdef and sk-012345"; {latch.hold}'
    lab.given(f"steps:\n  work: {{run: '{command}', next: success}}").start(*lab.run_arguments())
    latch.wait()
    path, tag, entries = f"/api/deliveries/d/attempt?key={served.get('deliveries/d')['timeline'][0]['key']}", "", []
    deadline = time.monotonic() + PATIENCE
    while not entries and time.monotonic() < deadline:
        if (reply := served.call("GET", path, if_none_match=tag)).status == 200:
            tag, entries = reply.headers["etag"], reply.json["transcript"]["entries"]
    assert [entry["text"] for entry in entries] == ["[credential] and "]
