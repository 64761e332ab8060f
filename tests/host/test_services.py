"""`env`, `$JUMAR_ENV` and `services`, with a real server on loopback."""

import signal
import socket
import sys

import pytest

import jumar
from jumar_actors.host.steps import services
from tests.support.lab import is_alive, once

SERVER = """\
import os, signal, socket, sys
def leave(*_):
    open(sys.argv[1] + ".left", "a").write("left\\n")
    sys.exit()
signal.signal(signal.SIGTERM, leave)
listener = socket.socket()
if "reuse" in sys.argv:
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
listener.bind(("127.0.0.1", int(os.environ["WEB_PORT"])))
open(sys.argv[1], "a").write(f"{os.getpid()} {os.environ['WEB_PORT']}\\n")
print("listening", flush=True)
listener.listen()
while True:
    with listener.accept()[0] as client:
        client.sendall(f"{os.environ.get('GREETING', 'hello')} {open('src/a.py').read()}".encode())
"""
CLIENT = """\
import os, socket
port = os.environ.get("URL", os.environ["WEB_PORT"]).rpartition(":")[2]
print(socket.create_connection(("127.0.0.1", int(port))).makefile().read(), end="")
"""


class Web:
    def __init__(self, lab):
        self._lab, self._starts = lab, lab.folder / "starts"
        (lab.folder / "server.py").write_text(SERVER)
        (lab.folder / "client.py").write_text(CLIENT)
        self.serve = f"{sys.executable} -IS {lab.folder}/server.py {self._starts}"
        self.get = f"{sys.executable} -IS {lab.folder}/client.py"
        self.kill = f"kill -9 $(tail -1 {self._starts} | cut -d' ' -f1); while {self.get}; do :; done 2>/dev/null"

    def declared(self, run="exec %s reuse"):
        return f"services: {{web: {{run: '{run % self.serve}', ready: '{self.get}'}}}}\n"

    def starts(self):
        return [tuple(map(int, line.split())) for line in self._starts.read_text().splitlines()]

    def is_gone(self):
        return not any(is_alive(pid) for pid, _ in self.starts()) and not self._lab.rows(
            "host", "SELECT * FROM children"
        )


@pytest.fixture
def web(lab):
    return Web(lab)


def notices(lab):
    return "\n".join(event.text for event in lab.events if event.kind == "notice")


def around_a_wait(web, more=""):
    return f"""{more}
setup: ['echo "URL=http://127.0.0.1:$WEB_PORT" >> "$JUMAR_ENV"']
steps:
  first: {{run: '{web.get}', next: ask}}
  ask: {{wait: Go on?, next: second}}
  second: {{run: '{web.get}', next: success}}
"""


@pytest.mark.anyio
@once
async def test_env_and_what_setup_exports_reach_commands_gates_and_inner_workflows_after_a_resume(lab):
    steps = r"""
        inputs: {who: string}
        env: {WHO: "{{ inputs.who }}", A: env, B: env, C: env, D: env}
        setup:
          - printf 'B=setup\r\n\n# a comment\rC=setup\nD=setup\nODD= a=b "$(c)" \n' >> "$JUMAR_ENV"
          - echo "LATER=$WHO and $B" >> "$JUMAR_ENV"
        steps:
          ask: {wait: Go on?, next: inner}
          inner: {workflow: inner.yaml, next: show}
          show:
            run: echo "$A $B $C $D|$ODD|$LATER|${JUMAR_ENV-none}"
            env: {C: step}
            gates: ['test "$B $C" = "setup setup"']
            next: success
    """
    inner = """
        env: {D: inner}
        outputs: {seen: "{{ steps.show.output }}"}
        steps: {show: {run: 'echo $A $B $D', next: success}}
    """
    await lab.given(steps, files={"inner.yaml": inner}).run(inputs={"who": "$USER; me"})
    report = await lab.resume({"approved": True})
    assert report.results["inner"] == {"seen": "env setup inner\n"}
    assert report.results["show"]["output"] == 'env setup step setup| a=b "$(c)" |$USER; me and setup|none\n'
    assert not lab.rows("host", "SELECT * FROM facts WHERE kind = 'Variables'")


