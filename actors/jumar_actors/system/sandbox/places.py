"""Where tools keep their caches and users their secrets.

A place is `~/PATH`, `/PATH` or `$VARIABLE/PATH`, and may hold a `*`.
"""

import functools
import os
import stat
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import suppress

from jumar_actors.kernel.stamps import Remembered, Stamps

_DEFAULTS = {
    "XDG_CACHE_HOME": "~/.cache",
    "XDG_CONFIG_HOME": "~/.config",
    "XDG_DATA_HOME": "~/.local/share",
    "XDG_STATE_HOME": "~/.local/state",
    "CARGO_HOME": "~/.cargo",
    "GOPATH": "~/go",
    "GRADLE_USER_HOME": "~/.gradle",
    "PYENV_ROOT": "~/.pyenv",
    "RBENV_ROOT": "~/.rbenv",
    "NODENV_ROOT": "~/.nodenv",
}

CACHES_OF = {
    "sh": ("$XDG_CACHE_HOME",),
    "pip": ("$XDG_CACHE_HOME/pip", "$PIP_CACHE_DIR"),
    "uv": ("$XDG_CACHE_HOME/uv", "$UV_CACHE_DIR"),
    "npm": ("~/.npm", "$npm_config_cache", "$NPM_CONFIG_CACHE"),
    "node": ("$XDG_CACHE_HOME/node", "$XDG_CACHE_HOME/node-gyp"),
    "deno": ("$XDG_CACHE_HOME/deno", "$DENO_DIR"),
    "pre-commit": ("$XDG_CACHE_HOME/pre-commit", "$PRE_COMMIT_HOME"),
    # Unless it can write beside its store, it makes another in the project.
    "pnpm": ("$XDG_CACHE_HOME/pnpm", "$XDG_DATA_HOME/pnpm", "$XDG_STATE_HOME/pnpm", "$PNPM_HOME"),
    "yarn": ("$XDG_CACHE_HOME/yarn", "~/.yarn/berry", "$YARN_CACHE_FOLDER"),
    "bun": ("~/.bun/install/cache",),
    "cargo": ("$CARGO_HOME/registry", "$CARGO_HOME/git"),
    "go": ("$XDG_CACHE_HOME/go-build", "$GOPATH/pkg", "$GOCACHE", "$GOMODCACHE"),
    "java": ("~/.m2/repository", "~/.m2/wrapper", "$GRADLE_USER_HOME"),
    "dotnet": ("~/.nuget/packages", "$XDG_DATA_HOME/NuGet"),
    "mix": ("~/.hex/packages",),
    # They write their shims anew after an install, and would wait a minute for the lock.
    **{name: (f"${name.upper()}_ROOT/shims",) for name in ("pyenv", "rbenv", "nodenv")},
}
"""By the program that needs them. It cannot make one in a read-only home, so they are made if it is installed."""
OTHER_CACHES = (
    *("$CARGO_HOME/.package-cache*", "$CARGO_HOME/.global-cache", "$CARGO_TARGET_DIR", "~/.hex/cache.ets"),
    *("$npm_config_store_dir", "$pnpm_config_store_dir", "~/.pnpm-store", "~/.ccache", "~/.ivy2/cache"),
    "/usr/local/share/.cache/yarn",  # where Yarn 1 keeps that of root
)
NO_CACHES = ("$XDG_CACHE_HOME/pypoetry/virtualenvs", "$VIRTUAL_ENV")
"""The user's own, though they may lie among the caches."""
LOCKED = ("$XDG_DATA_HOME/pnpm/global", "$PNPM_HOME/global", "$GRADLE_USER_HOME/init.d", "$GRADLE_USER_HOME/gradle.*")
"""The user's own too, in folders that must take new files."""
DEVICES = (
    *(f"/dev/{name}" for name in ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")),
    *("/dev/nvidia*", "/dev/dri", "/dev/kfd"),
)

GIT_SECRETS = (
    *("~/.ssh", "~/.git-credentials", "$XDG_CONFIG_HOME/git/credentials", "~/.netrc"),
    *("~/.config/gh", "$XDG_CONFIG_HOME/gh", "$GH_CONFIG_DIR", "$XDG_CONFIG_HOME/glab-cli", "$XDG_CONFIG_HOME/hub"),
)
SECRETS = (
    *GIT_SECRETS,
    *("~/.aws", "$AWS_SHARED_CREDENTIALS_FILE", "~/.azure", "~/.config/gcloud", "$GOOGLE_APPLICATION_CREDENTIALS"),
    *("~/.kube", "$KUBECONFIG", "~/.oci", "$XDG_CONFIG_HOME/doctl", "$XDG_CONFIG_HOME/rclone", "~/.s3cfg"),
    *("~/.docker/config.json", "$XDG_CONFIG_HOME/containers/auth.json", "~/.terraform.d/credentials.tfrc.json"),
    *("~/.gnupg", "~/.password-store", "$XDG_DATA_HOME/keyrings", "$XDG_CONFIG_HOME/op", "$XDG_CONFIG_HOME/sops"),
    *("~/.vault-token", "~/.pgpass", "~/.my.cnf", "~/.pypirc", "$CARGO_HOME/credentials*", "~/.gem/credentials"),
    *("$XDG_CACHE_HOME/huggingface/*token*", "~/.*_history", "$XDG_DATA_HOME/fish/fish_history"),
    *("~/.boto", "~/.databrickscfg", "~/.kaggle", "~/.pulumi/credentials.json", "~/.fly/config.yml"),
    *("$XDG_CONFIG_HOME/netlify/config.json", "$XDG_CONFIG_HOME/stripe", "$XDG_DATA_HOME/com.vercel.cli/auth.json"),
    *("$XDG_CONFIG_HOME/BraveSoftware", "$XDG_CONFIG_HOME/microsoft-edge", "~/snap/firefox/common/.mozilla"),
    *("~/.mozilla", "$XDG_CONFIG_HOME/google-chrome", "$XDG_CONFIG_HOME/chromium"),
    # The logins of agents. Each gets its own back.
    *("~/.claude/.credentials.json", "$CLAUDE_CONFIG_DIR/.credentials.json", "~/.claude.json*"),
    *("$XDG_CONFIG_HOME/anthropic", "~/.codex/auth.json", "$CODEX_HOME/auth.json", "~/.gemini/oauth_creds.json"),
    *("~/.copilot/config.json", "$COPILOT_HOME/config.json", "$XDG_CONFIG_HOME/github-copilot"),
    "$XDG_DATA_HOME/opencode/auth.json",
)
READABLE_SECRETS = (
    *("~/.npmrc", "$NPM_CONFIG_USERCONFIG", "~/.yarnrc.yml", "~/.bunfig.toml", "~/.bundle/config", "~/.condarc"),
    *("$XDG_CONFIG_HOME/pip/pip.conf", "~/.pip/pip.conf", "$XDG_CONFIG_HOME/uv/uv.toml", "~/.m2/settings.xml"),
    *("$XDG_CONFIG_HOME/pypoetry/auth.toml", "$XDG_CONFIG_HOME/composer/auth.json", "~/.gitconfig", "~/.env"),
    "$GRADLE_USER_HOME/gradle.properties",
)
"""Tools fail without these, as an install from a private registry does. So their secrets are only blanked."""
DOCKER_SOCKETS = (
    *("$DOCKER_HOST", "/var/run/docker.sock", "$XDG_RUNTIME_DIR/docker.sock", "~/.docker/run", "~/.docker/desktop"),
    *("/run/containerd", "/run/podman", "$XDG_RUNTIME_DIR/podman"),
)
KEY_SOCKETS = (
    *("$SSH_AUTH_SOCK", "$XDG_RUNTIME_DIR/*ssh*", "$XDG_RUNTIME_DIR/*/ssh", "$XDG_RUNTIME_DIR/gnupg", "~/.1password"),
    *("$XDG_CACHE_HOME/git/credential", "~/.git-credential-cache"),
)


_CACHES = (*(place for each in CACHES_OF.values() for place in each), *OTHER_CACHES)
_found = Remembered[frozenset[str]](256)
"""Every launch asks about the same two hundred paths."""


def _located(places: Iterable[str], variables: Mapping[str, str], stamps: Stamps) -> Iterator[str]:
    """Where each lies for a shell with these variables, if it has a place there. It need not exist."""
    for place in places:
        start, slash, rest = place.partition("/")
        if start.startswith("$"):
            start = variables.get(start[1:], "").removeprefix("unix://") or _DEFAULTS.get(start[1:], "unset")
        if start.startswith("~"):
            start = (variables.get("HOME") or "unset") + start[1:]
        if (start + slash).startswith("/"):
            for path in stamps.glob(start, rest) if "*" in rest else [start + slash + rest]:
                stamps.note_name(path)
                yield path


def existing(places: Iterable[str], variables: Mapping[str, str]) -> frozenset[str]:
    """The real paths of those that are there."""
    wanted = tuple(places)
    return _found.get(_key(wanted, variables), lambda stamps: _existing(wanted, variables, stamps))


def caches(variables: Mapping[str, str]) -> frozenset[str]:
    """As `existing`. It first makes the missing ones of each program that is installed."""
    folders = os.get_exec_path(variables)

    def find(stamps: Stamps) -> frozenset[str]:
        for folder in folders:
            stamps.note(folder)
        for program, own in CACHES_OF.items():
            missing = [path for path in _located(own, variables, stamps) if not os.access(path, os.F_OK)]
            for path in missing if missing and any(os.access(f"{each}/{program}", os.X_OK) for each in folders) else ():
                with suppress(OSError):
                    os.makedirs(path)
        return _existing(_CACHES, variables, stamps)

    return _found.get((_key(_CACHES, variables), *folders), find)


def _existing(places: Iterable[str], variables: Mapping[str, str], stamps: Stamps) -> frozenset[str]:
    return frozenset(stamps.real_path(path) for path in _located(places, variables, stamps) if os.access(path, os.F_OK))


def _key(places: tuple[str, ...], variables: Mapping[str, str]) -> Hashable:
    return places, *map(variables.get, variables_in(places))


@functools.lru_cache(maxsize=64)
def variables_in(places: tuple[str, ...]) -> tuple[str, ...]:
    return "HOME", *{place[1:].partition("/")[0] for place in places if place.startswith("$")}


def linked_from(folder: str, depth: int = 2) -> Iterator[str]:
    """Where the links in a secret folder lead, since a manager of dotfiles keeps the files elsewhere.

    Left out are programs, what belongs to another user, and what lies above the folder: others need those too.
    """
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink():
                with suppress(OSError):
                    target, found = os.path.realpath(entry), entry.stat()
                    is_data = stat.S_ISREG(found.st_mode) and not found.st_mode & stat.S_IXUSR
                    is_apart = stat.S_ISDIR(found.st_mode) and os.path.commonpath((target, folder)) != target
                    if found.st_uid == os.geteuid() and (is_data or is_apart):
                        yield target
            elif depth > 1 and entry.is_dir():
                yield from linked_from(entry.path, depth - 1)
