"""An agent that is a function of the host, and the host's tools, through the public API."""

import dataclasses
import datetime
import functools
import threading
from typing import Annotated, Literal

import anyio
import msgspec
import pytest

import jumar
from tests.support.lab import once, refusal

pytestmark = [pytest.mark.anyio, once]

DONE = {"summary": "ok"}
SECRET = "canary-0123456789"


def step(more="", role="tools: [read]", top=""):
    roles = f"roles: {{r: {{prompt: You build., write: [src/**], {role}}}}}"
    return f"{top}\n{roles}\nsteps: {{work: {{role: r, prompt: Do it., next: success, {more}}}}}"


async def run(lab, agent, tools=None, binding="mine", **options):
    async with lab.open(providers={"mine": agent}, tools=tools) as system:
        return await system.runner.execute(await lab.admit(system, agent=binding, **{"repo": None, **options}))


def log(lab):
    return lab.rows("invocation", "SELECT kind, text FROM activity ORDER BY rowid")


def calling(replies, *calls):
    async def agent(turn):
        for arguments in calls:
            replies.append(await turn.tools[0].call(**arguments))
        return DONE

    return agent


async def test_its_work_is_journalled_counted_and_held_to_its_scope(lab):
    @dataclasses.dataclass
    class Result:
        summary: str

    turns = []

    async def agent(turn):
        turns.append(turn)
        await turn.said("On it.")
        await turn.called("write", {"path": turn.workspace.name})
        (turn.workspace / ("stray" if len(turns) == 1 else "src/b.py")).write_text("y = 1\n")
        await turn.spent(10, 5, 0.25)
        return Result("ok")

    lab.given(step(role="tools: [read, edit], effort: high"))
    report = await run(lab, agent, binding="mine:big", repo=lab.repo, labels={"tenant": "acme"})
    assert (report.results, lab.changed()) == ({"work": DONE}, ["src/b.py"]), report
    assert (report.usage["tokens"], report.usage["cost"]) == (30, 0.5)
    first, second = turns
    assert (first.model, first.effort, first.labels, first.step) == ("big", "high", {"tenant": "acme"}, "work")
    assert (first.allowed, first.may_write, first.schema["required"]) == (("read", "edit"), True, ["summary"])
    assert "You build." in first.instructions and "stray" in second.prompt
    assert lab.prompts("work") == [first.prompt, second.prompt]
    assert [kind for kind, _ in log(lab)] == ["said", "called"] * 2
    with pytest.raises(RuntimeError, match="has ended"):
        await first.said("Late.")


@pytest.mark.parametrize(("wrong", "code"), [(2, None), (3, "invalid_result")])
async def test_a_wrong_result_gets_two_repairs(lab, wrong, code):
    prompts = []

    async def agent(turn):
        prompts.append(turn.prompt)
        return {"summary": 1} if len(prompts) <= wrong else DONE

    report = await run(lab.given(step("attempts: 1")), agent)
    assert (report.error and report.error.code, len(prompts), report.usage["tokens"]) == (code, 3, None)
    assert "Do it." in prompts[1] and "not valid: summary" in prompts[1]


async def test_an_exception_fails_the_attempt_and_its_secret_is_blanked(lab, monkeypatch):
    async def agent(turn):
        raise KeyError(SECRET)

    monkeypatch.setenv("OPENAI_API_KEY", SECRET)
    report = await run(lab.given(step("attempts: 1")), agent)
    assert report.error.code == "agent_failed" and "raised KeyError: '[credential]'" in report.error.message
    assert "Traceback" in str(log(lab)) and SECRET not in str(log(lab))


async def test_the_timeout_cancels_it(lab):
    async def agent(turn):
        await anyio.sleep_forever()

    assert (await run(lab.given(step("attempts: 1, timeout: 0.01s")), agent)).error.code == "timeout"


@pytest.mark.parametrize("goes_on", ["spent", "called", "tool"])
async def test_past_the_budget_it_is_stopped_even_if_it_catches_errors(lab, goes_on):
    ran = []

    async def agent(turn):
        await turn.spent(10, 5)
        acts = {"spent": lambda: turn.spent(1, 0), "called": lambda: turn.called("a", {}), "tool": turn.tools[0].call}
        try:
            await acts[goes_on]()
        except Exception:  # noqa: BLE001
            ran.append("caught")
        ran.append("on")

    lab.given(step(role="tools: [note]", top="budget: {tokens: 12}"))
    report = await run(lab, agent, {"note": lambda: ran.append("tool")})
    assert (report.status, report.error.code, ran) == ("incomplete", "budget_exhausted", [])


