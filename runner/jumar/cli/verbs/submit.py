import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import anyio

from jumar.cli.fleet import flags_of
from jumar.cli.fleet import note_if_unserved
from jumar.cli.fleet import server_of
from jumar.cli.grammar.parser import UsageError
from jumar.cli.text.output import inert, note, paint, print_json, show
from jumar.cli.verbs.run import parse_agents, parse_inputs
from jumar.factory.wiring import open_home
from jumar.fleet.batch import read_batch
from jumar.fleet.client import Fleet
from jumar.fleet.connection import connect
from jumar.fleet.packing import Target, pack
from jumar.fleet.work_provider import attach
from jumar.package.check.warnings import warnings
from jumar.package.loader import load_workflow
from jumar.work.records import check_open
from jumar_schemas.errors import Refused
from jumar_schemas.snapshot import Snapshot

_TAKEN = ("id_conflict", "already_attached")
"""Refusals of one entry, which need not hold up the others."""


def main(arguments: Namespace) -> int:
    if not (arguments.repo or arguments.batch):
        raise UsageError("Name the repository with --repo URL, or several with --batch FILE.")
    workflow = load_workflow(arguments.package)
    for warning in warnings(workflow.definition):
        note(f"{paint('warning:', 'yellow', sys.stderr)} {inert(warning)}")
    one = Target(arguments.id, arguments.repo or "", arguments.base, arguments.publish, parse_inputs(arguments.input))
    targets = read_batch(Path(arguments.batch).expanduser(), one) if arguments.batch else [one]
    try:
        sent = anyio.run(_submit, arguments, workflow, targets)
    except KeyboardInterrupt:
        raise Refused("interrupted", "Interrupted. Submit again with the same ids: none runs twice.") from None
    if arguments.json:
        print_json({"deliveries": sent})
        return 0
    for each in sent:
        state = "submitted" if each["is_new"] else "known"
        show(f"{state:9}  {each['delivery']}  {inert(each['repo'])} at {each['base'][:12]}")
    verb = "list" if len(sent) > 1 else f"status {sent[0]['delivery']}"
    show(f"Next: jumar {verb}{flags_of(arguments)}")
    return 0


async def _submit(arguments: Namespace, workflow: Snapshot, targets: list[Target]) -> list[dict[str, Any]]:
    sent: list[dict[str, Any]] = []
    server, conflicts = server_of(arguments), list[Refused]()
    async with open_home() as home:
        if arguments.work:
            check_open(await home.work.get(arguments.work))
        agents, efforts = parse_agents(arguments.agent), parse_agents(arguments.effort, "--effort")
        courses = await pack(home, workflow, agents, targets, arguments.work, efforts)
        fleet = Fleet(await connect(server))
        for course in courses:
            delivery = course.standing.delivery
            try:
                standing, is_new = await fleet.submit(course, arguments.task_queue)
                if arguments.work:
                    await attach(home.work, arguments.work, standing, server)
            except Refused as refusal:
                if refusal.code in _TAKEN:
                    conflicts.append(refusal)
                    continue
                again = "the same batch again" if arguments.batch else f"again with --id {delivery}"
                why = f"{refusal}\n{len(sent)} of {len(courses)} are known to have arrived. Submit {again}."
                raise Refused(refusal.code, why) from None
            sent.append({"delivery": delivery, "repo": standing.repo, "base": standing.base, "is_new": is_new})
        if sent:
            await note_if_unserved(fleet, sent[-1]["delivery"])
    if conflicts:
        rest = [f"The rest, {len(sent)} of {len(courses)}, went through."] if sent else []
        raise Refused(conflicts[0].code, "\n".join([*(each.message for each in conflicts), *rest]))
    return sent
