"""One or two workers, and what a person does with them."""

import json
import os
import re
import secrets
import signal

import pytest

import jumar
from tests.support.fleet import until
from tests.support.lab import is_alive
from tests.support.repos import git

WRITES = "steps:\n  note: {run: 'EFFECT; echo new > NEWS', write: [NEWS], next: success}"
ASKS = """
inputs: {topic: string}
defaults: {topic: none}
steps:
  ask: {wait: "Ship {{ inputs.topic }}?", result: {word: string}, next: note}
  note: {run: 'env > NEWS', write: [NEWS], next: success}
"""


def test_a_delivery_that_waits_takes_no_slot_and_its_deadline_wakes_it(fleet, lab):
    fleet.worker(slots=1)
    lab.given(ASKS)
    fleet.submit(id="asks")
    shown = fleet.cli("resume", "asks", expect=3).stdout
    assert f"jumar answer asks --address {fleet.server.address} " in shown
    lab.given("steps:\n  ask: {wait: Quick, timeout: 2s, next: success}")
    fleet.submit(id="expires")
    fleet.reaches("incomplete", "expires")

    assert fleet.json("answer", "asks", "7", expect=2)["error"]["code"] == "invalid_answer"
    assert fleet.json("resume", "asks", "--recover", "restart", expect=2)["error"]["code"] == "nothing_pending"
    assert "its worker goes on" in fleet.cli("answer", "asks", '{"word": "yes"}').stdout
    fleet.reaches("success", "asks")
    assert fleet.json("answer", "asks", '{"word": "yes"}')["status"] == "success"
    assert f"branch jumar/asks in {fleet.remote.url}" in fleet.cli("status", "asks").stdout
    assert "already ended" in fleet.cli("cancel", "asks").stderr
    until(lambda: re.search(r"expires +incomplete.*\n  .*not answered.*\nasks +success", fleet.cli("list").stdout))
    assert fleet.json("list", "--limit", "1")["more"]
    chosen = ("--status", "success,unknown", "--repo", fleet.remote.url, "--since", "1h")
    assert [row["delivery"] for row in fleet.json("list", *chosen)["deliveries"]] == ["asks"]
    assert "no such Deliveries" in fleet.cli("list", "--until", "1h").stdout


def test_no_step_runs_until_the_worker_can_push(fleet, lab):
    lab.given(WRITES.replace("EFFECT", lab.effect))
    fleet.remote.hook("update", 'case "$1" in refs/heads/*) ;; *) echo branches only; exit 1;; esac')
    fleet.worker()
    fleet.submit()
    standing = fleet.until(lambda standing: standing.error)
    assert (standing.status, standing.error.code, lab.effects()) == ("ready", "remote_refused", [])
    assert "branches only" in standing.error.message
    fleet.remote.hook("update", "exit 0")
    fleet.reaches("success")
    assert (lab.effects(), fleet.remote.refs("refs/jumar")) == (["note"], ["refs/jumar/d/seal-1"])


def test_sigterm_drains_and_a_second_one_interrupts(fleet, lab):
    latch = lab.latch()
    lab.given(WRITES.replace("EFFECT", f"{lab.effect}; {latch.hold}"))
    worker = fleet.worker(slots=1)
    fleet.submit()
    fleet.submit(id="later")
    latch.wait()
    first, second = ("d", "later") if fleet.json("status", "d")["status"] == "running" else ("later", "d")
    assert lab.json("worker", "--address", fleet.server.address, expect=2, env=_at(worker))["error"]["code"] == "busy"
    worker.process.terminate()
    worker.says("Draining")
    assert fleet.json("status", first)["status"] == "running"
    latch.release()
    assert worker.wait() == 0
    assert [fleet.json("status", id)["status"] for id in (first, second)] == ["success", "ready"]

    worker = fleet.worker()
    pid = latch.wait()
    worker.process.terminate()
    worker.says("Draining")
    worker.process.send_signal(signal.SIGINT)
    assert worker.wait() == 0
    assert not is_alive(pid)
    fleet.worker()
    assert (
        f"jumar resume {second} --address {fleet.server.address} --recover"
        in fleet.cli("resume", second, expect=4).stdout
    )
    assert fleet.json("resume", second, "--recover", "done")["status"] == "success"
    assert lab.effects() == ["note", "note"]


