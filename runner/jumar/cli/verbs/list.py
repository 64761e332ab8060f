from argparse import Namespace

import anyio

import jumar
from jumar.cli.arguments import UsageError
from jumar.cli.output import inert, print_json, show
from jumar.cli.reports import coloured


def main(arguments: Namespace) -> int:
    if (limit := arguments.limit) < 0:
        raise UsageError("--limit takes a number of at least 0.")

    async def read() -> list[jumar.Summary]:
        async with jumar.open() as system:
            return await system.list(limit=limit + 1 if limit else None)

    found = anyio.run(read)
    summaries = found[: limit or None]
    has_more = len(found) > len(summaries)
    if arguments.json:
        print_json({"deliveries": summaries, "more": has_more})
    elif not summaries:
        show('No Deliveries yet. Start one with: jumar run fix --input task="..." --agent PROVIDER:MODEL')
    else:
        ids = max(len("DELIVERY"), *(len(each.delivery) for each in summaries))
        names = max(len("WORKFLOW"), *(len(each.workflow) for each in summaries))
        lines = [f"{'DELIVERY':{ids}}  {'STATUS':12}  {'WORKFLOW':{names}}  {'ADMITTED':16}  REPOSITORY"]
        lines += (
            f"{each.delivery:{ids}}  {coloured(each.status, 12)}  {inert(each.workflow):{names}}  "
            f"{each.admitted_at.astimezone():%Y-%m-%d %H:%M}  {inert(each.repo or '-')}"
            for each in summaries
        )
        show("\n".join([*lines, "For older ones: jumar list --limit 0"] if has_more else lines))
    return 0
