import re

from tests.contract.agents import ALL, CLAUDE, CODEX, COPILOT, DSH, NATIVE
from tests.contract.stage import on
from tests.support.model_server import TOKENS_PER_REPLY, Call

FOUR = """\
roles:
  planner: {prompt: You plan.}
  engineer: {prompt: You build., write: ["src/**"]}
  writer: {prompt: You document., write: [README.md]}
  reviewer: {prompt: You review.}
steps:
  plan: {role: planner, prompt: Plan it., next: build}
  build: {role: engineer, prompt: "{{ steps.plan.summary }}", next: document}
  document: {role: writer, prompt: "{{ delivery.diff }}", next: review}
  review:
    role: reviewer
    prompt: "{{ delivery.diff }}"
    result: {verdict: [approve, reject]}
    next: {verdict: {approve: success, reject: failure}}
"""
CAST = {"planner": DSH, "engineer": CODEX, "writer": COPILOT, "reviewer": CLAUDE}


def done(**result):
    return Call("submit_result", **result), "Done."


@on(DSH)
def test_four_programs_each_play_a_role_in_one_workflow(stage, server, installed):
    tables = "".join(installed(agent).table(server.url) for agent in NATIVE)
    (stage.home / "jumar.toml").write_text(tables)
    stage.given(FOUR)
    server.add(*done(summary="Set x to 1."))
    server.add(CODEX.shell("echo 'x = 1' > src/a.py"), *done(summary="Set x"))
    server.add(COPILOT.shell("echo 'Now x is 1.' >> README.md"), *done(summary="Say so"))
    server.add(*done(verdict="approve"))
    bindings = (f"--agent={role}={agent.binding}" for role, agent in CAST.items())
    run = stage.cli("run", stage.package, "--id", "d", *bindings, expect=0)

    report = stage.json("status", "d")
    assert report["path"] == ["plan", "build", "document", "review"]
    assert report["usage"] == {"tokens": 10 * TOKENS_PER_REPLY, "cost": None}
    assert stage.changed() == ["README.md", "src/a.py"] and len(stage.subjects()) == 2
    build, document, review = (server.requests[place].conversation for place in (2, 5, 8))
    assert "Set x to 1." in build and "+x = 1" in document and "+Now x is 1." in review
    identities = re.findall(r"(\w+) (\S+), model (\S+)", run.stderr)
    assert identities == [(agent.name, agent.version, agent.model) for agent in CAST.values()]


@on(DSH)
def test_doctor_knows_each_real_program(stage, server, installed):
    (stage.home / "jumar.toml").write_text("".join(installed(agent).table(server.url) for agent in ALL))
    _, *checks = stage.json("doctor")["checks"]
    assert sorted((each["name"], each["ready"], each["version"]) for each in checks) == sorted(
        (agent.name, True, agent.version) for agent in ALL
    )
    assert not server.requests