def test_a_worker_stops_while_the_server_is_away_and_loses_nothing(fleet, lab):
    latch = lab.latch()
    lab.given(WRITES.replace("EFFECT", f"{lab.effect}; {latch.hold}"))
    worker = fleet.worker()
    fleet.submit()
    latch.wait()
    fleet.server.daemon.kill()
    worker.process.terminate()
    worker.says("Draining")
    latch.release()
    assert worker.wait() == 0
    fleet.server.start()
    fleet.worker()
    fleet.reaches("success")
    assert (lab.effects(), len(fleet.remote.moves("jumar/d"))) == (["note"], 1)


def test_one_that_is_pruned_before_its_end_was_heard_does_not_run_again(fleet, lab):
    latch = lab.latch()
    lab.given(f"steps:\n  act: {{run: '{lab.effect}; {latch.hold_once}', next: success}}")
    fleet.remote.hook("pre-receive", "exit 1")  # so that it leaves no seal
    worker = fleet.worker()
    fleet.submit()
    latch.wait()
    worker.kill()
    lab.cli("resume", "d", "--recover", "done", expect=0, env=_at(worker))
    lab.cli("prune", "d", expect=0, env=_at(worker))
    fleet.worker()
    assert fleet.json("resume", "d", expect=130)["error"]["code"] == "facts_missing"
    assert fleet.json("cancel", "d")["error"]["code"] in ("facts_missing", "remote_refused")
    fleet.remote.hook("pre-receive", "exit 0")
    fleet.reaches("cancelled")
    assert (lab.effects(), fleet.remote.seal()) == (["act"], "revoked")


def test_one_that_is_ended_and_pruned_behind_the_fleet_s_back_says_so_and_can_be_cancelled(fleet, lab):
    lab.given(ASKS)
    worker = fleet.worker()
    fleet.submit()
    fleet.reaches("waiting")
    lab.cli("cancel", "d", expect=0, env=_at(worker))
    lab.cli("prune", "d", expect=0, env=_at(worker))
    report = fleet.json("status", "d")
    assert (report["status"], report["error"]["code"]) == ("unknown", "facts_missing")
    assert fleet.json("answer", "d", "yes", expect=2)["error"]["code"] == "facts_missing"
    until(lambda: "facts_missing" in fleet.cli("list", "--needs-person").stdout)
    assert fleet.json("cancel", "d")["status"] == "cancelled"


def test_list_shows_what_is_stuck_and_what_was_not_published(fleet, lab):
    lab.given(WRITES.replace("EFFECT", "true"))
    git(fleet.remote.folder, "branch", "jumar/late", "main")
    fleet.worker()
    fleet.submit(id="late")
    fleet.submit("--base", "1" * 40, id="stuck")
    fleet.json("resume", "late", expect=7)
    until(lambda: re.search(r"late +success.*\n  publication_conflict: ", fleet.cli("list").stdout))
    (row,) = until(lambda: fleet.json("list", "--needs-person")["deliveries"])
    assert (row["delivery"], row["status"], row["error"]["code"]) == ("stuck", "ready", "base_missing")


def test_a_task_queue_with_no_worker_is_named(fleet, lab):
    lab.given(ASKS)
    fleet.worker()
    fleet.submit()
    fleet.reaches("waiting")
    assert "No worker is on" not in fleet.cli("resume", "d", expect=3).stderr
    submit = ("submit", lab.package, "--repo", fleet.remote.url, "--id", "astray", "--task-queue", "jumra")
    for command in (submit, ("status", "astray")):
        assert "No worker is on the task queue 'jumra'" in fleet.cli(*command).stderr


def test_an_entry_that_another_work_has_does_not_hold_up_the_batch(fleet, lab):
    lab.given(ASKS)
    for work in ("first", "second"):
        lab.json("work", "create", "Ship", "--id", work)
    fleet.submit("--work", "first")
    (batch := lab.folder / "batch.yaml").write_text("[{id: d}, {id: e}]")
    error = fleet.submit("--batch", batch, "--work", "second", id=None, expect=2)["error"]
    assert (error["code"], "1 of 2, went through" in error["message"]) == ("already_attached", True)
    assert len(lab.json("work", "show", "second")["executions"]) == 1


