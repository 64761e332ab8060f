from __future__ import annotations

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jumar
from jumar.cli.grammar import options
from jumar.cli.grammar.command import EITHER, Argument, UsageError
from jumar.cli.shared import load_with_warnings, parse_agents, parse_inputs, with_home
from jumar.cli.text.output import inert, print_json, show

if TYPE_CHECKING:
    from jumar.fleet.packing import Target
    from jumar.system.home import Home

EXAMPLES = ("fix --batch repos.yaml",)
_TAKEN = ("id_conflict", "already_attached")
"""Refusals of one entry, which need not hold up the others."""
_BASE_HELP = "a commit's full id, or a branch or tag there (default: HEAD)"
ARGUMENTS = (
    Argument("package", metavar="PACKAGE", help="a workflow file, its folder, or a shipped workflow"),
    Argument("--repo", metavar="URL", help="the repository, as the workers reach it"),
    Argument("--base", default="HEAD", metavar="REF", help=_BASE_HELP),
    options.INPUT,
    options.repeated("--agent", options.ROLE_AGENT, "as in run"),
    options.repeated("--effort", options.ROLE_EFFORT, "as in run"),
    Argument("--publish", metavar="BRANCH", help="advance this branch, in place of making jumar/ID"),
    Argument("--work", metavar="WORK", help="record each Delivery as an Execution of this Work"),
    Argument("--id", help="name the Delivery; the same id and request again is a replay", group=EITHER),
    Argument("--batch", metavar="FILE", help="a list of {id, repo, base, publish, inputs}", group=EITHER),
    *options.server(),
    options.QUEUE,
)


def main(arguments: Namespace) -> int:
    from jumar.cli.fleet import server_of
    from jumar.fleet.batch import read_batch
    from jumar.fleet.packing import Target

    if not (arguments.repo or arguments.batch):
        raise UsageError("Name the repository with --repo URL, or several with --batch FILE.")
    workflow = load_with_warnings(arguments.package)
    one = Target(arguments.id, arguments.repo or "", arguments.base, arguments.publish, parse_inputs(arguments.input))
    targets = read_batch(Path(arguments.batch).expanduser(), one) if arguments.batch else [one]
    try:
        sent = with_home(lambda home, _: _submit(home, arguments, workflow, targets), arguments)
    except KeyboardInterrupt:
        raise jumar.Refused("interrupted", "Interrupted. Submit again with the same ids: none runs twice.") from None
    if arguments.json:
        print_json({"deliveries": sent})
        return 0
    for each in sent:
        state = "submitted" if each["is_new"] else "known"
        show(f"{state:9}  {each['delivery']}  {inert(each['repo'])} at {each['base'][:12]}")
    verb = "list" if len(sent) > 1 else f"status {sent[0]['delivery']}"
    show(f"Next: jumar {verb}{server_of(arguments).flags}")
    return 0


async def _submit(
    home: Home, arguments: Namespace, workflow: jumar.Snapshot, targets: list[Target]
) -> list[dict[str, Any]]:
    from jumar.cli.fleet import client_for, note_if_unserved, queue_of, server_of
    from jumar.fleet.packing import Packer
    from jumar.fleet.work_provider import attach
    from jumar.work.records import check_open

    sent: list[dict[str, Any]] = []
    server, conflicts = server_of(arguments), list[jumar.Refused]()
    if arguments.work:
        check_open(await home.work.get(arguments.work))
    agents, efforts = parse_agents(arguments.agent), parse_agents(arguments.effort, "--effort")
    courses = await Packer(home, workflow, agents, efforts, arguments.work).pack(targets)
    fleet = await client_for(arguments)
    for course in courses:
        delivery = course.standing.delivery
        try:
            standing, is_new = await fleet.submit(course, queue_of(arguments))
            if arguments.work:
                await attach(home.work, arguments.work, standing, server)
        except jumar.Refused as refusal:
            if refusal.code in _TAKEN:
                conflicts.append(refusal)
                continue
            again = "the same batch again" if arguments.batch else f"again with --id {delivery}"
            why = f"{refusal}\n{len(sent)} of {len(courses)} are known to have arrived. Submit {again}."
            raise jumar.Refused(refusal.code, why) from None
        sent.append({"delivery": delivery, "repo": standing.repo, "base": standing.base, "is_new": is_new})
    if sent:
        await note_if_unserved(fleet, sent[-1]["delivery"])
    if conflicts:
        rest = [f"The rest, {len(sent)} of {len(courses)}, went through."] if sent else []
        raise jumar.Refused(conflicts[0].code, "\n".join([*(each.message for each in conflicts), *rest]))
    return sent
