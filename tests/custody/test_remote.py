"""Publication to a remote, with real git on both sides."""

import os
import shutil
import socket
import subprocess
from contextlib import asynccontextmanager
from unittest.mock import patch

import anyio
import anyio.to_thread
import pytest

from jumar import Refused
from jumar.admission import clones
from jumar_actors.git import remote as transport
from jumar_actors.system.environment import Environment
from jumar_schemas.errors import Uncertain
from jumar_schemas.workspace import Remote as Target
from tests.support.custody import delivery
from tests.support.fleet import Remote
from tests.support.lab import Latch
from tests.support.repos import git, make_repo, write

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("anyio_backend", ["asyncio"])]
PLAIN = Environment(())
DROP_THE_LINE = "kill -9 $PPID"
"""In a hook, whose parent is the receiving git."""


@pytest.fixture
def remote(repo, tmp_path):
    return Remote(repo, tmp_path / "remote.git")


def target(remote, run="run.1"):
    return Target(remote.url, "refs/jumar/d1/seal-1", run)


def revoke(remote, run="run.1"):
    return clones.revoke(target(remote, run), remote.base, "refs/heads/jumar/d1", PLAIN)


@asynccontextmanager
async def worked(home, remote, publish=None, files=(("src/a.py", "x = 1\n"),)):
    cache = clones.fetch(home, remote.url, remote.base, PLAIN)
    seen = clones.look(cache, target(remote), f"refs/heads/{publish or 'jumar/d1'}", PLAIN)
    async with delivery(home, cache, base=remote.base, publish=publish, remote=seen) as custody:
        write(custody.root, dict(files))
        await custody.save()
        yield custody


def advance(remote, branch, parent="main"):
    identity = ("-c", "user.name=Other", "-c", "user.email=other@example.invalid")
    commit = git(remote.folder, *identity, "commit-tree", "-p", parent, "-m", "Other", f"{parent}^{{tree}}")
    git(remote.folder, "update-ref", f"refs/heads/{branch}", commit)
    return commit


@pytest.mark.parametrize(("publish", "hashes"), [(None, "sha1"), ("main", "sha256")])
async def test_the_branch_moves_with_the_seal_and_a_late_order_finds_that_out(home, tmp_path, publish, hashes):
    source = make_repo(tmp_path / "source", {"a": "a"}, f"--object-format={hashes}")
    remote = Remote(source, tmp_path / "remote.git")
    async with worked(home, remote, publish) as custody:
        publication = (await custody.publish()).publication
    assert (publication.state, remote.seal("d1")) == ("published", "published")
    assert remote.moves(publish or "jumar/d1") == [publication.commit]
    assert revoke(remote).publication.commit == publication.commit
    git(remote.folder, "fsck", "--strict")
    with pytest.raises(Refused, match="has run before"):
        clones.look(home, target(remote), "refs/heads/main", PLAIN)


@pytest.mark.parametrize(
    ("publish", "cause"), [(None, "already exists"), ("main", "has moved"), ("guarded", "not for you")]
)
async def test_a_conflict_settles_and_its_command_brings_the_result(home, repo, remote, publish, cause):
    remote.hook("update", 'test "$1" != refs/heads/guarded || { echo not for you: https://me:hunter2@host/; exit 1; }')
    async with worked(home, remote, publish) as custody:
        other = advance(remote, "jumar/d1" if publish is None else "main")
        published = await custody.publish()
    assert (published.publication.state, remote.seal("d1")) == ("conflict", "conflict")
    assert cause in published.why
    assert "hunter2" not in published.why
    assert git(remote.folder, "rev-parse", "jumar/d1" if publish is None else "main") == other
    subprocess.run(published.why.partition("in with: ")[2], shell=True, cwd=repo, check=True, capture_output=True)
    assert (repo / "src/a.py").read_text() == "x = 1\n"
    assert revoke(remote).publication == published.publication


async def test_a_branch_that_is_ahead_of_the_base_is_refused(home, remote):
    advance(remote, "main")
    with pytest.raises(Refused, match="commits that the base lacks"):
        async with worked(home, remote, "main"):
            pass


async def test_a_push_whose_reply_is_lost_is_found_to_have_landed(home, remote):
    remote.hook("reference-transaction", f'test "$1" != committed || {DROP_THE_LINE}')
    async with worked(home, remote) as custody:
        assert (await custody.publish()).publication.state == "published"
    assert len(remote.moves("jumar/d1")) == 1


async def test_a_result_that_someone_has_merged_already_is_published(home, remote):
    async with worked(home, remote, "main") as custody:
        git(custody.root, "push", "-q", remote.url, "HEAD:refs/heads/main")
        later = advance(remote, "main")
        assert (await custody.publish()).publication.state == "published"
    assert git(remote.folder, "rev-parse", "main") == later


