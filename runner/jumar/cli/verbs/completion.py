from argparse import Namespace

from jumar.cli.grammar.command import Argument
from jumar.cli.text.output import show_either

EXAMPLES = ("bash >> ~/.bashrc", "zsh >> ~/.zshrc", "fish > ~/.config/fish/completions/jumar.fish")
ARGUMENTS = (Argument("shell", choices=("bash", "zsh", "fish"), metavar="SHELL", help="bash, zsh or fish"),)


def main(arguments: Namespace) -> int:
    import argcomplete

    script = argcomplete.shellcode(["jumar"], shell=arguments.shell)
    show_either(arguments.json, {"shell": arguments.shell, "script": script}, script)
    return 0
