import os
import shlex
import sys
from argparse import Namespace
from pathlib import Path

import jumar
from jumar.cli.grammar.command import Argument, UsageError
from jumar.cli.text.output import inert, paint, show_either

EXAMPLES = ("", "workflows/release --agent codex:MODEL")
_WHERE_HELP = "where the package goes (default: my-workflow)"
ARGUMENTS = (
    Argument("folder", nargs="?", default="my-workflow", metavar="DIR", help=_WHERE_HELP),
    Argument("--agent", metavar="PROVIDER:MODEL", help="the agent for jumar.toml (default: one that is ready)"),
)


def main(arguments: Namespace) -> int:
    import anyio

    from jumar.cli import scaffold
    from jumar.config.providers import PROGRAM_PROVIDERS
    from jumar.config.settings import FILE, read_settings
    from jumar.config.values import make_home
    from jumar.package.cases import case_files
    from jumar.package.locate import FILE_NAMES
    from jumar.system.doctor import examine
    from jumar.system.unopened import repository_root

    _check(arguments.agent)
    folder, root = Path(arguments.folder), repository_root(Path.cwd())
    settings = Path(os.path.relpath((root or Path.cwd()) / FILE))
    kept = [path for path in (*(folder / name for name in FILE_NAMES), settings) if os.path.lexists(path)]
    # Our cases would fail on a workflow of the user's own.
    files = scaffold.package_files(folder) if kept in ([], [settings]) else {}
    replies = folder / scaffold.REPLIES
    has_replies = replies in files or replies.is_file()

    home = make_home(jumar.Config())
    agent = (read_settings(home).agents | read_settings(settings.parent).agents).get("*")
    lacks_model = None
    if settings not in kept:
        checks = [] if arguments.agent or agent else anyio.run(examine, home)
        ready = [each.name for each in checks if each.has_default]
        lacks_model = next((each.name for each in checks if each.ready and each.name in PROGRAM_PROVIDERS), None)
        chosen = arguments.agent or (f"{ready[0]}:default" if ready else None)
        agent = chosen or agent
        script = os.path.relpath(replies, settings.parent) if has_replies and not agent else None
        files[settings] = scaffold.settings_text(chosen, ready[1:] if agent else list(PROGRAM_PROVIDERS), script)
    scaffold.write_all(files)

    package = shlex.quote(os.path.join(".", folder) if folder.parts else ".")
    steps = [] if root else [("git init && git commit --allow-empty -m Start", "a workflow runs on a repository")]
    has_cases = bool(case_files(folder))
    steps.append((f"jumar test {package}", "run its cases") if has_cases else (f"jumar validate {package}", "check it"))
    if has_replies:
        steps.append((f"jumar run {package} --agent {shlex.quote(f'script:{replies}')}", "a dry run, at no cost"))
    if arguments.agent and settings in kept:
        agent, package = arguments.agent, f"{package} --agent {shlex.quote(arguments.agent)}"
    if agent:
        steps.append((f"jumar run {package}", f"a real run, by {agent}"))
    elif lacks_model:
        steps.append((f"jumar run {package} --agent {lacks_model}:MODEL", "a real run: name a model in place of MODEL"))
    else:
        steps.append(("jumar doctor", "set up an agent"))
    facts = {"written": list(map(str, files)), "kept": list(map(str, kept)), "agent": agent, "next": list(dict(steps))}
    lines = [f"{paint('wrote', 'green', sys.stdout)}  {inert(str(path))}" for path in files]
    lines += (f"{paint('kept ', 'yellow', sys.stdout)}  {inert(str(path))}, as it is" for path in kept)
    lines.append("\nNext:")
    for command, why in steps:
        lines += (paint(f"  # {inert(why)}", "dim", sys.stdout), paint(f"  {inert(command)}", "bold", sys.stdout))
    show_either(arguments.json, facts, "\n".join(lines))
    return 0


def _check(agent: str | None) -> None:
    from jumar.config.providers import PROGRAM_PROVIDERS
    from jumar_actors.language.spelling import hint

    if agent is None:
        return
    provider, _, model = agent.partition(":")
    if provider not in PROGRAM_PROVIDERS:
        raise UsageError(f"init binds no Provider {provider!r}. {hint(provider, PROGRAM_PROVIDERS)}")
    if not model.strip() or not model.isprintable():
        raise UsageError(f"--agent {agent} names no model. Write {provider}:default, or another.")
