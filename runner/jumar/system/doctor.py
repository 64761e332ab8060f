"""What `jumar doctor` finds out about git, each Provider and the sandbox. It asks no model."""

import shutil
import subprocess
import sys
from pathlib import Path

import msgspec

from jumar.admission.sandbox import ways_on
from jumar.config.sandbox import MEANINGS, chosen_sandbox
from jumar.config.settings import read_settings
from jumar_actors.kernel.tasks import task_group
from jumar_actors.providers.adapter import version_in
from jumar_actors.providers.catalog import PROGRAMS
from jumar_actors.providers.credentials import missing_credential, realm_of
from jumar_actors.providers.readiness import ask_program
from jumar_actors.providers.registry import Providers, adapter_of
from jumar_actors.system.environment import Environment
from jumar_actors.system.sandbox import landlock
from jumar_schemas.errors import Refused


class SetupProblem(msgspec.Struct):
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
    default_model: str | msgspec.UnsetType = msgspec.UNSET
    problems: list[SetupProblem] = msgspec.field(default_factory=list)

    @property
    def has_default(self) -> bool:
        """Whether a run would take `PROVIDER:default`."""
        return (
            self.ready and self.name in PROGRAMS and bool(self.default_model or adapter_of(self.name).may_hide_default)
        )


class SandboxCheck(msgspec.Struct):
    mode: str
    ready: bool
    notes: list[str]
    """What the mode means, and what this machine lacks for it."""


def examine_sandbox(home: Path) -> SandboxCheck:
    given = read_settings(home)
    mode = chosen_sandbox(given.sandbox).mode
    if mode == "jumar" and (why := landlock.problem()):
        return SandboxCheck(mode, False, [f"It cannot run here: {why}.", ways_on(given.path)])
    return SandboxCheck(mode, True, [f"In it, {MEANINGS[mode]}.", *(landlock.gaps() if mode == "jumar" else ())])


async def examine(home: Path) -> list[Check]:
    given = read_settings(home)
    providers = Providers(given.providers, str(given.path))
    environment = Environment(providers.credentials)
    checks = [Check(key) for key in PROGRAMS]

    async def examine_provider(check: Check) -> None:
        try:
            adapter, settings = providers.chosen(check.name)
        except Refused as refusal:
            check.problems.append(SetupProblem("is set up wrongly", refusal.message))
            return
        install = f"correct `command` under [providers.{check.name}] in {given.path}"
        install = install if settings.command else adapter.install
        fault = missing_credential(adapter, settings)
        faults = [fault] if fault else []
        try:
            program = adapter.locate(settings)
        except Refused:
            check.problems.append(SetupProblem("is not installed", install))
        else:
            # With no credential, only its version is asked.
            realm = realm_of(adapter, msgspec.structs.replace(settings, login=False) if fault else settings, program)
            found = await ask_program(check.name, realm, home, environment, version=True, model=not fault)
            check.program, check.version = program[0], found.version
            if found.version is None:
                check.problems.append(SetupProblem("does not start, or does not tell its version", install))
            elif found.fault:
                faults.insert(0, found.fault)
            check.default_model = found.default_model or msgspec.UNSET
        check.problems += (SetupProblem(each.why, each.fix) for each in faults)
        if not any(each.code == "credential_missing" for each in faults):
            files = ", ".join(map(str, adapter.login_files(settings)))
            check.credential = adapter.find_login() if settings.login else settings.api_key_env or files or None
        check.ready = not check.problems

    async with task_group() as tasks:
        for check in checks:
            tasks.start_soon(examine_provider, check)
    return [_git(), *checks]


def _git() -> Check:
    install = "xcode-select --install" if sys.platform == "darwin" else "apt install git"
    if not (program := shutil.which("git")):
        return Check("git", problems=[SetupProblem("is not installed", install)])
    try:
        version = version_in(subprocess.run([program, "--version"], capture_output=True, check=True).stdout.decode())
    except (OSError, ValueError, subprocess.CalledProcessError):
        return Check("git", program=program, problems=[SetupProblem("does not start", install)])
    return Check("git", ready=True, program=program, version=version)
