import shutil
import stat
import subprocess
import sys

import anyio
import msgspec
import pytest
from msgspec.structs import replace

import jumar
from tests.support.lab import once, refusal
from tests.support.repos import git, write

pytestmark = pytest.mark.anyio

PAUSED = """
inputs: {task: string, level: integer}
defaults: {level: 1}
files: [tool]
steps:
  ok: {wait: Go, next: work}
  work: {role: engineer, prompt: "{{ inputs.task }} AS ADMITTED", next: check}
  check: {run: 'cat "$JUMAR_PACKAGE/tool"', next: success}
"""
TASK = {"task": "t"}


@pytest.fixture
def lab(lab):
    return lab.given(PAUSED, "work: [{result: {summary: as admitted}}]", {"tool": "as admitted"})


async def test_invariant_1_later_edits_of_the_package_and_configuration_never_reach_a_delivery(lab):
    write(lab.home, {"jumar.toml": f'[agents]\n"*" = "script:{lab.script}"'})
    await lab.run(inputs=TASK, agent=None)
    shutil.rmtree(lab.package)
    lab.script.write_text("work: [{error: fatal}]")
    write(lab.home, {"jumar.toml": '[agents]\n"*" = "dsh:other"'})
    report = await lab.resume({"approved": True})
    assert report.results["work"]["summary"] == report.results["check"]["output"] == "as admitted"
    assert "AS ADMITTED" in lab.prompts("work")[0]


async def test_invariant_1_a_resource_whose_digest_differs_fails_closed(lab):
    await lab.run(inputs=TASK)
    lab.rows("admission", "UPDATE resources SET content = 'altered' WHERE content = CAST('as admitted' AS BLOB)")
    report = await lab.resume({"approved": True})
    assert (report.status, report.error.code, report.path) == ("interrupted", "resource_mismatch", ["ok", "work"])


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"engine": "langraph"}, "unknown_engine"),
        ({"max_agents": 0}, "invalid_config"),
        ({"home": 3}, "invalid_config"),
    ],
)
def test_invariant_2_a_configuration_is_closed_and_immutable(options, code):
    with pytest.raises(jumar.Refused) as caught:
        jumar.Config(**options)
    assert caught.value.code == code
    with pytest.raises(AttributeError):
        jumar.Config().engine = "native"


@pytest.mark.parametrize(
    ("name", "text", "code"),
    [
        ("jumar.toml", "[providers.dhs]", "unknown_provider"),
        ("jumar.toml", "[providers.dsh]\n[providers.dsh]", "invalid_config"),
        ("jumar.toml", '[providers.dsh]\napi_key_env = "ghp_DUMMYdummy0123456789abcdef"', "invalid_config"),
        ("host.db", "no database, but long enough to look like the header of one", "store_corrupt"),
    ],
)
async def test_invariant_2_after_bad_configuration_or_a_failed_start_no_runner_is_published(lab, name, text, code):
    write(lab.home, {name: text})
    assert (await refusal(lab.open().__aenter__())).code == code


@once
async def test_invariant_2_an_engine_that_cannot_start_is_never_replaced_by_another(lab, monkeypatch):
    monkeypatch.setitem(sys.modules, "langgraph", None)
    assert (await refusal(jumar.open(jumar.Config(home=lab.home)).__aenter__())).code == "engine_unavailable"
    assert (await lab.run(inputs=TASK, repo=None)).status == "waiting"


@once
async def test_invariant_2_only_a_provider_that_is_bound_is_needed_and_none_stands_in_for_it(lab):
    agents = f'[agents]\n"*" = "script:{lab.script}"\n'
    write(lab.home, {"jumar.toml": f'{agents}[providers.codex]\ncommand = "{lab.folder}/absent"'})
    assert (await refusal(lab.run(inputs=TASK, repo=None, agent="codex:m"))).code == "provider_unavailable"
    assert (await lab.run(inputs=TASK, repo=None, agent=None)).status == "waiting"


@once
async def test_a_home_is_closed_to_other_users(lab):
    for _ in ("made here", "found open"):
        async with lab.open():
            assert stat.S_IMODE(lab.home.stat().st_mode) == 0o700
        lab.home.chmod(0o755)


async def test_invariant_2_a_runner_refuses_another_engines_delivery(lab):
    await lab.run(inputs=TASK)
    lab.engine = "native" if lab.engine == "langgraph" else "langgraph"
    assert (await refusal(lab.resume())).code == (await refusal(lab.cancel())).code == "engine_mismatch"