@pytest.mark.parametrize("goes_on", [True, False])
async def test_invariant_11_a_push_of_unknown_end_settles_only_once_the_seal_is_known(home, remote, goes_on):
    remote.hook("pre-receive", DROP_THE_LINE)
    async with worked(home, remote) as custody:
        with pytest.raises(Uncertain):
            await custody.publish()
        remote.hook("pre-receive", "")
        remote.vanish()
        with pytest.raises(Uncertain):
            await custody.publish(goes_on)
        remote.come_back()
        state = (await custody.publish(goes_on)).publication.state
    assert state == remote.seal("d1") == ("published" if goes_on else "withheld")
    assert bool(remote.refs()) == goes_on


@pytest.mark.parametrize("trouble", ["down", "declines"])
async def test_one_that_surely_pushed_nothing_can_be_given_up_without_the_remote(home, remote, trouble):
    async with worked(home, remote) as custody:
        remote.vanish() if trouble == "down" else remote.hook("pre-receive", "exit 1")
        with pytest.raises(Uncertain):
            await custody.publish()
        publication = (await custody.publish(success=False)).publication
    assert publication.state == "withheld"
    assert git(custody.manifest.workspace.repo, "show", f"{publication.ref}:src/a.py") == "x = 1"


async def test_an_order_bars_a_push_that_the_remote_is_already_reading(home, remote, tmp_path):
    latch = Latch(tmp_path / "latch")
    remote.hook("pre-receive", latch.hold_once)

    async def order():
        await latch.reached()
        assert await anyio.to_thread.run_sync(revoke, remote) is None
        latch.release()

    async with worked(home, remote) as custody, anyio.create_task_group() as tasks:
        tasks.start_soon(order)
        published = await custody.publish()
    assert (published.publication.state, remote.refs()) == ("withheld", [])
    assert "elsewhere" in published.why
    assert revoke(remote) is None


@pytest.mark.parametrize("is_jumar", [True, False])
async def test_a_seal_that_is_not_its_own_is_a_conflict(home, remote, is_jumar):
    async with worked(home, remote) as custody:
        revoke(remote, "other.1") if is_jumar else git(remote.folder, "update-ref", target(remote).seal, "main")
        assert (await custody.publish()).publication.state == "conflict"
    assert remote.refs() == []


@pytest.mark.parametrize(("files", "state"), [((), "unchanged"), ([("secret", "s")], "withheld")])
async def test_what_is_not_published_leaves_only_a_seal(home, remote, files, state):
    async with worked(home, remote, files=files) as custody:
        assert (await custody.publish(success=not files)).publication.state == state
    assert remote.seal("d1") == state
    assert git(remote.folder, "rev-list", "--count", "--all") == "2"


async def test_the_cache_needs_the_remote_only_for_a_new_base(home, remote):
    git(remote.folder, "config", "uploadpack.allowAnySHA1InWant", "false")
    subprocess.run(["git", "config", "--global", "protocol.version", "0"], check=True)
    advance(remote, "main")
    cache = clones.fetch(home, remote.url, remote.base, PLAIN)
    with pytest.raises(Refused, match="has no commit"):
        clones.fetch(home, remote.url, "1" * 40, PLAIN)
    remote.vanish()
    assert clones.fetch(home, remote.url, remote.base, PLAIN) == cache
    with pytest.raises(Refused, match="in full"):
        clones.fetch(home, remote.url, "--upload-pack=id", PLAIN)


async def test_a_remote_that_hangs_is_given_up(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(transport, "LOOK_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/a.git"
        with pytest.raises(Refused, match="did not finish"):
            clones.resolve_base(url, "HEAD", PLAIN)


async def test_a_worker_fills_the_submodules_that_it_can_fetch_and_names_the_others(home, repo, tmp_path):
    def add(parent, name, path):
        git(parent, "-c", "protocol.file.allow=always", "submodule", "add", "-q", f"../{name}", path)
        git(parent, "commit", "-qm", "Add a submodule")

    inner, library, shut = (make_repo(tmp_path / name, {"a.py": name}) for name in ("inner", "library", "shut"))
    add(library, inner.name, "inner")
    add(repo, shut.name, "a-shut")
    add(repo, library.name, "vendor/lib")
    shutil.rmtree(shut)
    settings = write(tmp_path, {"gitconfig": '[protocol "file"]\nallow = always\n'}) / "gitconfig"
    with patch.dict(os.environ, GIT_CONFIG_GLOBAL=str(settings)):
        async with worked(home, Remote(repo, tmp_path / "with-submodules.git")) as custody:
            deepest = custody.root / "vendor/lib/inner/a.py"
            assert (deepest.read_text(), git(custody.root, "status", "--porcelain")) == ("inner", "")
            assert "could not be fetched, so they are empty: a-shut/." in custody.notices
            deepest.write_text("edited")
            assert "in a submodule" in (await custody.save()).why
            shutil.rmtree(custody.root)
            await custody.restore()
            assert (deepest.read_text(), git(deepest.parent, "status", "--porcelain")) == ("inner", "")
            assert "-" not in git(custody.root, "submodule", "status", "vendor/lib")[0]
            assert (await custody.publish()).publication.state == "published"
