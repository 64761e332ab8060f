"""Advice for spellings that other tools have taught. None is accepted, so none becomes a promise."""

from collections.abc import Iterable

SERVER = ("address", "namespace", "profile")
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
_AT_THE_WORKER = (
    "Only the worker that ran a Delivery has its history, so run this on that machine, with that worker's JUMAR_HOME. "
    "To see which worker: jumar list --fleet"
)
_FOR_A_FLEET = {
    **dict.fromkeys(("logs", "diff", "graph", "fork", "prune", "serve"), _AT_THE_WORKER),
    **dict.fromkeys(("submit", "worker"), "It always uses a fleet, so leave that out."),
    "run": "To run on a fleet, see: jumar submit --help",
}


def advice_on_choice(typed: str, known: Iterable[str], is_verb: bool) -> str:
    from jumar_actors.language.spelling import hint

    return _ADVICE[typed] if is_verb and typed in _ADVICE else hint(typed, known)


def advice_on_fleet(verb: str, unknown: Iterable[str]) -> str | None:
    """For a verb that does not take a flag which sends other verbs to a fleet."""
    flags = {f"--{name}" for name in ("fleet", *SERVER)}
    flag = next((name for each in unknown if (name := each.partition("=")[0]) in flags), None)
    return f"{verb} takes no {flag}. {_FOR_A_FLEET[verb]}" if flag and verb in _FOR_A_FLEET else None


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
