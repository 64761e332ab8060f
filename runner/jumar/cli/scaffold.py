"""What `jumar init` writes: the package in `starter/`, and a `jumar.toml`. It never overwrites."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from jumar.package.editor_schema import schema_text
from jumar.package.keys import NAME
from jumar_schemas.errors import Refused, io_refusal

STARTER = Path(__file__).with_name("starter")
REPLIES = "replies.yaml"
_ROLES = ("author", "critic")


def package_files(folder: Path) -> dict[Path, str]:
    files = {folder / file.relative_to(STARTER): file.read_text() for file in sorted(STARTER.rglob("*.yaml"))}
    name = re.sub("[^a-z0-9_]+", "-", Path(os.path.abspath(folder)).name.lower()).strip("-")
    workflow = files.pop(folder / "workflow.yaml")
    # YAML would not read these three as text.
    if re.fullmatch(NAME, name) and name not in ("null", "true", "false"):
        workflow = workflow.replace("name: my-workflow", f"name: {name}")
    return {folder / "workflow.yaml": workflow, **files, folder / "workflow.schema.json": schema_text()}


def settings_text(agent: str | None, others: list[str], script: str | None) -> str:
    """`script` binds only the starter's Roles, so that no other workflow gets its replies."""
    lines = ["# Which agent plays each Role. --agent wins over this file, and this file over the one in Jumar's home."]
    lines += ["# `jumar doctor` shows which Providers are ready.", "[agents]"]
    if agent:
        lines.append(f'"*" = {_quoted(agent)}')
    lines += (f'# "*" = "{provider}:default"' for provider in others)
    if script:
        lines += ["", "# No agent was ready, so these two get scripted replies. Delete them once you bind one above."]
        lines += (f"{role} = {_quoted(f'script:{script}')}" for role in _ROLES)
    else:
        lines += ["", "# A Role may have an agent of its own:", f'# {_ROLES[-1]} = "PROVIDER:MODEL"']
    return "\n".join([*lines, ""])


def write_all(files: Mapping[Path, str]) -> None:
    """All of them, or none."""
    if taken := [str(path) for path in files if os.path.lexists(path)]:
        raise Refused(
            "file_exists", f"init would overwrite {', '.join(taken)}. Name another folder: jumar init my-other-workflow"
        )
    made: list[Path] = []
    try:
        for path, text in files.items():
            for folder in reversed(path.parents):
                if not folder.is_dir():
                    folder.mkdir()
                    made.append(folder)
            with path.open("x", encoding="utf-8") as file:
                made.append(path)
                file.write(text)
    except OSError as error:
        for path in reversed(made):
            with suppress(OSError):
                path.unlink() if path in files else path.rmdir()
        raise io_refusal(error) from None


def _quoted(text: str) -> str:
    """JSON's escapes are TOML's too, but for those of surrogate pairs."""
    return json.dumps(text, ensure_ascii=False)
