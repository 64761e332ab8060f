import re

import pytest

from tests.contract.agents import CLAUDE, KEY, NATIVE
from tests.contract.stage import SUBMIT, on, one_step
from tests.support.model_server import TOKENS_PER_REPLY, Call, Hang, Text

pytestmark = pytest.mark.anyio
DUTY = "Keep {{{model}}}, é, 🧗 and \u2028 as they are."


async def test_it_edits_and_the_journal_keeps_what_was_sent_done_and_spent(stage, agent, server):
    roles = "roles:\n  engineer: {prompt: {file: duty.md}, write: ['src/**'], skills: [tidy]}\n"
    skill = "---\nname: tidy\ndescription: Tidying\n---\nSort the imports."
    files = {"duty.md": f"{{% raw %}}{DUTY}{{% endraw %}}", "tidy/SKILL.md": skill, "tidy/order.txt": "by length"}
    stage.given(roles + one_step(), files=files)

    def read_skill(request):
        return agent.read(re.search("Its files are in `(.*?)`", request.conversation)[1] + "/order.txt")

    server.add(stage.create("src/b.py", "y = 1"), agent.shell("echo 'x = 1' > src/a.py"), read_skill, *SUBMIT)
    report = await stage.run()
    assert (report.status, report.results) == ("success", {"work": {"summary": "ok"}}), report
    assert (stage.file("src/a.py"), stage.file("src/b.py")) == ("x = 1", "y = 1")
    assert stage.changed() == ["src/a.py", "src/b.py"] and stage.worktree != stage.repo

    first, [sent] = server.requests[0], stage.sent()
    assert (first.key, first.body["model"]) == (KEY, agent.model.lower())
    assert "Sort the imports." in sent["text"] and sent["text"] in first.conversation
    assert DUTY in sent.get("instructions", sent["text"]) and sent.get("instructions", "") in first.system
    assert "by length" in server.requests[3].latest

    assert report.usage["tokens"] == (5 * TOKENS_PER_REPLY if agent.counts_tokens else None)
    assert report.usage["cost"] == (pytest.approx(5 * (10 * 3 + 5 * 15) / 1e6) if agent is CLAUDE else None)
    calls = stage.log("called")
    assert "b.py" in calls[0] and "x = 1" in calls[1] and calls[-1].startswith("submit_result")
    assert stage.log("said") == ["Done."]
    identity = f"{agent.name} {agent.version}, model {agent.model}"
    assert stage.log("note") == [identity]
    assert [event.text for event in stage.events if event.kind == "activity"] == [identity, *calls, "Done."]
    assert stage.attempts()[0].items() >= {"program_version": agent.version, "reported_model": agent.model}.items()
    assert stage.briefs("work")[0]["agent"].items() >= {"provider": agent.name, "model": agent.model}.items()
    assert not list((stage.home / "invocation/sessions").iterdir())


async def test_a_read_only_role_writes_an_artifact_that_stays_out_of_git(stage, server):
    text = one_step("produces: {notes: done}", role="reviewer")
    stage.given(
        "artifacts: {notes: {states: [working, done]}}\noutputs: {notes: '{{ artifacts.notes.text }}'}\n" + text
    )

    def write_it(request):
        return stage.create(re.search("Write it to `(.*?)`", request.conversation)[1], "Fine.")(request)

    server.add(write_it, *SUBMIT)
    report = await stage.run()
    assert (report.outputs, report.publication.state) == ({"notes": "Fine.\n"}, "unchanged"), report


async def test_invariant_6_a_result_is_repaired_in_the_same_session_twice_at_most(stage, server):
    stage.given(one_step(attempts=2))
    server.add(Call("submit_result", summary=3), "Done.", "All done!", '{"a": 1} {"b": 2}')
    server.add("Nearly.", 'I found that {"summary": "in prose"} fits.')
    report = await stage.run()
    assert report.results == {"work": {"summary": "in prose"}}, report
    _, _, repair, again, second, _ = server.requests
    assert "summary: 3 is not of type" in repair.latest and "no result" in again.latest
    assert "Do the task." in again.conversation and "All done!" not in second.conversation
    assert [attempt["outcome"].get("code") for attempt in stage.attempts()] == ["invalid_result", None]
    assert len(stage.sent()) == 5


async def test_a_line_of_five_megabytes_ends_in_fenced_json_and_unknown_usage_stays_unknown(stage, server):
    stage.given(one_step())
    server.add(Text("long " * 1_000_000 + '\n```json\n{"summary": "fenced"}\n```', usage=False))
    report = await stage.run()
    assert report.results == {"work": {"summary": "fenced"}}, report
    assert report.usage == {"tokens": None, "cost": None}


@on(*NATIVE)
async def test_a_budget_of_tokens_stops_the_agent(stage, agent, server):
    stage.given(f"budget: {{tokens: {TOKENS_PER_REPLY}}}\n" + one_step())
    server.add(*(agent.shell(f"echo {number}") for number in range(3)), Hang())
    report = await stage.run()
    assert (report.status, stage.attempts()[0]["outcome"]["code"]) == ("incomplete", "budget_exhausted")


@on(CLAUDE)
async def test_a_budget_of_cost_stops_the_agent(stage, agent, server):
    stage.given("budget: {cost: 0.0002}\n" + one_step())
    server.add(*(agent.shell(f"echo {number}") for number in range(50)))
    report = await stage.run()
    assert report.status == "incomplete" and "the budget for cost" in stage.attempts()[0]["outcome"]["why"]


@on(CLAUDE)
async def test_the_cost_of_a_model_with_no_known_price_is_unknown(stage, server):
    stage.given(one_step())
    server.add(*SUBMIT)
    assert (await stage.run(agent="claude:local")).usage == {"tokens": 2 * TOKENS_PER_REPLY, "cost": None}
