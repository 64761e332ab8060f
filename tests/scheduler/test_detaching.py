"""`--detach`, `attach`, `resume --all` and what `serve` takes over, with real processes."""

import os
import select
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest

from tests.support.fleet import until
from tests.support.lab import JUMAR, finish, is_alive
from tests.support.terminal import Terminal
from tests.support.web import Served, rests_at

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("engine", ["native"])]
YES = '{"approved": true}'
WAIT = "steps: {ok: {wait: Go, next: success}}"


@pytest.fixture
def detach(lab):
    """Gives the report, and the process that keeps the Delivery."""
    keepers = []

    def start(*arguments, **options):
        report = lab.json(*(arguments or lab.run_arguments()), "--detach", **options)
        rows = lab.rows("coordinator", "SELECT keeper FROM detached WHERE delivery = ?", report["delivery"])
        keepers.extend(psutil.Process(int(name.partition("-")[0])) for (name,) in rows)
        return report, keepers[-1].pid if rows else None

    yield start
    for keeper in keepers:
        with suppress(psutil.NoSuchProcess):
            keeper.kill()


def has_ended(pid):
    return until(lambda: not is_alive(pid))


def test_it_goes_on_past_a_wait_in_its_callers_environment_which_is_never_stored(lab, detach):
    ship = f'printf %s "$COLOUR" > {lab.folder}/effects'
    lab.given(f"steps: {{ok: {{wait: Go, next: ship}}, ship: {{run: '{ship}', next: success}}}}")
    report, keeper = detach(env=os.environ | {"COLOUR": "ultramarine"})
    assert (report["status"] in ("running", "waiting"), os.getsid(keeper)) == (True, keeper)
    assert lab.json("attach", "d", expect=3)["pending"][0]["step"] == "ok"
    with Served():  # it has no such variable, and must leave the Delivery to the process that has
        assert "goes on by itself" in lab.cli("answer", "d", YES, expect=0).stdout
        shown = lab.cli("attach", "d", expect=0)
    assert (lab.effects(), "done -> success" in shown.stderr, has_ended(keeper)) == (["ultramarine"], True, True)
    assert not [file for file in lab.home.rglob("*") if file.is_file() and b"ultramarine" in file.read_bytes()]


def test_it_holds_nothing_of_its_callers_and_asks_for_no_resume(lab, detach):
    heard, told = os.pipe()
    command = [JUMAR, *lab.given(WAIT).run_arguments(), "--detach"]
    subprocess.run(list(map(str, command)), cwd=lab.repo, pass_fds=(told,), check=True)
    os.close(told)
    try:
        with open(heard, "rb") as pipe:  # as in `$(jumar run ... --detach 3>&1)`, or under `flock`
            assert select.select([pipe], [], [], 60)[0]
        shown = lab.cli("attach", "d", expect=3).stdout
        assert "jumar resume" not in shown and "goes on by itself" in shown
    finally:
        lab.cli("cancel", "d", expect=0)


def test_a_refusal_reaches_the_caller(lab, detach):
    assert lab.json("resume", "none", "--detach", expect=2)["error"]["code"] == "unknown_delivery"
    latch = lab.latch()
    lab.given(f"steps: {{work: {{run: '{latch.hold}', next: success}}}}").start(*lab.run_arguments())
    latch.wait()
    assert lab.json("resume", "d", "--detach", expect=2)["error"]["code"] == "busy"


def test_ctrl_c_only_leaves_and_a_question_is_answered_in_place(lab, detach):
    latch = lab.latch()
    lab.given(f"steps: {{work: {{run: '{latch.hold}', next: ok}}, ok: {{wait: Go, next: success}}}}")
    detach()
    command = latch.wait()
    terminal = Terminal([JUMAR, "attach", "d"], lab.repo)
    terminal.until("work", "Ctrl-C to leave")
    terminal.type("\x03")
    assert (terminal.finish(), "running  d" in terminal.text, is_alive(command)) == (130, True, True)
    terminal.close()
    terminal = Terminal([JUMAR, "attach", "d"], lab.repo)
    latch.release()
    terminal.answer("approved (y/n): ", "y\n")
    assert (terminal.finish(), "success  d" in terminal.text) == (0, True)
    terminal.close()


