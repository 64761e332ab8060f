"""The kinds of model that Codex drives: those that call tools from code, older ones, and those it does not know."""

import base64

import pytest

from tests.contract.agents import CODEX
from tests.contract.stage import SUBMIT, on, one_step
from tests.contract.test_sessions import KEPT
from tests.support.model_server import TOKENS_PER_REPLY, Call, Hang

pytestmark = [pytest.mark.anyio, on(CODEX)]


def own_tools(request):
    """As llama-server reads a request: it skips each tool that is not a plain function."""
    functions = {tool["name"]: tool for tool in request.body["tools"] if tool["type"] == "function"}
    names = functions.keys() & {"submit_result", "ask_question"}
    return {name: list(functions[name]["parameters"]["properties"]) for name in names}


async def test_a_local_model_gets_plain_functions_and_a_kept_session_gets_each_steps_own(stage, server):
    stage.given(KEPT)
    server.add(Call("exec_command", cmd="echo y > src/b.py"), Call("ask_question", question="Which port?"))
    assert (await stage.run(agent="codex:local")).status == "waiting"
    server.add(Call("submit_result", port=8080), "Done.", Call("submit_result", names=["a"]), "Done.")
    report = await stage.resume("Take 8080")
    assert report.results == {"work": {"port": 8080}, "more": {"names": ["a"]}} and stage.changed() == ["src/b.py"]
    first, _, _, received, later, _ = server.requests
    assert own_tools(first) == {"submit_result": ["port"], "ask_question": ["question"]}
    assert own_tools(later) == {"submit_result": ["names"]}
    assert "Received." in received.latest and "Take 8080" in later.conversation and "Do the task." in later.conversation
    assert all(tool["type"] == "function" for request in server.requests for tool in request.body["tools"])
    assert report.usage["tokens"] == 6 * TOKENS_PER_REPLY


async def test_a_model_that_is_marked_for_upgrade_is_kept_and_calls_its_tools_directly(stage, server):
    stage.given(one_step())
    server.add(Call("apply_patch", input="*** Begin Patch\n*** Add File: src/b.py\n+y\n*** End Patch"), *SUBMIT)
    assert (await stage.run(agent="codex:gpt-5.5")).status == "success" and stage.changed() == ["src/b.py"]
    assert {request.body["model"] for request in server.requests} == {"gpt-5.5"}


async def test_a_script_that_yields_is_waited_for_and_each_reply_is_logged(stage, server):
    script = 'await yield_control(); await tools.exec_command({cmd: "echo y > src/b.py"})'
    stage.given(one_step())
    server.add(Call("exec", input="this is no script"), Call("exec", input=script), Call("wait", cell_id="2"), *SUBMIT)
    assert (await stage.run()).status == "success" and stage.changed() == ["src/b.py"]
    calls = stage.log("called")
    assert calls[0].startswith("other") and any("echo y" in call for call in calls)


async def test_a_budget_stops_an_agent_whose_scripts_call_no_tool(stage, server):
    stage.given(f"budget: {{tokens: {TOKENS_PER_REPLY}}}\n" + one_step())
    server.add(*[Call("exec", input="text(1)")] * 20, Hang())
    report = await stage.run()
    assert (report.status, stage.attempts()[0]["outcome"]["code"]) == ("incomplete", "budget_exhausted")


@pytest.mark.parametrize(
    ("model", "effort", "sent"),
    [
        ("gpt-6.1-sol", "high", "high"),
        ("gpt-6.1-sol", "max", "max"),
        ("gpt-5.5", "max", "xhigh"),
        ("local", "max", "high"),
    ],
)
async def test_effort_is_the_nearest_that_the_model_has(stage, server, model, effort, sent):
    stage.given(f"roles:\n  engineer: {{prompt: Build., effort: {effort}}}\n" + one_step())
    server.add(*SUBMIT)
    assert (await stage.run(agent=f"codex:{model}")).status == "success"
    assert [request.body["reasoning"]["effort"] for request in server.requests] == [sent] * 2


async def test_an_image_that_it_views_is_logged(stage, server, tmp_path):
    pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
    (image := tmp_path / "pixel.png").write_bytes(base64.b64decode(pixel))
    stage.given(one_step())
    server.add(Call("exec", input=f'image(await tools.view_image({{path: "{image}"}}))'), *SUBMIT)
    assert (await stage.run()).status == "success"
    assert stage.log("called")[0] == f"imageView {image}"
