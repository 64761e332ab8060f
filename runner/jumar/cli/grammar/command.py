"""An argparse parser that raises helpful errors. It keeps its own lists, so that nothing reads argparse's insides."""

import argparse
import functools
from collections.abc import Callable, Collection, Iterable
from typing import Any, NoReturn

from jumar.cli.grammar.guesses import advice_on_choice, advice_on_fleet, advice_on_option

EITHER = "either"
"""The group of a verb's options that exclude each other."""


class UsageError(Exception):
    pass


class Argument:
    """Takes what `add_argument` takes. `group` is a heading in the help, or `EITHER`."""

    def __init__(self, *names: str, group: str | None = None, **options: Any) -> None:
        self.names, self.group, self.options = names, group, options


class CommandParser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **options)
        self.arguments: list[argparse.Action] = []
        self.commands: dict[str, CommandParser] = {}
        self._groups: dict[str | None, Any] = {None: self}

    def add(self, *arguments: Argument) -> None:
        for argument in arguments:
            if (title := argument.group) not in self._groups:
                self._groups[title] = (
                    self.add_mutually_exclusive_group() if title == EITHER else self.add_argument_group(title)
                )
            options = dict(argument.options)
            if "choices" in options:
                options["type"] = functools.partial(_check_choice, argument.names[0], options["choices"])
            self.arguments.append(self._groups[title].add_argument(*argument.names, **options))

    def add_commands(self, dest: str, metavar: str, **options: Any) -> Callable[..., "CommandParser"]:
        """Gives the function that adds one, which takes what `add_parser` takes."""
        parsers = self.add_subparsers(dest=dest, metavar=metavar, parser_class=CommandParser, **options)
        self.commands = parsers.choices
        return parsers.add_parser

    def parse_known_args(self, args: Iterable[str] | None = None, namespace: Any = None) -> Any:
        """What is left over is refused by the innermost parser, which knows the options that were meant."""
        words, is_root = list(args or ()), self.prog == "jumar"
        try:
            parsed, left = super().parse_known_args(words, namespace)
        except UsageError:
            # Say it in our own words if the command is unknown. No option before a command takes a value.
            place = sum(not each.option_strings for each in self.arguments)
            if self.commands and (typed := [word for word in words if not word.startswith("-")][place:]):
                _check_choice("command", self.commands, typed[0], is_root)
            raise
        if left:
            if advice := advice_on_fleet(self.prog.removeprefix("jumar "), left):
                raise UsageError(advice)
            known = ["--help", *(name for each in self.arguments for name in each.option_strings)]
            advice = advice_on_option(left[0], known, is_root)
            self.error(f"unrecognized arguments: {' '.join(left)}", advice)
        return parsed, left

    def error(self, message: str, advice: str = "") -> NoReturn:
        raise UsageError(f"{message}. {advice}See: {self.prog} --help")


def _check_choice(name: str, choices: Collection[str], typed: str, is_verb: bool = False) -> str:
    if typed not in choices:
        raise UsageError(f"There is no {name} {typed!r}. {advice_on_choice(typed, choices, is_verb)}")
    return typed
