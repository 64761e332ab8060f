"""What Invocation does for any Provider, and for one that is a program."""

import os
import re

import pytest
from msgspec.structs import replace

from jumar_actors.providers import catalog, registry
from jumar_actors.providers.errors import InvalidResult, model_error
from jumar_actors.providers.interface import AgentProvider
from jumar_actors.providers.registry import Providers
from jumar_schemas.activation import Agent
from jumar_schemas.channels.host_invocation import OpenRealms
from jumar_schemas.channels.records import ReadTranscript
from jumar_schemas.reports import Usage
from tests.support.docs import ROOT
from tests.support.repos import write

pytestmark = pytest.mark.anyio


class Echo(AgentProvider):
    """An agent in this process. Its prompt is its result."""

    def open(self, agent):
        return self.play

    async def play(self, turn):
        if turn.dispatch.prompt == "down":
            return turn.pause_for(model_error("busy", 503))
        turn.heard()
        turn.spend(5, 0.25)
        try:
            return await turn.completed({"summary": turn.dispatch.prompt or None})
        except InvalidResult as error:
            return turn.failed("invalid_result", str(error), retryable=True)


async def test_a_provider_with_no_process_is_one_class_and_one_entry(rig, monkeypatch):
    monkeypatch.setenv("SOME_KEY", "sk-canary-123")
    monkeypatch.setitem(catalog.BY_KEY, "echo", catalog.ProviderEntry("echo", "", starts_program=False))
    monkeypatch.setattr(registry, "load", lambda entry: Echo)
    agent = Agent("echo", "m")
    first = rig.dispatch(agent, "/1", prompt="hello sk-canary-123")
    async with rig.running(credentials=["SOME_KEY"]):
        await rig.call(OpenRealms("d", (agent,)))
        done = await rig.start(first)
        assert (done.result, done.spent) == ({"summary": "hello [credential]"}, Usage(5, 0.25, 5, 0.25))
        assert await rig.start(first) == done
        assert (await rig.start(rig.dispatch(agent, "/2", prompt=""))).code == "invalid_result"
        assert (await rig.start(rig.dispatch(agent, "/3", prompt="down"))).hold.reason == "outage"
        assert (await rig.start(rig.dispatch(agent, "/4", prompt="waits too"))).hold.reason == "outage"


def test_no_list_of_providers_is_kept_beside_the_catalog():
    names = re.compile(f"[\"']({'|'.join(catalog.PROGRAMS)})[\"']")
    files = (path for top in ("runner", "actors", "schemas") for path in (ROOT / top).rglob("*.py"))
    assert [path.name for path in files if len(set(names.findall(path.read_text()))) > 1] == ["catalog.py"]


def install(folder, says):
    """A program that only tells which one it is, by its dying words."""
    folder.mkdir(exist_ok=True)
    (folder / "my-agent").write_text(f"#!/bin/sh\necho {says} >&2\n")
    (folder / "my-agent").chmod(0o755)
    return folder / "my-agent"


@pytest.mark.slow
async def test_the_program_of_admission_runs_and_a_change_of_it_is_recorded_and_shown(rig, tmp_path, monkeypatch):
    path = os.environ["PATH"]
    admitted, other = install(tmp_path / "a", "first"), install(tmp_path / "b", "other")
    monkeypatch.setenv("PATH", f"{admitted.parent}:{path}")
    agent = Providers({"acp": {"command": "my-agent"}}, "jumar.toml").bind("acp", "default")
    monkeypatch.setenv("PATH", f"{other.parent}:{path}")

    async def run(agent, attempt):
        rig.events.clear()
        failed = await rig.start(rig.dispatch(agent, attempt))
        transcript = await rig.call(ReadTranscript("d", attempt, began=0))
        notes = [entry.text for entry in transcript.entries]
        assert notes == [event.text for event in rig.events if event.kind == "notice"]
        return failed.why.split()[-1], notes

    since = f"Since this Delivery was admitted, the acp program {admitted}"
    async with rig.running():
        assert await run(agent, "/1") == ("first", [])
        assert await run(replace(agent, program=None), "/2") == ("other", [])  # as Jumar 0.1.0 stored it
        install(admitted.parent, "upgraded")
        assert await run(agent, "/3") == ("upgraded", [f"{since} was changed."])
        admitted.unlink()
        assert await run(agent, "/4") == ("other", [f"{since} is gone, and {other} runs in its place."])


async def test_a_manifest_holds_the_program_and_a_later_runner_tells_of_its_upgrade(lab, tmp_path):
    program = install(tmp_path / "bin", "first")
    write(lab.home, {"jumar.toml": f'[providers.acp]\ncommand = "{program}"\n'})
    lab.given("steps: {work: {role: engineer, prompt: Work., attempts: 1, next: success}}")
    async with lab.open() as system:
        activation = await lab.admit(system, agent="acp:default")
    assert activation.manifest.bindings[0].agent.program.path == str(program)
    install(program.parent, "upgraded")
    await lab.resume()
    assert any(event.kind == "notice" and f"{program} was changed" in event.text for event in lab.events)
    assert f"{program} was changed" in lab.cli("logs", "d", "--step", "work").stdout
