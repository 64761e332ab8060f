"""`environment=`: each Delivery has the variables that the host gives for its labels, and no others."""

import os
import sys

import anyio
import pytest

from tests.support.lab import once, refusal
from tests.support.repos import git, write

pytestmark = [pytest.mark.anyio, pytest.mark.slow, once]

CANARIES = {"acme": "canary-acme-7Hq2Lm94", "blue": "canary-blue-0Rt5Kp31"}
HOSTS = "canary-host-9f8Qz2Xw"
PRINT = "steps: {ok: {wait: Go on, next: a}, a: {run: 'printf %s \"$WHO$DEPLOY_TOKEN\"', next: success}}"


@pytest.fixture(autouse=True)
def hosts_own(monkeypatch):
    monkeypatch.setenv("WHO", HOSTS)
    monkeypatch.setenv("DATABASE_URL", HOSTS)


async def environment(labels):
    tenant = labels["tenant"]
    return {"PATH": os.environ["PATH"], "WHO": f"is-{tenant}", "DEPLOY_TOKEN": CANARIES[tenant]}


async def test_a_tenants_canary_is_nowhere_in_anothers_processes_logs_or_events(lab):
    seen = lab.folder / "seen"
    seen.mkdir()

    def note(kind):
        return f"env >> {seen}/$WHO.{kind}"

    git(lab.repo, "config", "filter.note.clean", f"{note('clean')}; cat")
    git(lab.repo, "config", "filter.note.smudge", f"{note('smudge')}; cat")
    write(lab.repo, {".gitattributes": "src/* filter=note\n"})
    git(lab.repo, "add", ".gitattributes")
    git(lab.repo, "commit", "-qm", "Filter")
    for file in seen.iterdir():
        file.unlink()
    lab.given(
        f"""
        setup: ['{note("setup")}']
        services:
          db:
            run: '{note("service")}; exec {sys.executable} -c "input()"'
            ready: '{note("ready")}; test -s {seen}/$WHO.service'
        steps:
          a: {{run: '{note("step")}; env; echo 1 > src/b', write: [src], gates: ['{note("gate")}; env'], next: ok}}
          ok: {{wait: Ship, result: {{note: string}}, next: success}}
        """
    )
    told = {}

    async def run(system, tenant):
        await lab.admit(system, id=tenant, labels={"tenant": tenant})
        await system.resume(tenant)
        await system.answer(tenant, {"note": f"mine is {CANARIES[tenant]}"})
        report = await system.resume(tenant)
        assert (report.status, report.results["ok"]) == ("success", {"note": "mine is [credential]"})
        events = [event async for event in system.events(tenant)]
        told[tenant] = repr([report, events, await system.logs(tenant), await system.diff(tenant)])

    async with lab.open(environment=environment) as system, anyio.create_task_group() as tasks:
        for tenant in CANARIES:
            tasks.start_soon(run, system, tenant)

    kinds = ("clean", "smudge", "setup", "service", "ready", "step", "gate")
    assert {file.name for file in seen.iterdir()} == {f"is-{tenant}.{kind}" for tenant in CANARIES for kind in kinds}
    for tenant, other in (("acme", "blue"), ("blue", "acme")):
        for file in seen.glob(f"is-{tenant}.*"):
            assert CANARIES[tenant] in (text := file.read_text()) and CANARIES[other] not in text and HOSTS not in text
        assert f"WHO=is-{tenant}" in told[tenant] and "DEPLOY_TOKEN=[credential]" in told[tenant]
        assert f"is-{other}" not in told[tenant]
    stored = b"".join(path.read_bytes() for path in lab.home.rglob("*") if path.is_file())
    assert b"canary-" not in stored and "canary-" not in repr([told, lab.events])


