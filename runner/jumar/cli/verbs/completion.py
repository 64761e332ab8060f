from argparse import Namespace

from jumar.cli.grammar.command import Command
from jumar.cli.text.output import print_json, show

EXAMPLES = ("bash >> ~/.bashrc", "zsh >> ~/.zshrc", "fish > ~/.config/fish/completions/jumar.fish")


def add_arguments(command: Command) -> None:
    command.add("shell", choices=("bash", "zsh", "fish"), metavar="SHELL", help="bash, zsh or fish")


def main(arguments: Namespace) -> int:
    import argcomplete

    script = argcomplete.shellcode(["jumar"], shell=arguments.shell)
    if arguments.json:
        print_json({"shell": arguments.shell, "script": script})
    else:
        show(script)
    return 0