async def test_only_a_process_with_the_frozen_versions_carries_an_interrupted_delivery_on(lab):
    prompts, replies = [], []

    async def stopping(turn):
        (turn.workspace / "src/b.py").write_text("half")
        tasks.cancel_scope.cancel()
        await anyio.sleep_forever()

    async def going_on(turn):
        prompts.append(turn.prompt)
        return await calling(replies, {})(turn)

    lab.given(step(role="tools: [which]"))
    async with lab.open(providers={"mine@1": stopping}, tools={"which@1": lambda: "old"}) as system:
        activation = await lab.admit(system, agent="mine")
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(system.runner.execute, activation)
    new = {"which@2": lambda: "new"}
    refused = await refusal(lab.resume(providers={"mine@2": going_on}, tools=new))
    assert refused.code == "code_missing"
    assert "the provider 'mine@1' (it has 'mine@2'), the tool 'which@1' (it has 'which@2')" in refused.message
    report = await lab.resume(providers={"mine@1": going_on}, tools={"which@1": lambda: "old", **new})
    assert (report.status, replies, lab.file("src/b.py")) == ("success", ["old"], "half")
    assert "already changed" in prompts[0]


async def test_a_process_that_lacks_it_can_still_read_and_cancel(lab):
    async def stopping(turn):
        tasks.cancel_scope.cancel()
        await anyio.sleep_forever()

    lab.given(step())
    async with lab.open(providers={"mine": stopping}) as system, anyio.create_task_group() as tasks:
        tasks.start_soon(system.runner.execute, await lab.admit(system, agent="mine", repo=None))
    assert (await lab.cancel()).status == "cancelled"
    assert "Do it." in lab.prompts("work")[0]


@pytest.mark.parametrize(
    ("workflow", "binding", "code", "why"),
    [
        (step("ask: true"), "mine", "provider_unsupported", "cannot ask"),
        (step("session: keep"), "mine", "provider_unsupported", "cannot go on in a session"),
        (step(role="mcp: {a: {command: [a]}}"), "mine", "provider_unsupported", "cannot use MCP servers"),
        (step(role="tools: [look_up]"), "mine", "code_missing", "Did you mean 'lookup'?"),
        (step(), "mien", "unknown_provider", "Did you mean 'mine'?"),
    ],
)
async def test_what_cannot_work_is_refused_at_admission(lab, workflow, binding, code, why):
    refused = await refusal(run(lab.given(workflow), calling([]), {"lookup": lambda: 1}, binding))
    assert refused.code == code and why in refused.message, refused


async def test_a_script_needs_neither_tools_nor_servers(lab):
    lab.given(step(role="tools: [lookup], mcp: {a: {url: '${UNSET}'}}"), "work: [{result: {summary: ok}}]")
    assert (await lab.run(repo=None)).status == "success"


def takes_a_lock(lock: threading.Thread): ...
def takes_the_unknown(thing: "Missing"): ...  # noqa: F821
def takes_no_keyword(thing, /): ...


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ({"tools": {"a": takes_a_lock}}, "Thread has no JSON Schema"),
        ({"tools": {"a": takes_the_unknown}}, "'Missing' is not defined"),
        ({"tools": {"a": takes_no_keyword}}, "must take a keyword"),
        ({"tools": {"submit_result": lambda: 1}}, "has a tool of that name"),
        ({"tools": {"shell@2": lambda: 1}}, "has a tool of that name"),
        ({"providers": {"claude": calling([])}}, "has a Provider of that name"),
        ({"providers": {"mine": lambda turn: DONE}}, "must be an async function"),
    ],
)
async def test_code_that_cannot_work_is_refused_at_once(lab, given, why):
    with pytest.raises(jumar.Refused, match=why):
        async with lab.open(**given):
            pass


