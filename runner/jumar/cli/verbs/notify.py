from argparse import Namespace

import jumar
from jumar.cli.grammar import options
from jumar.cli.shared import with_home
from jumar.cli.text.output import show_either

EXAMPLES = ("--test",)
ARGUMENTS = (options.flag("--test", help="send a test message too"),)


def main(arguments: Namespace) -> int:
    from jumar.system.home import Home

    async def send(home: Home, _: Namespace) -> dict[str, str]:
        if home.notifier is None:
            why = f"Nothing is set up. Give [notify] a `command` or `urls` in {home.admission.settings.path}"
            raise jumar.Refused("invalid_config", why)
        return await home.notifier.send_now(arguments.test)

    problems = with_home(send, arguments)
    lines = [f"Not sent to notify.{target}: {problem}" for target, problem in problems.items()]
    text = "\n".join([*lines, "Correct [notify] in jumar.toml, then: jumar notify"]) if lines else "All is sent."
    show_either(arguments.json, {"problems": problems}, text)
    return 1 if problems else 0