async def test_it_is_asked_at_each_launch_and_a_replaced_secret_stays_blanked(lab):
    vault = write(lab.folder, {"vault": "first-key-4711"}) / "vault"
    lab.given(
        f"""
        steps:
          a: {{run: 'cp {vault} {vault}.old; printf second-key-0815 | tr s S > {vault}', next: b}}
          b: {{run: 'test "$API_TOKEN" = "$(cat {vault})" && cat {vault}.old {vault}', next: success}}
        """
    )
    async with lab.open(environment=lambda _: {"PATH": os.environ["PATH"], "API_TOKEN": vault.read_text()}) as system:
        report = await system.runner.execute(await lab.admit(system, repo=None))
    assert report.results["b"]["output"] == "[credential][credential]"


async def test_a_process_without_it_leaves_the_delivery_alone_and_can_cancel_it(lab):
    lab.given(PRINT)
    async with lab.open(environment=environment) as system:
        await system.runner.execute(await lab.admit(system, labels={"tenant": "acme"}))
    async with lab.open() as system:
        await system.answer("d", {"approved": True})
        assert (await refusal(system.resume("d"))).code == "code_missing"
        assert (await refusal(system.fork("d", "ok"))).code == "code_missing"
        assert (await system.runner.cancel("d")).status == "cancelled"


async def test_a_fork_keeps_the_labels_and_so_the_environment(lab):
    lab.given(PRINT)
    async with lab.open(environment=environment) as system:
        await system.runner.execute(await lab.admit(system, labels={"tenant": "acme"}))
        await system.runner.execute(await system.fork("d", "ok", id="f"))
        await system.answer("f", {"approved": True})
        assert (await system.resume("f")).results["a"]["output"] == "is-acme[credential]"
        assert [each.delivery for each in await system.list(labels={"tenant": "acme"})] == ["f", "d"]


async def test_when_it_fails_the_step_does_not_start_and_can_later(lab):
    async def failing(labels):
        if lab.effects() == ["a"]:
            raise ConnectionError(HOSTS)
        return await environment(labels)

    lab.given(f"steps: {{a: {{run: '{lab.effect}', next: b}}, b: {{run: '{lab.effect}', next: success}}}}")
    async with lab.open(environment=failing) as system:
        report = await system.runner.execute(await lab.admit(system, labels={"tenant": "acme"}))
        assert (report.status, report.error.code, lab.effects()) == ("interrupted", "environment_unavailable", ["a"])
        assert "ConnectionError" in report.error.message and HOSTS not in report.error.message
        (lab.folder / "effects").unlink()
        assert ((await system.resume("d")).status, lab.effects()) == ("success", ["b"])


@pytest.mark.parametrize("given", [None, {"A": 1}, {"A=B": ""}, {"A": "\0"}])
async def test_what_is_no_environment_is_refused_at_admission(lab, given):
    async with lab.given(PRINT).open(environment=lambda _: given) as system:
        assert (await refusal(lab.admit(system, repo=None))).code == "environment_unavailable"
        assert await system.list() == []


async def test_a_process_that_cannot_blank_a_tenants_secrets_stores_no_free_text(lab):
    steps = "ok: {wait: Ship, result: {note: string, how: [carefully, now]}, next: a}"
    lab.given(f"steps: {{{steps}, a: {{role: reviewer, prompt: Look, next: success}}}}", "a: [{result: {summary: x}}]")
    async with lab.open(environment=environment) as system:
        await system.runner.execute(await lab.admit(system, labels={"tenant": "acme"}))
    async with lab.open() as system:
        for given in (system.answer("d", {"note": CANARIES["acme"], "how": "now"}), system.tell("d", CANARIES["acme"])):
            assert (await refusal(given)).code == "code_missing"
        await system.answer("d", {"note": "fine", "how": "carefully"})
    assert b"canary-" not in b"".join(path.read_bytes() for path in lab.home.rglob("*") if path.is_file())


async def test_the_log_says_where_it_failed_and_quotes_no_message(lab, caplog):
    def ask_vault(labels):
        raise ConnectionError(CANARIES["blue"]) from ValueError(CANARIES["acme"])

    async with lab.given(PRINT).open(environment=ask_vault) as system:
        await refusal(lab.admit(system, repo=None))
    assert "ask_vault" in caplog.text and "ConnectionError" in caplog.text and "canary-" not in caplog.text