def test_an_unreachable_remote_is_named_and_costs_nothing(fleet, lab):
    latch = lab.latch()
    lab.given(WRITES.replace("EFFECT", f"{lab.effect}; {latch.hold}"))
    fleet.remote.vanish()
    assert fleet.submit(expect=2)["error"]["code"] == "remote_unreachable"
    fleet.submit("--base", fleet.remote.base)
    fleet.submit("--base", fleet.remote.base, id="unwanted")
    assert fleet.json("answer", "d", "yes", expect=2)["error"]["code"] == "nothing_pending"
    assert "complete once a worker runs" in fleet.cli("cancel", "unwanted").stderr
    fleet.worker()
    report = fleet.json("resume", "d", expect=130)
    assert (report["status"], report["error"]["code"], report["worker"]) == ("ready", "remote_unreachable", None)
    assert fleet.reaches("cancelled", "unwanted").worker is None

    fleet.remote.come_back()
    latch.wait()
    fleet.remote.vanish()
    latch.release()
    (doubt,) = fleet.json("resume", "d", expect=4)["pending"]
    assert f"git cannot use {fleet.remote.url}" in doubt["prompt"]
    fleet.remote.come_back()
    assert fleet.json("resume", "d", "--recover", "continue")["publication"]["state"] == "published"
    assert lab.effects() == ["note"]


@pytest.mark.parametrize(
    "server_options",
    [("--dynamic-config-value", "history.transferProcessorEnsureCloseBeforeDelete=false")],
    ids=["deletes at once"],
)
def test_an_id_runs_once_even_when_temporal_has_forgotten_it(fleet, lab):
    lab.given(WRITES.replace("EFFECT", lab.effect))
    fleet.worker()
    assert fleet.submit()["deliveries"][0]["is_new"]
    fleet.reaches("success")
    git(fleet.remote.folder, "branch", "-f", "main", "jumar/d")
    assert fleet.submit()["deliveries"] == [
        {"delivery": "d", "repo": fleet.remote.url, "base": fleet.remote.base, "is_new": False}
    ]
    assert fleet.submit("--publish", "other", expect=2)["error"]["code"] == "id_conflict"
    assert fleet.json("status", "e", expect=2)["error"]["code"] == "unknown_delivery"
    assert fleet.json("status", "d", "--namespace", "none", expect=2)["error"]["code"] == "server_refused"

    fleet.server.cli("workflow", "delete", "-w", "jumar/d")
    until(lambda: fleet.submit()["deliveries"][0]["is_new"])
    assert fleet.json("resume", "d", expect=1)["error"]["code"] == "already_ran"
    assert lab.effects() == ["note"]


def test_invariant_14_no_key_reaches_temporal_or_a_step(fleet, lab, monkeypatch):
    keys = {"OPENAI_API_KEY": secrets.token_hex(16), "TEMPORAL_API_KEY": secrets.token_hex(16)}
    for name, value in {**keys, "TEMPORAL_TLS": "false"}.items():
        monkeypatch.setenv(name, value)
    worker = fleet.worker()
    lab.given(ASKS)
    assert fleet.submit("--input", f"topic={keys['OPENAI_API_KEY']}", expect=2)["error"]["code"] == "invalid_input"
    fleet.submit("--input", "topic=a plain word")
    fleet.reaches("waiting")
    fleet.json("answer", "d", json.dumps({"word": " ".join(keys.values())}))
    fleet.reaches("success")

    seen_by_the_step = git(fleet.remote.folder, "show", "jumar/d:NEWS")
    assert "JUMAR_DELIVERY=d" in seen_by_the_step
    assert "TEMPORAL_" not in seen_by_the_step
    stored = b"".join(file.read_bytes() for file in lab.folder.glob("temporal.db*"))
    assert b"a plain word" in stored
    assert b"[credential] [credential]" in stored
    homes = b"".join(file.read_bytes() for file in worker.home.glob("*.db*"))
    assert not any(
        key.encode() in stored + homes + (seen_by_the_step + worker.output).encode() for key in keys.values()
    )