def test_serve_takes_over_only_the_orphans_that_were_left_to_themselves(lab, detach):
    latch = lab.latch()
    hold = f"if mkdir {lab.folder}/$JUMAR_DELIVERY.passed; then {latch.hold}; fi"
    lab.given(f"steps: {{work: {{run: '{hold}', recovery: restart, next: success}}}}")
    for id, how in (("killed", signal.SIGKILL), ("stopped", signal.SIGINT)):
        process = lab.start(*lab.run_arguments(id))
        latch.wait()
        process.send_signal(how)
        process.wait()
    # A killed process's command still holds the latch open, so the next one needs another.
    latch = lab.latch("second")
    lab.given(f"steps: {{work: {{run: '{latch.hold_once}', recovery: restart, next: success}}}}")
    keeper = detach()[1]
    latch.wait()
    os.kill(keeper, signal.SIGKILL)
    with Served() as served:
        served.until(rests_at("success"))
        assert [row["status"] for row in lab.json("list")["deliveries"]] == ["success", "interrupted", "interrupted"]
    ended = lab.json("resume", "--all")["deliveries"]
    assert [(each["delivery"], each["status"]) for each in ended] == [("killed", "success"), ("stopped", "success")]
    assert lab.json("resume", "--all") == {"deliveries": []}


def test_max_pause_stays_with_a_detached_run_whoever_takes_it_over(lab, detach):
    steps = "steps: {ok: {wait: Go, next: work}, work: {role: engineer, prompt: p, next: success}}"
    lab.given(steps, "work: [{limit: 4h, result: {summary: s}}]")
    keeper = detach(*lab.run_arguments(), "--max-pause", "1h")[1]
    lab.cli("attach", "d", expect=3)
    os.kill(keeper, signal.SIGTERM)
    has_ended(keeper)
    with Served() as served:
        lab.cli("answer", "d", YES, expect=0)
        assert served.until(lambda view: view["report"]["error"])["report"]["error"]["code"] == "usage_limit"


def test_resume_all_detaches_and_a_fork_does(lab, detach):
    lab.given(WAIT)
    for id in "ab":
        lab.cli(*lab.run_arguments(id), expect=3)
    lab.cli("answer", "a", YES, expect=0)
    assert [each["delivery"] for each in lab.json("resume", "--all", "--detach")["deliveries"]] == ["a"]
    lab.cli("attach", "a", expect=0)
    keeper = detach("fork", "a", "--from", "ok", "--id", "c")[1]
    lab.cli("cancel", "c", expect=0)
    assert has_ended(keeper)
    for wrong in (["resume"], ["resume", "a", "--all"], ["resume", "--all", "--recover", "restart"]):
        assert lab.json(*wrong, expect=2)["error"]["code"] == "invalid_argument"


@pytest.mark.parametrize(("how", "then"), [(signal.SIGINT, "interrupted"), (signal.SIGTERM, "success")])
def test_what_serve_drove_goes_on_at_its_next_start_unless_it_had_ctrl_c(lab, how, then):
    latch = lab.latch()
    work = f"work: {{run: '{latch.hold_once}', recovery: restart, next: success}}"
    lab.given(f"steps: {{ok: {{wait: Go, next: work}}, {work}}}")
    lab.cli(*lab.run_arguments(), expect=3)
    with Served() as served:
        lab.cli("answer", "d", YES, expect=0)
        latch.wait()
        # A script that was written for `answer` and then `resume` still gets the run's report.
        follower = lab.start("resume", "d")
        assert "Delivery d of" in follower.stderr.readline()
        follower.terminate()
        assert finish(follower)[1]["status"] == "running"
        served.stop(how)
    with Served() as served:
        until(lambda: not lab.rows("coordinator", "SELECT * FROM agenda"))
        assert served.get("deliveries/d")["report"]["status"] == then
