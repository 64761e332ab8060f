"""`[notify]` in the home's `jumar.toml`. A URL holds a secret, so no message here quotes one."""

from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any, NamedTuple

from jumar_actors.language.spelling import hint
from jumar_actors.system.extras import install_command

EVENTS = ("needs_person", "paused", "ended")
COMMAND = "command"
_EXAMPLES = {COMMAND: '["my-notifier", "--loud"]', "urls": '["ntfys://my-topic"]', "on": '["needs_person"]'}


class Notify(NamedTuple):
    command: tuple[str, ...] = ()
    urls: tuple[str, ...] = ()
    on: tuple[str, ...] = EVENTS

    def targets(self) -> list[str]:
        """Named by their place in the file, so that a corrected URL gets what the wrong one could not."""
        return [*([COMMAND] if self.command else []), *(f"urls[{place}]" for place in range(len(self.urls)))]

    def __bool__(self) -> bool:
        return bool(self.command or self.urls)

    def __repr__(self) -> str:
        return f"<Notify {self.targets()}>"


def problems(table: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Each message, after the key that it is about."""
    for key, value in table.items():
        if key not in _EXAMPLES:
            yield key, f"[notify] has no key {key.partition('://')[0]!r}. {hint(key, _EXAMPLES)}"
        elif not isinstance(value, list) or not all(isinstance(each, str) and "\0" not in each for each in value):
            yield key, f"notify.{key} must be a list of texts, such as {_EXAMPLES[key]}."
        elif key == "on":
            if set(value) - set(EVENTS):
                yield key, f"notify.on takes only these events: {', '.join(EVENTS)}."
        elif key == "urls":
            wrong = (place for place, url in enumerate(value) if "://" not in url)
            yield from (
                (key, f"notify.urls[{place}] is no URL. Write SERVICE://..., as Apprise does.") for place in wrong
            )


def check_installed(notify: Notify) -> str | None:
    if notify.urls and not find_spec("apprise"):
        return f"notify.urls needs Apprise, from the extra `notify`. Get it with: {install_command('apprise>=1.9')}"
    return None
