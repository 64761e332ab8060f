from argparse import Namespace

import anyio

from jumar.cli.text.output import print_json, show
from jumar.factory.wiring import open_home
from jumar.package.given import Written
from jumar_actors.language import types
from jumar_schemas.errors import Refused
from jumar_schemas.reports import Report


def main(arguments: Namespace) -> int:
    async def answer() -> tuple[str, Report]:
        async with open_home() as home:
            delivery = home.history.resolve(arguments.id)
            request = await home.answer(delivery, Written(arguments.value), arguments.request)
            return request, await home.inspect(delivery)

    try:
        request, report = anyio.run(answer)
    except Refused as refusal:
        if refusal.code != "invalid_answer" or not _is_broken_json(arguments.value):
            raise
        advice = "What you gave is not JSON. Put keys and texts in double quotes, and the whole in single quotes."
        raise Refused(refusal.code, f"{refusal.message}\n{advice}") from None
    if arguments.json:
        print_json({"delivery": report.delivery, "request": request, "status": report.status})
    else:
        verb = "resume" if report.status in ("ready", "interrupted") else "status"
        show(f"Answered {request}. Next: jumar {verb} {report.delivery}")
    return 0


def _is_broken_json(text: str) -> bool:
    try:
        types.parse(text)
    except ValueError:
        return text.lstrip().startswith(("{", "["))
    return False
