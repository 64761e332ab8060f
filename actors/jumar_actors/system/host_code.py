"""The code that an embedding program gives to `jumar.open`: its functions, tools and Providers.

A key is `NAME` or `NAME@VERSION`. A workflow says only the name. Admission freezes the version that is listed last, and
from then on the Delivery runs only in a process that has exactly that name and version.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from jumar_actors.language.spelling import hint
from jumar_actors.system.environment import EnvironmentSource, environment_missing
from jumar_schemas.activation import Code, CodeKind, Manifest
from jumar_schemas.errors import Refused
from jumar_schemas.snapshot import TOOLS

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]*")
_KEY = re.compile(rf"({NAME.pattern})(?:@([A-Za-z0-9_.+-]+))?")


class HostCode:
    def __init__(
        self, given: Mapping[CodeKind, Mapping[str, Any] | None] = {}, environment: EnvironmentSource | None = None
    ) -> None:
        if not (environment is None or callable(environment)):
            raise Refused("invalid_config", "environment= takes a function from a Delivery's labels to its variables.")
        self.environment = environment
        self._objects: dict[Code, Any] = {}
        for kind, entries in given.items():
            if not isinstance(entries, Mapping | None):
                raise Refused("invalid_config", f"{kind}s= takes a mapping from a name to a {kind}.")
            for key, value in (entries or {}).items():
                if not (match := isinstance(key, str) and _KEY.fullmatch(key)):
                    why = f"{key!r} cannot name a {kind}. Write NAME or NAME@VERSION, in letters, digits, _, . and -."
                    raise Refused("invalid_config", why)
                if kind != "provider" and not callable(value):
                    raise Refused("invalid_config", f"{kind}s[{key!r}] cannot be called. Give the function itself.")
                self._objects[Code(kind, match[1], match[2] or "")] = value
        self._newest = {(code.kind, code.name): code for code in self._objects}

    def names(self, kind: CodeKind) -> list[str]:
        return [name for each, name in self._newest if each == kind]

    def choose(self, kind: CodeKind, name: str) -> Code:
        """What admission freezes for this name."""
        if code := self._newest.get((kind, name)):
            return code
        advice = hint(name, names) if (names := self.names(kind)) else ""
        advice += f" Jumar's own tools are {', '.join(TOOLS)}." if kind == "tool" else ""
        raise Refused(
            "code_missing",
            f"The workflow needs the {kind} {name!r}, which this process does not have. Admit it from a program that "
            f"passes {kind}s={{{name!r}: ...}} to jumar.open. {advice.strip()}".strip(),
        )

    def __iter__(self) -> Iterator[Code]:
        return iter(self._objects)

    def __getitem__(self, code: Code) -> Any:
        return self._objects[code]

    def get(self, manifest: Manifest, kind: CodeKind, name: str) -> Any:
        """The version that this Delivery froze."""
        for code in manifest.code:
            if code.name == name and code.kind == kind:
                if (found := self._objects.get(code)) is None:
                    raise self._refusal(manifest, [code])
                return found
        raise AssertionError(name)

    def lacks(self, manifest: Manifest) -> Refused | None:
        """Why this process must leave the Delivery alone, if it must."""
        if manifest.own_environment and not self.environment:
            return environment_missing()
        missing = [code for code in manifest.code if code not in self._objects]
        return self._refusal(manifest, missing) if missing else None

    def _refusal(self, manifest: Manifest, missing: Iterable[Code]) -> Refused:
        def show(code: Code) -> str:
            others = [repr(each.key) for each in self._objects if (each.kind, each.name) == (code.kind, code.name)]
            return f"the {code.kind} {code.key!r}" + (f" (it has {', '.join(others)})" if others else "")

        return Refused(
            "code_missing",
            f"{manifest.delivery} needs code that this process lacks: {', '.join(map(show, missing))}. "
            "It goes on in a program that passes that to jumar.open.",
        )
