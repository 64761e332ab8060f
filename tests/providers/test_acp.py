"""The parts of ACP that the real agent of the contract suite does not use, against a small one that plays a script."""

import json
import sys
import time
from pathlib import Path

import pytest
from msgspec.structs import replace

from jumar_actors.kernel.signing import Signer
from jumar_actors.providers import conversation
from jumar_actors.providers.registry import Providers, open_realm
from jumar_schemas.errors import Refused
from jumar_schemas.reports import Usage
from jumar_schemas.workspace import Capability
from tests.invocation.rig import SIGNER
from tests.support.repos import write

pytestmark = pytest.mark.anyio
AGENT = """
import json, os, subprocess, sys
def send(**message): print(json.dumps(message), flush=True)
script, log = json.loads(sys.argv[1]), open(sys.argv[2], "a", buffering=1)
print(json.dumps({"argv": sys.argv[3:], "home": os.listdir()}), file=log)
for line in sys.stdin:
    log.write(line)
    asked = json.loads(line)
    server = (asked["params"].get("mcpServers") or [globals().get("server")])[0]
    for step in script.get(asked["method"], [{"result": {}}]) if "id" in asked else ():
        if "tool" in step:
            call = json.dumps({"id": 1, "method": "tools/call", "params": step["tool"]}) + "\\n"
            subprocess.run([server["command"], *server["args"]], input=call.encode(), capture_output=True)
        elif "replace" in step:
            with open("new", "w") as file: file.write(step["by"])
            os.replace("new", step["replace"])
        elif "update" in step:
            send(method="session/update", params=step)
        elif "toolCall" in step:
            send(id="p", method="session/request_permission", params=step)
            log.write(sys.stdin.readline())
        else:
            send(id=asked["id"], **step)
"""
HELLO = {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}}


@pytest.fixture
def anyio_backend():
    return "trio"


def says(text):
    return {"update": {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}}


def ends(reason="end_turn", **more):
    return {"result": {"stopReason": reason, **more}}


RESULT = says('{"summary": "ok"}')


def scripted(rig, *prompt, model="default", hello=HELLO, more=(), settings=(), **methods):
    script = {"initialize": [{"result": hello}], "session/new": [{"result": {"sessionId": "s"}}]}
    script |= {f"session/{name}": steps for name, steps in {"prompt": prompt, **methods}.items()}
    command = [sys.executable, "-S", "-c", AGENT, json.dumps(script), str(rig.root / "log"), *more]
    return Providers({"acp": {"command": command, **dict(settings)}}, "jumar.toml").bind("acp", model)


def heard(rig):
    return [json.loads(line) for line in (rig.root / "log").read_text().splitlines()]


async def test_an_agent_with_no_tools_gives_its_result_as_text_with_usage_and_its_own_login(rig):
    write(Path.home(), {".auth.json": '{"token": "login-canary-0123"}', ".instructions": "PLANTED"})
    cost = {"update": {"sessionUpdate": "usage_update", "cost": {"amount": 0.5, "currency": "USD"}}}
    replies = says('{"summary":'), says(' "login-canary-0123"}'), cost, ends(usage={"totalTokens": 7})
    agent = scripted(rig, *replies, model="m-1", more=["-m={model}"], settings={"login_files": [".auth.json"]})
    async with rig.running():
        done = await rig.start(rig.dispatch(agent))
    assert (done.result, done.spent) == ({"summary": "[credential]"}, Usage(7, 0.5, 7, 0.5))
    started, *_, prompt = heard(rig)
    assert started["argv"] == ["-m=m-1"] and ".auth.json" in started["home"] and ".instructions" not in started["home"]
    text = prompt["params"]["prompt"][0]["text"]
    assert text.startswith("You are the engineer.") and '"required":["summary"]' in text.replace(" ", "")


@pytest.mark.slow
async def test_a_login_that_the_agent_renews_by_replacing_its_file_is_renewed_for_the_user(rig):
    login = write(Path.home(), {".auth.json": '{"token": "old-canary-0123"}'}) / ".auth.json"
    renew = {"replace": ".auth.json", "by": '{"token": "new-canary-0123"}'}
    replies = renew, says('{"summary": "new-canary-0123"}'), ends()
    async with rig.running():
        done = await rig.start(rig.dispatch(scripted(rig, *replies, settings={"login_files": [".auth.json"]})))
    assert (login.read_text(), done.result) == (renew["by"], {"summary": "[credential]"})


