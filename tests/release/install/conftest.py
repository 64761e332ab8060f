"""Clean environments outside the checkout, with Jumar installed as a stranger would: no pins, and no source nearby."""

import fcntl
import functools
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.docs import ROOT
from tests.support.programs import require
from tests.support.repos import git

BIN = Path(sys.executable).parent
INSTALLERS = {
    **{name: value for name, value in os.environ.items() if not name.startswith(("COVERAGE_", "PYTHON", "GIT_"))},
    "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
}
"""As it was before a test's isolation, since an installer needs this machine's index settings and its cache."""


def call(*command, expect=0, **options):
    options = {"env": INSTALLERS, "stdin": subprocess.DEVNULL, **options}
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert (done.returncode, "Traceback" in done.stderr) == (expect, False), done.stdout + done.stderr
    return done


@functools.cache
def python_of(version):
    """From the PATH, else from conda-forge. A shim on the PATH may be there and still not start."""
    program = shutil.which(f"python{version}")
    if program and not subprocess.run([program, "-V"], env=INSTALLERS, capture_output=True, check=False).returncode:
        return call(program, "-c", "import sys; print(sys._base_executable)").stdout.strip()
    prefix = BIN.parent / f"python{version}"
    with open(f"{prefix}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "bin/python").exists():
            require(shutil.which("micromamba"), f"python{version} on the PATH, or micromamba")
            channel = ("--override-channels", "--channel", "conda-forge")
            call("micromamba", "create", "--quiet", "--yes", "--prefix", prefix, *channel, f"python={version}")
    return prefix / "bin/python"


class Release:
    """A repository of the checkout's files as they are now, its sdist, and the wheel that is built from that."""

    def __init__(self, folder):
        self.clone = folder / "clone"
        listed = git(ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
        self.files = [name for name in listed if (ROOT / name).is_file()]
        for name in self.files:
            (self.clone / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, self.clone / name)
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
        for command in ("init -q", "add -A", "commit -q --no-gpg-sign --no-verify -m Release"):
            git(self.clone, *identity, *command.split())
        call("uv", "build", "--out-dir", folder / "dist", self.clone)
        (self.sdist,), (self.wheel,) = folder.glob("dist/*.tar.gz"), folder.glob("dist/*.whl")
        self.urls = {"wheel": self.wheel.as_uri(), "git": f"git+{self.clone.as_uri()}"}


class Installed:
    def __init__(self, folder, version, url, installer, cwd):
        self.bin, self._url, self._installer, self._cwd = folder / "bin", url, installer, cwd
        self.python, self.program = self.bin / "python", self.bin / "jumar"
        # None of the checkout's programs, and no agent that this machine happens to have.
        tools = dict.fromkeys(str(Path(shutil.which(name)).parent) for name in ("git", "sh"))
        self.env = {name: os.environ[name] for name in ("HOME", "JUMAR_HOME", "GIT_CONFIG_NOSYSTEM")}
        self.env["PATH"] = os.pathsep.join([str(self.bin), *tools])
        if installer == "pip":
            call(python_of(version), "-m", "venv", folder)
        else:
            call("uv", "venv", "--python", python_of(version), folder, cwd=cwd)
        assert call(self.python, "-V").stdout.startswith(f"Python {version}.")
        self.install()

    def install(self, extra=None):
        wanted = f"jumar[{extra}] @ {self._url}" if extra else self._url
        if self._installer == "pip":
            self.shell(self.python, "-m", "pip", "install", "--no-compile", wanted)
        else:
            self.shell("uv", "pip", "install", "--python", self.python, wanted)

    def shell(self, *command):
        return call(*command, cwd=self._cwd)

    def packages(self):
        listed = self.shell("uv", "pip", "list", "--python", self.python, "--format", "json").stdout
        return {each["name"]: each["version"] for each in json.loads(listed)}

    def run(self, *command, expect=0, **variables):
        return call(*command, expect=expect, env=self.env | variables, cwd=self._cwd)

    def json(self, *arguments, expect=0):
        return json.loads(self.run(self.program, *arguments, "--json", expect=expect).stdout)


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    return Release(tmp_path_factory.mktemp("release"))


@pytest.fixture
def install(release, tmp_path, repo):
    """Its commands run in `repo`."""
    folder = tmp_path / "environment"
    yield lambda version, source, installer="uv": Installed(folder, version, release.urls[source], installer, repo)
    shutil.rmtree(folder, ignore_errors=True)