async def test_invariant_2_a_provider_that_is_not_ready_stops_a_delivery_before_its_first_step(lab, monkeypatch):
    lab.given(f"steps: {{a: {{run: '{lab.effect}', next: b}}, b: {{role: engineer, prompt: p, next: success}}}}")
    monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-dummy-0123456789")
    write(lab.home, {"jumar.toml": '[providers.dsh]\nbase_url = "http://127.0.0.1:9"'})
    async with lab.open() as system:
        activation = await lab.admit(system, agent="dsh:model")
        monkeypatch.delenv("DEEPSEEK_API_KEY")
        assert "DEEPSEEK_API_KEY" in (await refusal(system.runner.execute(activation))).message
        assert ((await system.runner.inspect("d")).status, lab.effects()) == ("ready", [])


async def test_invariant_3_the_runner_takes_only_an_activation_as_it_was_admitted(lab, tmp_path):
    async with jumar.open(jumar.Config(home=tmp_path / "elsewhere", engine=lab.engine)) as elsewhere:
        foreign = await lab.admit(elsewhere, inputs=TASK, repo=None)
    async with lab.open() as system:
        real = await lab.admit(system, inputs=TASK)
        manifest, definition = real.manifest, real.definition
        other = replace(definition, workflows=(replace(definition.workflows[0], name="other"),))
        forgeries = [
            (jumar.load_workflow(lab.package), "not_admitted"),
            (msgspec.to_builtins(real), "not_admitted"),
            (foreign, "not_admitted"),
            (replace(real, manifest=replace(manifest, bindings=list(manifest.bindings))), "not_admitted"),
            (replace(real, manifest=replace(manifest, inputs="{}")), "not_admitted"),
            (replace(real, manifest=replace(manifest, delivery="e")), "not_admitted"),
            (replace(real, definition=other), "snapshot_mismatch"),
        ]
        for forged, code in forgeries:
            assert (await refusal(system.runner.execute(forged))).code == code
        assert [name for name in dir(system.runner) if name[0] != "_"] == ["cancel", "execute", "inspect"]
    assert lab.rows("coordinator", "SELECT * FROM deliveries") == lab.rows("host", "SELECT * FROM facts") == []


@once
async def test_invariant_3_a_signed_manifest_that_leaves_a_route_unbound_starts_nothing(lab):
    async with lab.open() as system:
        real = await lab.admit(system, inputs=TASK, repo=None)
        unbound = replace(real.manifest, bindings=())
        signed = replace(real, manifest=unbound, signature=system.admission.records.signer.sign(unbound))
        assert (await refusal(system.runner.execute(signed))).code == "binding_mismatch"
    assert lab.rows("coordinator", "SELECT * FROM deliveries") == []


@once
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
@pytest.mark.parametrize(
    ("options", "code", "said"),
    [
        ({"inputs": {}}, "input_missing", "inputs={'task': "),
        ({"inputs": {"tsak": "t"}}, "unknown_input", "Did you mean 'task'"),
        ({"inputs": {"task": "t", "level": "high"}}, "invalid_input", "integer"),
        ({"inputs": {"task": "it is sk-canary-0123456789"}}, "invalid_input", "key"),
        ({"inputs": ["task"]}, "invalid_argument", "mapping"),
        ({"agent": None}, "unbound_role", "agent={'engineer': "),
        ({"agent": "dhs:m"}, "unknown_provider", "Did you mean 'dsh'"),
        ({"agent": "dsh"}, "invalid_binding", "dsh:MODEL"),
        ({"agent": {"enginer": "dsh:m"}}, "unknown_role", "Did you mean 'engineer'"),
        ({"agent": "script:nowhere.yaml"}, None, "nowhere.yaml"),
        ({"repo": "/"}, "not_a_repository", "git init"),
        ({"repo": None, "in_place": True}, "invalid_argument", "need a repo"),
        ({"id": "../up"}, "invalid_id", "letters"),
        ({"base": "nowhere"}, None, "nowhere"),
    ],
)
async def test_a_bad_request_is_refused_before_anything_is_made(lab, monkeypatch, options, code, said):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-canary-0123456789")
    async with lab.open() as system:
        refused = await refusal(lab.admit(system, **{"inputs": TASK, **options}))
        assert (code in (None, refused.code), said in refused.message) == (True, True), refused
        assert await system.list() == []
    assert (len(git(lab.repo, "worktree", "list").splitlines()), git(lab.repo, "for-each-ref", "refs/jumar")) == (1, "")


async def test_all_that_is_wrong_is_said_at_once(lab):
    message = (await refusal(lab.run(agent="dsh:m", repo="/"))).message
    assert [part in message for part in ("input task", "git", "DEEPSEEK_API_KEY")] == [True] * 3