async def test_a_tool_gets_its_arguments_as_their_annotated_types(lab):
    import pydantic

    class Address(pydantic.BaseModel):
        city: str

    class Buyer(pydantic.BaseModel):
        home: Address

    @dataclasses.dataclass
    class Line:
        count: Annotated[int, msgspec.Meta(gt=0)]

    got, replies, offered = [], [], []

    def order(tenant, buyer: Buyer, lines: list[Line], by: datetime.date, speed: Literal["slow", "fast"] = "slow"):
        """Places an order."""
        got.append((tenant, buyer, lines, by, speed, threading.current_thread() is threading.main_thread()))
        return {"for": buyer, "by": by, "lines": (*lines,)}

    good = {"buyer": {"home": {"city": "Köln"}}, "lines": [{"count": 2}], "by": "2030-01-02"}
    bad = ({"lines": [{"count": 0}]}, {"buyer": {}}, {"tenant": "other"})

    async def agent(turn):
        offered.extend(turn.tools)
        return await calling(replies, good, *(good | each for each in bad))(turn)

    await run(lab.given(step(role="tools: [order]")), agent, {"order": functools.partial(order, tenant="acme")})
    assert got == [("acme", Buyer(home=Address(city="Köln")), [Line(2)], datetime.date(2030, 1, 2), "slow", False)]
    assert replies[0] == '{"for":{"home":{"city":"Köln"}},"by":"2030-01-02","lines":[{"count":2}]}'
    assert [reply.partition(",")[0] for reply in replies[1:]] == ["Error: The arguments are wrong"] * 3
    [tool] = offered
    assert (tool.description, tool.schema["required"]) == ("Places an order.", ["buyer", "lines", "by"])
    assert tool.schema["properties"]["speed"] == {"enum": ["fast", "slow"], "default": "slow"}
    assert tool.schema["$defs"].keys() == {"Line", "Address"}


async def test_a_call_is_on_disk_before_it_runs_and_its_key_outlasts_an_attempt(lab):
    calls, stored = [], []

    async def send(to: str, call: jumar.Call):
        calls.append(call)
        stored.append(log(lab)[-1])

    async def agent(turn):
        await calling([], {"to": "a"}, {"to": "b"})(turn)
        (turn.workspace / ("stray" if len(calls) == 2 else "src/b.py")).touch()
        return DONE

    await run(lab.given(step(role="tools: [send]")), agent, {"send": send}, repo=lab.repo, labels={"tenant": "acme"})
    assert stored == [("called", 'send {"to":"a"}'), ("called", 'send {"to":"b"}')] * 2
    assert calls[:2] == calls[2:] and calls[0].key != calls[1].key
    assert (calls[0].labels, calls[0].inputs, calls[0].step) == ({"tenant": "acme"}, {"to": "a"}, "work")


async def test_what_a_tool_raises_or_returns_reaches_the_model_without_secrets(lab, monkeypatch):
    def tool(how: str):
        return {"secret": [SECRET], "object": object(), "half": "\ud800"}[how]

    monkeypatch.setenv("OPENAI_API_KEY", SECRET)
    agent = calling(replies := [], *({"how": how} for how in ("secret", SECRET, "object", "half")))
    assert (await run(lab.given(step(role="tools: [tool]")), agent, {"tool": tool})).status == "success"
    assert replies[:2] == ['["[credential]"]', "Error: KeyError: '[credential]'"]
    assert "has run, but what it returned is not JSON" in replies[2] and replies[3] == "\\ud800"
    assert ("note", "tool failed: KeyError: '[credential]'") in log(lab) and SECRET not in str(log(lab))


async def test_it_is_called_again_for_a_message_that_came_while_it_worked(lab):
    prompts = []

    async def agent(turn):
        prompts.append(turn.prompt)
        if len(prompts) == 1:
            await system.tell("d", "SECOND")
        return {"summary": str(len(prompts))}

    async with lab.given(step()).open(providers={"mine": agent}) as system:
        activation = await lab.admit(system, agent="mine", repo=None)
        await system.tell("d", "FIRST")
        assert (await system.runner.execute(activation)).results == {"work": {"summary": "2"}}
    assert [("FIRST" in each, "SECOND" in each) for each in prompts] == [(True, False), (True, True)]


@pytest.mark.slow
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_the_command_line_lists_what_a_package_needs_and_says_what_it_lacks(lab):
    async def agent(turn): ...

    lab.given(step(role="tools: [bash], mcp: {db: {command: [db]}}"))
    facts = lab.json("validate", lab.package)
    assert (facts["tools"], facts["mcp"]) == (["bash"], ["db"])
    async with lab.given(step(role="tools: [bash]")).open(
        providers={"mine": agent}, tools={"bash": lambda: 1}
    ) as system:
        await lab.admit(system, agent="mine")
    assert "lacks: the provider 'mine', the tool 'bash'" in lab.cli("resume", "d").stderr
    assert lab.cli("status", "d").stdout.count("ready")


async def test_what_is_no_proper_text_is_logged_all_the_same(lab):
    async def agent(turn):
        await turn.said([{"text": "blocks"}])
        await turn.said("half \ud800")
        await turn.called("half \ud800", {"path": turn.workspace.parent, "half": "\ud800"})
        raise ValueError("half \ud800")

    report = await run(lab.given(step("attempts: 1")), agent)
    assert report.error.message.endswith("raised ValueError: half \\ud800"), report
    assert log(lab)[:2] == [("said", "[{'text': 'blocks'}]"), ("said", "half \\ud800")]
