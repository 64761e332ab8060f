"""What `jumar doctor` finds out about git and each Provider. It asks no model and no vendor's service."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path

import msgspec

from jumar.settings import read_settings
from jumar_actors.invocation.homes import Homes, clean_environment
from jumar_actors.invocation.providers.base import version_in
from jumar_actors.invocation.providers.registry import SCRIPT, Providers, missing_credential
from jumar_actors.kernel import processes
from jumar_actors.kernel.environment import Environment
from jumar_actors.kernel.guest import Guest
from jumar_actors.kernel.store import open_store
from jumar_actors.kernel.tasks import task_group
from jumar_schemas.errors import Refused


class Problem(msgspec.Struct):
    why: str
    mend: str


class Check(msgspec.Struct):
    name: str
    ready: bool = False
    program: str | None = None
    """None if it is not installed."""
    version: str | None = None
    credential: str | None = None
    """The variable or file that holds it, never the credential itself."""
    problems: list[Problem] = msgspec.field(default_factory=list)


async def examine(home: Path) -> list[Check]:
    given = read_settings(home)
    providers = Providers(given.providers, str(given.path))
    environment, homes = Environment(providers.credentials), Homes(home / "invocation")
    checks = [Check(key) for key in providers.keys if key != SCRIPT]

    async def examine_provider(check: Check, folder: Path, children: processes.Processes) -> None:
        def spawn(
            argv: Sequence[str], cwd: Path, added: Mapping[str, str]
        ) -> AbstractAsyncContextManager[processes.Child]:
            return children.spawn("doctor", check.name, argv, cwd, {**clean_environment(environment, folder), **added})

        folder.mkdir()
        provider, settings = providers.chosen(check.name)
        install = f"correct `command` under [providers.{check.name}] in {given.path}"
        install = install if settings.command else provider.install
        try:
            program = provider.locate(settings)
        except Refused:
            check.problems.append(Problem("is not installed", install))
        else:
            check.program = program[0]
            check.version = await provider.version(settings, program, spawn, folder, homes.cache(check.name))
            if check.version is None:
                check.problems.append(Problem("does not start, or does not tell its version", install))
        if lack := missing_credential(provider, settings):
            check.problems.append(Problem(*lack))
        else:
            check.credential = settings.api_key_env or ", ".join(map(str, provider.login_files(settings))) or None
        check.ready = not check.problems

    with tempfile.TemporaryDirectory(prefix="doctor-", dir=home) as scratch, Guest() as guest:
        async with open_store(Path(scratch, "children.db"), guest, processes.TABLE) as store, task_group() as tasks:
            children = processes.Processes(store, len(checks))
            for check in checks:
                tasks.start_soon(examine_provider, check, Path(scratch, check.name), children)
    return [_git(), *checks]


def _git() -> Check:
    install = "xcode-select --install" if sys.platform == "darwin" else "apt install git"
    if not (program := shutil.which("git")):
        return Check("git", problems=[Problem("is not installed", install)])
    try:
        version = version_in(subprocess.run([program, "--version"], capture_output=True, check=True).stdout.decode())
    except (OSError, ValueError, subprocess.CalledProcessError):
        return Check("git", program=program, problems=[Problem("does not start", install)])
    return Check("git", ready=True, program=program, version=version)
