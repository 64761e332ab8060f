"""Reads one `[providers.KEY]` table, and says what is wrong with it."""

import os
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

import msgspec

from jumar_actors.language import spelling
from jumar_actors.providers.adapter import Adapter, ProviderSettings
from jumar_actors.system.environment import is_secret_name
from jumar_schemas.errors import Refused

URL_FORM = "must look like http://127.0.0.1:8080 or https://HOST/PATH, with no password or query."
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def setting_names(adapter: Adapter) -> list[str]:
    return [name for name in adapter.settings_type.__struct_fields__ if name != "admitted"]


def parse_settings(
    key: str, adapter: Adapter, key_variables: tuple[str, ...], table: Any, source: str
) -> ProviderSettings:
    def bad(why: str) -> Refused:
        return Refused("invalid_config", f"{source}: [providers.{key}]: {why}")

    known = setting_names(adapter)
    for name in table if isinstance(table, Mapping) else ():
        if name not in known:
            raise bad(f"there is no setting {name!r}. {spelling.hint(name, known)}")
    try:
        settings = msgspec.convert(table, adapter.settings_type)
    except msgspec.ValidationError as error:
        raise bad(f"{error}.") from None
    # No value is quoted back, since the likely mistake is a key pasted into it.
    if settings.api_key_env is not None and not _is_variable(settings.api_key_env):
        raise bad("`api_key_env` must be the name of an environment variable, not the key itself.")
    if settings.base_url is not None and not is_plain_url(settings.base_url):
        raise bad(f"`base_url` {URL_FORM}")
    if settings.login and settings.api_key_env:
        raise bad("`login` and `api_key_env` are two ways to sign in. Keep one.")
    if problem := _bad_variables(adapter, key_variables, settings) or adapter.settings_problem(settings):
        raise bad(problem)
    if settings.command is not None:
        words = (settings.command,) if isinstance(settings.command, str) else settings.command
        if not words or not words[0] or any("\0" in word for word in words):
            raise bad("`command` must name a program, or be a list of a program and its arguments.")
        program = os.path.expanduser(words[0])
        if os.sep in program:
            # Never from the current folder, which is as a rule the repository.
            program = os.path.join(os.path.dirname(os.path.abspath(source)), program)
        settings = msgspec.structs.replace(settings, command=(program, *words[1:]))
    return settings


def _bad_variables(adapter: Adapter, key_variables: tuple[str, ...], settings: ProviderSettings) -> str | None:
    if not all(_NAME.fullmatch(name) and "\0" not in value for name, value in settings.env.items()):
        return "`env` must map the names of variables to texts."
    if not all(map(_is_variable, settings.pass_env)):
        return "`pass_env` must list the names of variables, and no values."
    if secret := next(filter(is_secret_name, settings.env), None):
        return f"`env` is stored with each Delivery, and may not hold {secret}. Use `api_key_env` or `pass_env`."
    kept = {"HOME": "Each session has a home of its own."} | dict.fromkeys(key_variables, "Use `api_key_env`.")
    for endpoint in filter(None, (adapter.endpoint, adapter.endpoint_for(settings))):
        kept[endpoint.variable] = "Use `base_url`."
    for name in (*settings.env, *settings.pass_env):
        if name in kept:
            return f"`env` and `pass_env` cannot give {name}. {kept[name]}"
    return None


def _is_variable(text: str) -> bool:
    """Some keys are made only of what a name may hold, but no name has so long a run with digits in it."""
    looks_random = any(len(part) >= 20 and not part.isalpha() for part in text.split("_"))
    return bool(_NAME.fullmatch(text)) and not looks_random


def is_plain_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        return (
            url.scheme in ("http", "https")
            and bool(url.hostname)
            and url.port != 0
            and not ("@" in url.netloc or url.query or url.fragment or " " in text)
            and text.isprintable()
        )
    except ValueError:
        return False
