import sys
from argparse import Namespace

import jumar
from jumar.cli.grammar import options
from jumar.cli.text.output import inert, paint, print_json, show

EXAMPLES = ("./my-workflow",)
ARGUMENTS = (options.PACKAGE,)


def main(arguments: Namespace) -> int:
    from jumar.package.cases import load_some_cases
    from jumar.testing.cases import run_case, untaken

    workflow = jumar.load_workflow(arguments.package)
    cases = load_some_cases(arguments.package)
    verdicts = []
    for case in cases:
        verdicts.append(verdict := run_case(workflow, case))
        if not arguments.json:
            mark = paint("FAIL", "red", sys.stdout) if verdict.problems else paint("ok  ", "green", sys.stdout)
            show("\n      ".join([f"{mark}  {inert(case.name)}", *inert("\n".join(verdict.problems)).splitlines()]))
    failed = sum(bool(verdict.problems) for verdict in verdicts)
    missed = untaken(workflow, verdicts)
    if arguments.json:
        results = [{"name": each.name, "passed": not each.problems, "problems": each.problems} for each in verdicts]
        print_json({"passed": len(cases) - failed, "failed": failed, "cases": results, "untaken": missed})
    else:
        if missed:
            show("\nNo case took these transitions:")
        for each in missed:
            inside = "" if each.workflow == workflow.name else f"{each.workflow}: "
            show(f"  {inert(inside)}{each.step} -> {each.target}{f' (on {each.event})' if each.event else ''}")
        show(f"\n{len(cases) - failed} passed, {failed} failed")
    return 1 if failed else 0
