"""Advice for spellings that other tools have taught. None is accepted, so none becomes a promise."""

from collections.abc import Iterable

_MEANT = {
    "list": ("ls", "ps", "runs", "history"),
    "status": ("show", "inspect", "info", "describe"),
    "logs": ("watch", "tail", "follow", "attach"),
    "answer": ("approve", "reject", "reply", "respond"),
    "resume": ("continue",),
    "fork": ("retry", "rerun", "rewind"),
    "cancel": ("stop", "kill", "abort"),
    "prune": ("rm", "remove", "delete", "clean", "gc"),
    "run": ("start", "exec"),
    "init": ("new", "create"),
    "validate": ("check", "lint"),
    "serve": ("ui", "web", "dashboard"),
}
_ADVICE = {guess: f"Did you mean {verb!r}?" for verb, guesses in _MEANT.items() for guess in guesses} | {
    "help": "See: jumar --help, or jumar COMMAND --help",
    "version": "See: jumar --version",
}


def advice_on_command(typed: str) -> str | None:
    return _ADVICE.get(typed)


def advice_on_option(typed: str, known: Iterable[str], is_root: bool) -> str:
    """Empty, or a sentence and a space."""
    from jumar_actors.language.spelling import nearest

    if not typed.startswith("--"):
        return ""
    # The dashes alone would make any two short names alike.
    names = (option[2:] for option in known if option.startswith("--"))
    if match := nearest(typed[2:].partition("=")[0], names):
        return f"Did you mean '--{match}'? "
    return "Options go after the command. " if is_root else ""
