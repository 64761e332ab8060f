import sys
from argparse import Namespace
from typing import TYPE_CHECKING

import jumar
from jumar.cli.text.output import inert, paint, show_either

if TYPE_CHECKING:
    from jumar.system.doctor import Check

EXAMPLES = ("",)


def main(arguments: Namespace) -> int:
    import anyio

    from jumar.config.values import make_home
    from jumar.system.doctor import examine

    checks = anyio.run(examine, make_home(jumar.Config()))
    advice = "No Provider is ready. Set up any one of them, or try a workflow with: --agent script:FILE"
    if agents := [check for check in checks if check.ready and check.name != "git"]:
        model = "default" if agents[0].has_default else "MODEL"
        advice = f"One Provider is enough. Use it with: --agent {agents[0].name}:{model}"
    lines = [line for check in checks for line in _lines(check)]
    show_either(arguments.json, {"checks": checks}, "\n".join([*lines, "", advice]))
    return 0


def _lines(check: "Check") -> list[str]:
    state = paint(f"{'ready' if check.ready else 'not ready':9}", "green" if check.ready else "yellow", sys.stdout)
    facts = [check.version, check.program, check.credential and f"credential: {check.credential}"]
    facts.append(f"default: {check.default_model}" if check.default_model else None)
    if check.ready and check.name != "git" and not check.has_default:
        facts.append("no default: name a model")
    lines = [f"{check.name:8} {state}  {inert('  '.join(filter(None, facts)))}".rstrip()]
    for problem in check.problems:
        lines += [f"{'':8} It {inert(problem.why)}.", f"{'':8}   {inert(problem.mend)}"]
    return lines
