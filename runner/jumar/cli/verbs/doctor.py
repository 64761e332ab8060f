import sys
from argparse import Namespace
from typing import TYPE_CHECKING

import jumar
from jumar.cli.text.output import inert, paint, show_either

if TYPE_CHECKING:
    from jumar.system.doctor import Check, SandboxCheck

EXAMPLES = ("",)


def main(arguments: Namespace) -> int:
    import anyio

    from jumar.config.values import make_home
    from jumar.system.doctor import examine, examine_sandbox

    checks = anyio.run(examine, home := make_home(jumar.Config()))
    sandbox = examine_sandbox(home)
    advice = "No Provider is ready. Set up any one of them, or try a workflow with: --agent script:FILE"
    if agents := [check for check in checks if check.ready and check.name != "git"]:
        model = "default" if agents[0].has_default else "MODEL"
        advice = f"One Provider is enough. Use it with: --agent {agents[0].name}:{model}"
    lines = [line for check in checks for line in _lines(check)]
    show_either(
        arguments.json, {"checks": checks, "sandbox": sandbox}, "\n".join([*lines, *_sandbox(sandbox), "", advice])
    )
    return 0


def _state(ready: bool) -> str:
    return paint(f"{'ready' if ready else 'not ready':9}", "green" if ready else "yellow", sys.stdout)


def _sandbox(check: "SandboxCheck") -> list[str]:
    return [f"sandbox  {_state(check.ready)}  mode: {check.mode}", *(f"{'':8} {inert(note)}" for note in check.notes)]


def _lines(check: "Check") -> list[str]:
    state = _state(check.ready)
    facts = [check.version, check.program, check.credential and f"credential: {check.credential}"]
    facts.append(f"default: {check.default_model}" if check.default_model else None)
    if check.ready and check.name != "git" and not check.has_default:
        facts.append("no default: name a model")
    lines = [f"{check.name:8} {state}  {inert('  '.join(filter(None, facts)))}".rstrip()]
    for problem in check.problems:
        lines += [f"{'':8} It {inert(problem.why)}.", f"{'':8}   {inert(problem.mend)}"]
    return lines