async def test_a_known_id_is_a_replay_only_of_the_same_request_and_no_id_is_always_new(lab):
    async with lab.open() as system:
        async with anyio.create_task_group() as racing:
            for _ in range(3):
                racing.start_soon(lambda: lab.admit(system, inputs=TASK))
        assert await lab.admit(system, inputs=TASK | {"level": 1}) == await system.activation("d")
        assert "differs in: inputs" in (await refusal(lab.admit(system, inputs={"task": "other"}))).message
        lab.script.write_text("work: [{error: fatal}]")
        assert "differs in: bindings" in (await refusal(lab.admit(system, inputs=TASK))).message
        fresh = [(await lab.admit(system, inputs=TASK, id=None, repo=None)).delivery for _ in range(2)]
        assert [each.delivery for each in await system.list("ready")] == [*reversed(fresh), "d"]
        assert (await system.list("success"), len(await system.list(limit=1))) == ([], 1)
        assert "Did you mean" in (await refusal(system.list("redy"))).message
        assert fresh[0] not in (await refusal(system.runner.inspect(fresh[0][:-1] + "x"))).message


async def test_a_replay_must_name_the_same_branch(lab):
    async with lab.open() as system:
        first = await lab.admit(system, inputs=TASK, publish="pre-release")
        assert await lab.admit(system, inputs=TASK, publish="refs/heads/pre-release") == first
        assert "differs in: publish" in (await refusal(lab.admit(system, inputs=TASK, publish="release"))).message


async def test_the_most_specific_binding_wins_and_a_repository_cannot_redirect_a_key(lab, monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-dummy-0123456789")
    lab.given("steps: {a: {role: engineer, prompt: p, next: b}, b: {role: reviewer, prompt: p, next: success}}")
    write(lab.home, {"jumar.toml": '[agents]\n"*" = "dsh:home"\nreviewer = "dsh:home-reviewer"\nenginer = "dsh:x"'})
    write(lab.repo, {"jumar.toml": '[agents]\n"*" = "dsh:repo"\n[providers.dsh]\nbase_url = "http://127.0.0.1:9"'})
    async with lab.open() as system:
        for agent, models in [
            (None, ["repo", "home-reviewer"]),
            ({"*": "dsh:all", "engineer": "dsh:one"}, ["one", "all"]),
        ]:
            bindings = (await lab.admit(system, agent=agent, id=None)).manifest.bindings
            assert [binding.agent.model for binding in bindings] == models
            assert "127.0.0.1" not in bindings[0].agent.settings
    for said in ("[providers]", "Did you mean 'engineer'"):
        assert any(said in event.text for event in lab.events)


@once
async def test_a_script_that_only_the_repository_names_is_said_to_stand_in_for_commands(lab):
    lab.given("steps: {a: {role: engineer, prompt: p, next: test}, test: {run: 'false', next: success}}")
    write(lab.repo, {"jumar.toml": '[agents]\n"*" = "script:own.yaml"', "own.yaml": "test: [{result: {}}]"})
    async with lab.open() as system:
        await lab.admit(system, agent=f"script:{lab.repo}/own.yaml", id="asked")
        await lab.admit(system, agent=None, id="unasked")
    assert [event.delivery for event in lab.events if "will not run: test" in event.text] == ["unasked"]


async def test_base_names_the_commit_to_start_from(lab):
    write(lab.repo, {"src/a.py": "later"})
    git(lab.repo, "commit", "-qam", "Later")
    report = await lab.given("steps: {a: {run: [cat, src/a.py], next: success}}").run(base="HEAD~")
    assert report.results["a"]["output"] == "x = 0\n"


@once
def test_invariant_15_langgraph_and_provider_types_stay_inside_their_adapters(lab):
    program = f"""
import anyio, jumar, sys
async def main():
    async with jumar.open(jumar.Config(engine="native")) as system:
        workflow = jumar.load_workflow({str(lab.package)!r})
        activation = await system.admit(workflow, inputs={TASK}, repo=None, agent="script:{lab.script}")
        print((await system.runner.execute(activation)).status)
anyio.run(main)
print([name for name in sys.modules if name.startswith(("langgraph", "langchain")) or name.endswith(".providers.dsh")])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["waiting", "[]"]


async def test_invariant_15_a_report_holds_only_plain_values(lab):
    def modules(value):
        yield type(value).__module__.partition(".")[0]
        inner = msgspec.structs.astuple(value) if isinstance(value, msgspec.Struct) else value
        for item in inner.values() if isinstance(inner, dict) else inner if isinstance(inner, list | tuple) else ():
            yield from modules(item)

    reports = [await lab.run(inputs=TASK), await lab.resume({"approved": True})]
    assert set(modules(reports)) == {"builtins", "jumar_schemas"}
