from argparse import Namespace

import argcomplete

from jumar.cli.text.output import print_json, show


def main(arguments: Namespace) -> int:
    script = argcomplete.shellcode(["jumar"], shell=arguments.shell)
    if arguments.json:
        print_json({"shell": arguments.shell, "script": script})
    else:
        show(script)
    return 0