@pytest.mark.parametrize(
    "server_options", [("--dynamic-config-value", "limit.historyCount.suggestContinueAsNew=20")], ids=["short"]
)
def test_a_long_history_continues_as_new_and_large_payloads_fit(fleet, lab):
    lab.given(
        """
        files: [noise.bin]
        outputs: {both: "{{ steps.ask.text }} {{ steps.ask.text }}"}
        steps:
          ask:
            wait: More
            max_visits: 9
            result: {again: boolean, text: string}
            next: {again: {true: ask, false: copy}}
          copy: {run: 'cp $JUMAR_PACKAGE/noise.bin .', write: [noise.bin], next: success}
        """
    )
    (lab.package / "noise.bin").write_bytes(noise := secrets.token_bytes(1_000_000))
    fleet.worker()
    fleet.submit()
    for again in (True, True, True, False):
        (pending,) = fleet.json("resume", "d", expect=3)["pending"]
        value = json.dumps({"again": again, "text": "x" * 400_000})
        fleet.ask(lambda fleet, value=value, pending=pending: fleet.answer("d", value, pending["request"]))
    report = fleet.json("resume", "d")
    assert "was cut" in report["reason"]
    assert report["path"] == ["ask"] * 4 + ["copy"]
    assert git(fleet.remote.folder, "cat-file", "-s", "jumar/d:noise.bin") == str(len(noise))
    assert fleet.server.history("d")[0]["workflowExecutionStartedEventAttributes"]["continuedExecutionRunId"]
    until(lambda: [row["status"] for row in fleet.json("list")["deliveries"]] == ["success"])
    with pytest.raises(jumar.Refused, match="room for 512 KiB"):
        fleet.ask(lambda fleet: fleet.answer("d", "x" * 600_000, None))


def test_a_worker_that_lacks_a_provider_gives_the_delivery_back(fleet, lab):
    lab.given("steps: {implement: {role: engineer, prompt: Go, next: success}}")
    worker = fleet.worker()
    fleet.submit("--agent", "acp:model")
    report = fleet.json("resume", "d", expect=130)
    assert (report["status"], report["error"]["code"]) == ("ready", "provider_unavailable")
    assert fleet.json("cancel", "d")["status"] == "cancelled"
    assert lab.json("list", env=_at(worker))["deliveries"] == []


def test_temporal_s_own_cancel_and_terminate(fleet, lab):
    lab.given(ASKS)
    fleet.worker()
    for id in ("cancel", "terminate"):
        fleet.submit(id=id)
        fleet.reaches("waiting", id)
        fleet.server.cli("workflow", id, "-w", f"jumar/{id}")
    fleet.reaches("cancelled", "cancel")
    assert fleet.json("status", "terminate")["error"]["code"] == "terminated"
    until(lambda: {row["status"] for row in fleet.json("list")["deliveries"]} == {"cancelled", "unknown"})


@pytest.mark.anyio
async def test_a_work_resumes_and_cancels_its_execution_under_trio(fleet, lab):
    lab.given(ASKS)
    fleet.worker()
    fleet.submit()
    async with lab.open() as system:
        await system.work.create("Ship", id="w")
        execution = await system.work.attach("w", "fleet", {"id": "d", "address": fleet.server.address})
        fleet.reaches("waiting")
        assert "waiting at ask" in (await system.work.resume(execution.id)).detail
        assert (await system.work.cancel(execution.id)).projection.outcome == "cancelled"
    attached = lab.json("work", "attach", "w", "fleet", "d", "--address", fleet.server.address)
    assert attached["execution"]["id"] == execution.id


def _at(worker):
    return {**os.environ, "JUMAR_HOME": str(worker.home)}


def test_prune_on_a_worker_warns_only_of_a_result_that_was_not_published(fleet, lab):
    worker = fleet.worker()
    lab.given(WRITES.replace("EFFECT", "true"))
    fleet.submit()
    fleet.reaches("success")
    lab.given(WRITES.replace("EFFECT", "true").replace("success", "failure"))
    fleet.submit(id="lost")
    fleet.json("resume", "lost", expect=1)
    pruned = json.loads(lab.cli("prune", "d", "lost", "--json", expect=0, env=_at(worker)).stdout)["deliveries"]
    assert {each["delivery"]: bool(each["remains"]["unmerged"]) for each in pruned} == {"d": False, "lost": True}


def test_a_workers_home_knows_a_delivery_by_its_url_and_a_conflict_by_its_seal(fleet, lab):
    worker = fleet.worker()
    lab.given(WRITES.replace("EFFECT", "true"))
    fleet.submit()
    fleet.reaches("success")
    assert "merge" not in lab.cli("status", "d", env=_at(worker)).stdout
    lab.given(WRITES.replace("EFFECT", f"git -C {fleet.remote.folder} branch jumar/late main"))
    fleet.submit(id="late")
    fleet.json("resume", "late", expect=7)
    rows = lab.json("list", "--repo", fleet.remote.url, env=_at(worker))["deliveries"]
    assert [row["repo"] for row in rows] == [fleet.remote.url] * 2
    assert not lab.json("prune", "late", env=_at(worker))["deliveries"][0]["remains"]["unmerged"]