@pytest.mark.anyio
@once
@pytest.mark.parametrize(
    ("written", "complaint"),
    [(r"A=1\nexport B=hunter2", "line 2 is not NAME=VALUE"), (r"A=\377", "not UTF-8"), (r"A=\0", "holds a NUL")],
)
async def test_what_is_no_variable_fails_the_setup(lab, written, complaint):
    steps = f"""setup: ['printf "{written}" > "$JUMAR_ENV"']\nsteps: {{go: {{run: "true", next: success}}}}"""
    report = await lab.given(steps).run()
    assert report.error.code == "setup_failed" and complaint in report.reason and "hunter2" not in report.reason


@pytest.mark.anyio
@once
async def test_a_server_that_setup_starts_is_named_when_it_is_stopped(lab):
    steps = "setup: ['sleep 600 & echo $! > ../pid']\nsteps: {go: {run: 'cat ../pid', next: success}}"
    report = await lab.given(steps).run()
    assert not is_alive(int(report.results["go"]["output"]))
    assert "sleep 600" in notices(lab) and "`services`" in notices(lab)
    assert "`services`" in lab.cli("logs", "d", "--step", "setup").stdout


@pytest.mark.anyio
async def test_a_service_is_up_while_steps_run_comes_back_on_its_port_and_ends_with_the_run(lab, web):
    lab.given(around_a_wait(web, "env: {GREETING: hi}\n" + web.declared()))
    assert (await lab.run(max_commands=1)).status == "waiting"
    assert web.is_gone()
    report = await lab.resume({"approved": True})
    assert [report.results[step]["output"] for step in ("first", "second")] == ["hi x = 0\n"] * 2
    (_, port), (_, again) = web.starts()
    assert port == again and web.is_gone()
    assert (lab.folder / "starts.left").read_text() == "left\nleft\n"


@pytest.mark.anyio
@once
@pytest.mark.parametrize("is_taken", [True, False])
async def test_a_port_that_cannot_be_had_again_is_replaced_in_what_setup_exported(lab, web, is_taken):
    await lab.given(around_a_wait(web, web.declared("exec %s reuse" if is_taken else "exec %s"))).run()
    [(_, port)] = web.starts()
    with socket.socket() as stranger:
        if is_taken:
            stranger.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            stranger.bind(("127.0.0.1", port))
            stranger.listen()
        report = await lab.resume({"approved": True})
    assert report.results["second"]["output"] == "hello x = 0\n"
    assert web.starts()[-1][1] != port


@pytest.mark.anyio
@once
@pytest.mark.parametrize(
    ("service", "complaint"),
    [
        (
            "{run: 'echo no such table >&2; exit 3', ready: 'false'}",
            "exited with 3 before it was ready:\nno such table",
        ),
        ("{run: [no-such-server], ready: 'false'}", "exited with 127"),
        ("{run: 'true', ready: 'false'}", "exited with 0 before it was ready, and printed nothing"),
        ("{run: 'touch db.sqlite; sleep 600', ready: 'test -f db.sqlite'}", "but it changed db.sqlite"),
    ],
)
async def test_a_service_that_does_not_start_fails_the_delivery_before_any_step(lab, service, complaint):
    steps = (
        f"services: {{db: {service}}}\nsteps: {{go: {{run: '{lab.effect}', on: {{failure: success}}, next: success}}}}"
    )
    report = await lab.given(steps).run()
    assert (report.status, report.error.code, lab.effects()) == ("failure", "service_failed", [])
    assert "The service db" in report.reason and complaint in report.reason


@pytest.mark.slow
@pytest.mark.anyio
@once
async def test_a_service_that_is_never_ready_shows_what_both_commands_printed(lab, monkeypatch):
    monkeypatch.setattr(services, "READY_TIMEOUT", 4)
    steps = """
        services: {db: {run: 'echo loading; sleep 600', ready: 'echo refused; sleep 600'}}
        steps: {go: {run: 'true', next: success}}
    """
    report = await lab.given(steps).run()
    assert report.reason == "The service db was not ready within 4s:\nloading\nIts `ready` last printed:\nrefused"


@pytest.mark.anyio
@once
async def test_a_service_that_stops_is_shown_and_started_again(lab, web):
    steps = f"""{web.declared()}
steps:
  kill: {{run: "{web.kill}", next: get}}
  get: {{run: '{web.get}', next: again}}
  again: {{run: "{web.kill}; exit 1", next: success}}
"""
    report = await lab.given(steps).run()
    assert (report.path, len(web.starts())) == (["kill", "get"], 2)
    assert all("The service web exited with 137:\nlistening" in text for text in (notices(lab), report.reason))