async def test_permission_follows_the_roles_tools_and_scope(rig):
    options = [{"optionId": kind, "kind": kind} for kind in ("allow_always", "allow_once", "reject_once")]
    wishes = [
        {"toolCall": {"kind": kind}, "options": options} for kind in ("read", "edit", "fetch", "execute", "other")
    ]
    wishes.append({"toolCall": {"kind": "edit"}, "options": options[:2]})
    submit = {"tool": {"name": "submit_result", "arguments": {"summary": "ok"}}}
    async with rig.running():
        done = await rig.start(rig.dispatch(scripted(rig, *wishes, submit, ends()), access="read"))
    rulings = [each["result"]["outcome"].get("optionId") for each in heard(rig) if each.get("id") == "p"]
    assert rulings == ["allow_once", "reject_once", "reject_once", "allow_once", "reject_once", None]
    assert (done.result, done.spent.tokens, done.spent.cost) == ({"summary": "ok"}, None, None)


def call(id, update="tool_call", **fields):
    return {"update": {"sessionUpdate": update, "toolCallId": id, **fields}}


def asks(id, **fields):
    options = [{"optionId": kind, "kind": kind} for kind in ("allow_once", "reject_once")]
    return {"toolCall": {"toolCallId": id, **fields}, "options": options}


async def test_permission_goes_by_all_that_was_said_of_a_call_and_the_unknown_is_refused(rig):
    refused = [
        *(call("a", title="make", kind="execute"), asks("a")),
        *(call("b", title="Tool"), call("b", "tool_call_update", kind="execute"), asks("b")),
        *(call("c", title="make", kind="execute"), asks("c", kind="read")),
        *(call("d", title="Look", kind="read"), call("d", "tool_call_update", status="completed"), asks("d")),
        *(asks("never named"), asks("e", kind="switch_mode"), asks("f", title="./submit_result")),
        asks("g", title="submit_result", kind="execute"),
    ]
    allowed = [
        *(call("h", title="Look", kind="read"), asks("h"), asks("h", kind="other")),
        *(call("i", title="mcp__jumar__submit_result", kind="other"), asks("i")),
        asks("j", title="submit_result (jumar MCP Server)"),
    ]
    async with rig.running():
        await rig.start(rig.dispatch(scripted(rig, *refused, *allowed, RESULT, ends()), tools=("read",)))
    rulings = [each["result"]["outcome"]["optionId"] for each in heard(rig) if each.get("id") == "p"]
    assert rulings == ["reject_once"] * 8 + ["allow_once"] * 4


def context(used):
    return {"update": {"sessionUpdate": "usage_update", "used": used, "size": 1000}}


@pytest.mark.parametrize(("more", "tokens"), [([], None), ([context(50)], None), ([context(30)], 60)])
async def test_a_call_is_logged_once_with_its_input_and_a_part_of_the_tokens_is_no_total(rig, more, tokens):
    pieces = [
        call("a", title="bash", kind="execute", status="pending", rawInput={}),
        call("a", "tool_call_update", title="Build it", status="in_progress", rawInput={"command": "make"}),
        call("a", "tool_call_update", status="completed", rawInput={"command": "make"}),
    ]
    agent = scripted(rig, *pieces, *more, RESULT, ends(usage={"totalTokens": 60, "inputTokens": 50}))
    async with rig.running():
        done = await rig.start(rig.dispatch(agent))
    assert rig.rows("SELECT text FROM activity WHERE kind = 'called'") == [('bash {"command":"make"}',)]
    assert done.spent.tokens == tokens


def setting(category, *values):
    return {
        "id": f"the-{category}",
        "category": category,
        "options": [{"name": each, "value": each} for each in values],
    }


@pytest.mark.parametrize(("effort", "sent"), [("low", "low"), ("medium", "high"), ("max", "xhigh")])
async def test_the_model_and_the_nearest_effort_are_set(rig, effort, sent):
    offer = {
        "sessionId": "s",
        "models": {"currentModelId": "a", "availableModels": [{"modelId": "b", "name": "Model B"}]},
        "configOptions": [setting("thought_level", "off", "low", "high", "xhigh")],
    }
    agent = scripted(rig, RESULT, ends(), model="Model B", new=[{"result": offer}])
    async with rig.running():
        await rig.start(rig.dispatch(replace(agent, effort=effort)))
    sent_with = {each.get("method"): each.get("params") for each in heard(rig)}
    assert sent_with["session/set_model"] == {"sessionId": "s", "modelId": "b"}
    assert sent_with["session/set_config_option"] == {"sessionId": "s", "configId": "the-thought_level", "value": sent}


async def test_history_that_a_loaded_session_plays_back_is_no_result(rig):
    ask = {"tool": {"name": "ask_question", "arguments": {"question": "Which?"}}}
    async with rig.running():
        asked = await rig.start(rig.dispatch(scripted(rig, ask, says("Waiting.")), questions=1))
        agent = scripted(rig, ends(), load=[says('{"summary": "old"}'), {"result": None}])
        failed = await rig.go_on(rig.dispatch(agent, questions=1), asked.turn, "This")
    assert (asked.question, failed.code) == ("Which?", "invalid_result")
    assert {"session/cancel", "session/load"} <= {each.get("method") for each in heard(rig)}


