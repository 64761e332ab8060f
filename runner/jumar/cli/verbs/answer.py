from argparse import Namespace

import anyio

import jumar
from jumar.answers import Typed
from jumar.cli.output import print_json, show


def main(arguments: Namespace) -> int:
    async def answer() -> tuple[str, jumar.Report]:
        async with jumar.open() as system:
            request = await system.answer(arguments.id, Typed(arguments.value), arguments.request)
            return request, await system.runner.inspect(arguments.id)

    request, report = anyio.run(answer)
    if arguments.json:
        print_json({"delivery": report.delivery, "request": request, "status": report.status})
    else:
        verb = "resume" if report.status in ("ready", "interrupted") else "status"
        show(f"Answered {request}. Next: jumar {verb} {report.delivery}")
    return 0
