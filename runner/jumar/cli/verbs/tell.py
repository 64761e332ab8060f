from argparse import Namespace

import jumar
from jumar.cli.grammar import options
from jumar.cli.grammar.command import Argument
from jumar.cli.shared import with_home
from jumar.cli.text.output import show_either

EXAMPLES = ('ID "Leave the public API as it is"', 'ID "Look hard at the migration" --step review')
ARGUMENTS = (
    options.ID,
    Argument("text", metavar="TEXT", help="the message"),
    Argument("--step", metavar="STEP", help="keep it for this step's agent (default: the one at work, else the next)"),
)


def main(arguments: Namespace) -> int:
    from jumar.system.home import Home

    async def tell(home: Home, _: Namespace) -> jumar.Report:
        delivery = home.history.resolve(arguments.id)
        await home.tell(delivery, arguments.text, step=arguments.step)
        return await home.inspect(delivery)

    report = with_home(tell, arguments)
    whom = f"the agent of {arguments.step}" if arguments.step else "the agent at work, or else the next one"
    lines = [f"Recorded for {whom}."]
    if report.pending:
        lines.append(f"This answers nothing, and {report.delivery} still needs you: jumar status {report.delivery}")
    elif report.status in ("ready", "interrupted"):
        lines.append(f"Next: jumar resume {report.delivery}")
    else:
        lines.append(f"See it arrive: jumar logs {report.delivery} --follow")
    fields = {"delivery": report.delivery, "step": arguments.step, "status": report.status}
    show_either(arguments.json, fields, "\n".join(lines))
    return 0