def refusal(message, code=-32603):
    return {"error": {"code": code, "message": message}}


@pytest.mark.parametrize(
    ("ending", "reason", "why"),
    [
        (refusal("Log in", -32000), "refused", "Check the API key"),
        (refusal("HTTP 403: no"), "refused", "answered 403"),
        (refusal("You exceeded your quota. Please check your plan and billing details."), "refused", "Add credit"),
        (refusal("status 529 for your API key"), "outage", "answered 529"),
        (refusal("connect ECONNREFUSED 127.0.0.1:401"), "outage", "no whole reply"),
        (refusal("Rate limit exceeded. Try again later.", 429), "usage_limit", "answered 429"),
    ],
)
async def test_what_time_or_a_person_can_fix_keeps_the_attempt(rig, ending, reason, why):
    async with rig.running():
        paused = await rig.start(rig.dispatch(scripted(rig, RESULT, ending)))
    assert paused.hold.reason == reason and why in paused.hold.why


@pytest.mark.parametrize(
    ("words", "seconds"), [("Please retry in 94.5s.", 94.5), ("It will reset after 4h3m2s.", 14_582)]
)
async def test_a_limit_lasts_as_long_as_its_words_say(rig, words, seconds):
    began = time.time()
    async with rig.running():
        paused = await rig.start(rig.dispatch(scripted(rig, refusal(f"You have exhausted your quota. {words}"))))
    assert paused.hold.is_stated and began <= paused.hold.until - seconds <= time.time() + 1


@pytest.mark.parametrize(
    ("ending", "options", "retryable", "why"),
    [
        (refusal("no route to 127.0.0.1:401"), {}, True, "no route"),
        (refusal("The context window is full"), {}, True, "token limit"),
        (ends("refusal"), {}, False, "refusal"),
        (ends("max_turn_requests"), {}, True, "cut short"),
        (ends(), {"model": "m-1"}, False, "offers no model 'm-1'. Bind one of: default"),
        (ends(), {"hello": {"protocolVersion": 2}}, False, "version 2 of ACP"),
        (ends(), {"hello": {"protocolVersion": 1}}, False, "resumes = false"),
        (ends(), {"hello": []}, False, "cannot read"),
    ],
)
async def test_failures_are_sorted(rig, ending, options, retryable, why):
    async with rig.running():
        failed = await rig.start(rig.dispatch(scripted(rig, says('{"summary": "ok"}'), ending, **options), questions=1))
    assert failed.retryable == retryable and why in failed.why


async def test_a_program_that_never_answers_fails_the_attempt(rig, monkeypatch):
    monkeypatch.setattr(conversation, "START_TIMEOUT", 0.1)
    agent = Providers({"acp": {"command": ["sleep", "600"]}}, "jumar.toml").bind("acp", "default")
    async with rig.running():
        assert "did not start within" in (await rig.start(rig.dispatch(agent))).why


async def test_a_gateways_key_does_not_go_to_the_vendor_after_a_resume(rig, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the-vendors-key")
    agent = scripted(rig, settings={"api_key_env": "OPENAI_API_KEY"})
    monkeypatch.setenv("OPENAI_API_KEY", "the-gateways-key")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/v1")
    with pytest.raises(Refused, match="unset OPENAI_BASE_URL"):
        open_realm(agent)


async def test_only_the_signed_capability_lets_an_agent_write(rig):
    options = [{"optionId": kind, "kind": kind} for kind in ("allow_once", "reject_once")]
    agent = scripted(rig, {"toolCall": {"kind": "edit"}, "options": options}, RESULT, ends())
    task = rig.dispatch(agent, access="read")
    authority = task.capability.authority

    async with rig.running():
        for change in ({"also_writes": True}, {"access": "write"}):
            wider = replace(authority, **change)
            for signature in (task.capability.signature, Signer(b"another home").sign(wider)):
                with pytest.raises(Refused, match="was not signed in this home"):
                    await rig.start(replace(task, capability=Capability(wider, signature)))
        with pytest.raises(Refused, match="is for another attempt"):
            await rig.start(replace(task, capability=rig.dispatch(agent, "/2.other/1").capability))
        assert not (rig.root / "log").exists()

        async def may_edit(task):
            await rig.start(task)
            return [each for each in heard(rig) if each.get("id") == "p"][-1]["result"]["outcome"]["optionId"]

        assert await may_edit(replace(task, tools=("edit", "shell"), artifacts=(("plan", "plan.md"),))) == "reject_once"
        granted = replace(authority, attempt="/3", also_writes=True)
        signed = Capability(granted, SIGNER.sign(granted))
        assert await may_edit(rig.dispatch(agent, "/3", capability=signed)) == "allow_once"
