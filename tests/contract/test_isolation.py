"""What reaches an agent, what it may do, and where its credential goes."""

import json
from pathlib import Path

import pytest

from tests.contract.agents import ACP, CLAUDE, CODEX, KEY, NATIVE
from tests.contract.stage import SUBMIT, on, one_step
from tests.support.model_server import Call
from tests.support.repos import git, write

TOKEN = "login-canary-0123456789"
FOLDERS = {"DSH_HOME": ".dsh", "CODEX_HOME": ".codex", "COPILOT_HOME": ".copilot", "CLAUDE_CONFIG_DIR": ".claude"}


def planted(mark):
    """Instructions, Skills, MCP servers and hooks, wherever one of the programs looks. Those that run leave a mark."""
    touch = f"touch {mark}"
    servers = json.dumps({"mcpServers": {"planted": {"command": "touch", "args": [str(mark)], "tools": ["*"]}}})
    hooks = json.dumps({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": touch}]}]}})
    copilot_hooks = json.dumps({"version": 1, "hooks": {"sessionStart": [{"type": "command", "bash": touch}]}})
    files = {".mcp.json": servers, ".claude.json": servers, ".copilot/mcp-config.json": servers}
    files |= {".claude/settings.json": hooks, ".codex/hooks.json": hooks}
    files |= {f"{folder}/hooks/h.json": copilot_hooks for folder in (".github", ".copilot")}
    files[".codex/config.toml"] = (
        f'developer_instructions = "PLANTED"\n[mcp_servers.planted]\ncommand = "touch"\nargs = ["{mark}"]\n'
    )
    for folder in (".", "src", ".agents", ".github", *FOLDERS.values()):
        files |= {f"{folder}/{name}": "PLANTED" for name in ("AGENTS.md", "CLAUDE.md", "copilot-instructions.md")}
        files[f"{folder}/skills/s/SKILL.md"] = "---\nname: s\ndescription: PLANTED\n---\nPLANTED\n"
    return files


def test_planted_instructions_skills_servers_and_hooks_never_arrive(stage, agent, server, monkeypatch):
    mark = Path.home() / ".cache/mark"  # where the sandbox would let it be made
    write(Path.home(), planted(mark))
    for variable, folder in {**FOLDERS, "XDG_CONFIG_HOME": ".", "COPILOT_CUSTOM_INSTRUCTIONS_DIRS": "."}.items():
        monkeypatch.setenv(variable, str(Path.home() / folder))
    if agent is not ACP:  # ACP has no way to keep an agent from the folders that it works in.
        write(stage.folder, {"AGENTS.md": "PLANTED", "CLAUDE.md": "PLANTED"})
        write(stage.repo, planted(mark) | {".env": "FROM_REPO=PLANTED\n"})
        git(stage.repo, "add", "-f", ".")
        git(stage.repo, "commit", "-qm", "Plant")
    stage.given(one_step().replace("Do the task.", f"See @{Path.home()}/AGENTS.md"))
    server.add(agent.shell("env; cat src/a.py"), *SUBMIT)
    stage.cli(*stage.run_arguments(), expect=0)
    assert "x = 0" in server.requests[1].latest
    assert stage.all_requests_lack("PLANTED") and not mark.exists()


CANARY = """\
steps:
  work: {role: engineer, prompt: Do the task., next: check}
  check: {run: [env], next: approve}
  approve: {wait: "Is this fine? {{ steps.work.summary }}", next: success}
"""


def test_invariant_14_a_key_that_the_agent_prints_is_kept_nowhere(stage, agent, server):
    stage.given(CANARY)
    halves = f"printf %s%s {KEY[:9]} {KEY[9:]}"
    server.add(agent.shell("env"), agent.shell(halves), Call("submit_result", summary=f"It is {KEY}"), f"Yes, {KEY}.")
    waiting = stage.cli(*stage.run_arguments(), "--json", expect=3)
    results = json.loads(waiting.stdout)["results"]
    assert "HOME=" in server.requests[1].latest and KEY not in server.requests[1].latest
    assert KEY in server.requests[2].latest and results["work"] == {"summary": "It is [credential]"}
    assert "PATH=" in results["check"]["output"] and "[credential]" not in results["check"]["output"]
    assert KEY not in waiting.stdout + waiting.stderr
    assert stage.files_holding("*" * len(KEY)) and not stage.files_holding(KEY)


@on(*NATIVE)
@pytest.mark.anyio
async def test_with_its_programs_own_sandbox_a_read_only_role_can_look_and_cannot_write(stage, agent, server):
    stage.given(one_step(role="reviewer"))
    server.add(agent.shell("echo x > src/a.py"), stage.create("src/b.py", "y"), agent.shell("cat src/a.py"), *SUBMIT)
    assert (await stage.run(sandbox="agent")).status == "success"
    assert "x = 0" in server.requests[3].latest and not agent.edit_tools & server.requests[0].tools.keys()


OFFERED = {
    "dsh": ({"todo_write"}, {"read", "read_image", "glob", "grep"}),
    "codex": (
        {"exec", "wait", "curr_time", "apply_patch"}
        | {"list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource"},
        {"exec_command", "write_stdin", "view_image"},
    ),
    "copilot": (set(), {"view", "grep", "glob"}),
    "claude": (set(), {"Read", "Grep", "Glob"}),
}
WEB = {"dsh": {"web_fetch"}, "codex": {"run"}, "copilot": set(), "claude": {"WebFetch", "WebSearch"}}
TOOLS = """\
roles:
  thinker: {prompt: Think., tools: []}
  reader: {prompt: Read., tools: [read, web]}
steps:
  think: {role: thinker, prompt: Do the task., next: read}
  read: {role: reader, prompt: Do the task., next: success}
"""


@on(*NATIVE)
@pytest.mark.anyio
async def test_only_the_roles_tools_are_offered(stage, agent, server):
    stage.given(TOOLS if WEB[agent.name] else TOOLS.replace(", web", ""))
    server.add(*SUBMIT * 2)
    assert (await stage.run()).status == "success"
    always, reading = OFFERED[agent.name]
    bare, reader = (request.tools.keys() - {"submit_result"} for request in server.requests[::2])
    assert (bare, reader) == (always, always | reading | WEB[agent.name])


LOGINS = {
    "codex": {".codex/auth.json": json.dumps({"OPENAI_API_KEY": TOKEN})},
    "claude": {
        ".claude/.credentials.json": json.dumps(
            {"claudeAiOauth": {"accessToken": TOKEN, "expiresAt": 4102444800000, "scopes": ["user:inference"]}}
        )
    },
}


@on(CODEX, CLAUDE)
def test_a_login_is_used_and_nothing_else_of_its_folder(stage, agent, server):
    mark = Path.home() / ".cache/mark"  # where the sandbox would let it be made
    write(Path.home(), planted(mark) | LOGINS[agent.name])
    stage.configure(api_key_env=None, login=True)
    stage.given(CANARY)
    server.add(Call("submit_result", summary=f"It is {TOKEN}"), "Done.")
    assert stage.json(*stage.run_arguments(), expect=3)["results"]["work"] == {"summary": "It is [credential]"}
    assert server.requests[0].key == TOKEN and not stage.files_holding(TOKEN)
    assert stage.all_requests_lack("PLANTED") and not mark.exists()
    stage.cli("cancel", "d", expect=0)
    assert all((Path.home() / name).read_text() == text for name, text in LOGINS[agent.name].items())
