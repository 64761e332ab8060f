import json
from argparse import Namespace

import jumar
from jumar.cli.grammar import options
from jumar.cli.grammar.command import Argument, UsageError
from jumar.cli.shared import parse_json, with_home
from jumar.cli.text.output import show_either

EXAMPLES = ("""ID '{"approved": true}'""", 'ID "Use port 8080" --request R', 'ID --ask-back "Why not port 80?"')
ARGUMENTS = (
    options.ID,
    Argument("value", metavar="VALUE", help="JSON, or plain text for a question"),
    Argument("--request", metavar="R", help="which request it is for"),
    Argument("--ask-back", action="store_true", help="VALUE is your question to the agent, which then asks again"),
    *options.FLEET,
)


def main(arguments: Namespace) -> int:
    from jumar.package.given import Written
    from jumar.system.home import Home

    async def answer(home: Home, _: Namespace) -> tuple[str, jumar.Report, bool]:
        delivery = home.history.resolve(arguments.id)
        is_kept = (await home.scheduler.outlook(delivery)).is_kept_elsewhere
        request = await home.answer(delivery, Written(_text(arguments)), arguments.request)
        return request, await home.inspect(delivery), is_kept

    try:
        request, report, is_kept = with_home(answer, arguments)
    except jumar.Refused as refusal:
        if refusal.code != "invalid_answer" or not _is_broken_json(arguments.value):
            raise
        advice = "What you gave is not JSON. Put keys and texts in double quotes, and the whole in single quotes."
        raise jumar.Refused(refusal.code, f"{refusal.message}\n{advice}") from None
    verb = "resume" if report.status in ("ready", "interrupted") else "status"
    text = f"{_done(arguments)} {request}. Next: jumar {verb} {report.delivery}"
    if is_kept:
        text = f"{_done(arguments)} {request}, and it goes on by itself. Watch it with: jumar attach {report.delivery}"
    show_either(arguments.json, {"delivery": report.delivery, "request": request, "status": report.status}, text)
    return 0


async def on_fleet(arguments: Namespace) -> int:
    from jumar.cli import fleet

    value = fleet.redact(_text(arguments))
    request, status = await (await fleet.client_for(arguments)).answer(arguments.id, value, arguments.request)
    flags = fleet.server_of(arguments).flags
    text = f"{_done(arguments)} {request}, and its worker goes on. Next: jumar status {arguments.id}{flags}"
    show_either(arguments.json, {"delivery": arguments.id, "request": request, "status": status}, text)
    return 0


def _text(arguments: Namespace) -> str:
    from jumar_schemas.questions import ASK_BACK

    return json.dumps({ASK_BACK: arguments.value}) if arguments.ask_back else str(arguments.value)


def _done(arguments: Namespace) -> str:
    return "Asked back on" if arguments.ask_back else "Answered"


def _is_broken_json(text: str) -> bool:
    try:
        parse_json("VALUE", text)
    except UsageError:
        return text.lstrip().startswith(("{", "["))
    return False