@pytest.mark.anyio
@once
@pytest.mark.slow
async def test_a_service_that_does_not_come_back_leaves_the_delivery_to_be_resumed(lab, web):
    broken = lab.folder / "broken"
    await lab.given(around_a_wait(web, web.declared(f"! cat {broken} && exec %s reuse"))).run()
    broken.write_text("the disk is not mounted")
    report = await lab.resume({"approved": True})
    assert (report.status, report.error.code) == ("interrupted", "service_failed")
    assert "the disk is not mounted" in report.error.message
    broken.unlink()
    assert (await lab.resume()).status == "success"


@pytest.mark.anyio
@once
async def test_a_daemon_counts_as_the_service_and_ends_with_it(lab, web):
    steps = f"steps: {{a: {{run: '{web.get}', next: b}}, b: {{run: '{web.get}', next: success}}}}"
    report = await lab.given(web.declared("%s >/dev/null 2>&1 &") + steps).run()
    assert (report.status, len(web.starts())) == ("success", 1) and web.is_gone()


@pytest.mark.anyio
@once
async def test_overlapping_items_each_have_their_own_service(lab, web):
    steps = "steps: {all: {workflow: one.yaml, each: '[1, 2]', max_concurrency: 2, next: success}}"
    one = f"{web.declared()}steps: {{get: {{run: '{web.get}', next: success}}}}"
    assert (await lab.given(steps, files={"one.yaml": one}).run()).status == "success"
    assert len(web.starts()) == 2 and web.is_gone()


@pytest.mark.anyio
@once
async def test_a_new_worktree_gets_the_setup_and_the_services_of_every_open_workflow_again(lab, web):
    steps = f"{web.declared()}setup: ['touch made.log']\nsteps: {{inner: {{workflow: inner.yaml, next: success}}}}"
    wreck = f'if mkdir {lab.folder}/once; then rm -rf "$PWD"; fi; cat made.log && {web.get}'
    inner = f"steps: {{wreck: {{run: '{wreck}', attempts: 2, next: success}}}}"
    report = await lab.given(steps, files={"inner.yaml": inner}).run()
    assert (report.status, len(web.starts())) == ("success", 2), report.reason


@once
def test_time_is_still_skipped_while_a_service_is_up(lab, web):
    lab.given(
        web.declared() + "steps: {go: {role: engineer, prompt: p, next: success}}",
        "go: {sleep: 2d, result: {summary: x}}",
    )
    assert lab.virtually(lab.run).status == "success"


@pytest.mark.slow
@once
@pytest.mark.parametrize("verb", ["resume", "cancel"])
def test_invariant_9_a_service_that_outlives_its_owner_is_reaped(lab, web, verb):
    latch = lab.latch()
    steps = f"steps: {{go: {{run: '{latch.hold_once}; {web.get}', recovery: restart, next: success}}}}"
    owner = lab.given(web.declared() + steps).start(*lab.run_arguments())
    latch.wait()
    owner.send_signal(signal.SIGKILL)
    owner.wait()
    assert not web.is_gone()
    assert lab.json(verb, "d", expect=None)["status"] == {"resume": "success", "cancel": "cancelled"}[verb]
    assert web.is_gone()


@pytest.mark.parametrize(
    ("declared", "complaint"),
    [
        ("services: {db: {ready: 'true'}}", "needs the key 'run'"),
        ("services: {db: {run: x, port: 1}}", "unknown key 'port'"),
        ("services: {my-db: {run: x}}", "not a valid service id"),
        ("services: {db: {run: x}}\nenv: {DB_PORT: 5432}", "DB_PORT is the free port"),
        ("env: {A-B: x}", "not a valid variable name"),
        ("env: {A: '{{ steps.go.output }}'}", "not known before the first step"),
    ],
)
@once
def test_a_wrong_declaration_is_refused_at_load(lab, declared, complaint):
    lab.given(f"{declared}\nsteps: {{go: {{run: 'true', next: success}}}}")
    with pytest.raises(jumar.Refused, match=complaint):
        jumar.load_workflow(lab.package)


@once
def test_a_port_in_env_draws_a_warning(lab):
    lab.given("services: {db: {run: x}}\nenv: {URL: 'db:$DB_PORT'}\nsteps: {go: {run: 'true', next: success}}")
    done = lab.cli("validate", lab.package)
    assert "$JUMAR_ENV" in done.stdout + done.stderr
