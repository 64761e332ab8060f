"""Remotes that are not plain: with no atomic push, with LFS, with rules, and over HTTP with a user's name."""

import base64
import os
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anyio
import anyio.to_thread
import pytest

from jumar import Refused
from jumar.admission import clones
from jumar_schemas.errors import Uncertain
from tests.custody.test_remote import DROP_THE_LINE, PLAIN, advance, revoke, target, worked
from tests.support.fleet import Remote
from tests.support.lab import Latch
from tests.support.programs import require
from tests.support.repos import git, make_repo, write

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("anyio_backend", ["asyncio"])]
LFS = {".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n"}
WITH_LFS = ("-c", "filter.lfs.process=git-lfs filter-process", "-c", "filter.lfs.required=true")


@pytest.fixture
def remote(repo, tmp_path):
    """It takes no atomic push."""
    git(repo, "commit", "-q", "--allow-empty", "-m", "Second")
    remote = Remote(repo, tmp_path / "remote.git")
    git(remote.folder, "config", "receive.advertiseAtomic", "false")
    return remote


def on_branch(command):
    return f"if grep -q refs/heads/; then {command}; fi"


@pytest.mark.parametrize("state", ["published", "conflict"])
async def test_without_atomic_pushes_the_worker_and_a_late_order_agree(home, remote, state):
    async with worked(home, remote, "main") as custody:
        other = state == "conflict" and advance(remote, "main")
        publication = (await custody.publish()).publication
    assert (publication.state, git(remote.folder, "rev-parse", "main")) == (state, other or publication.commit)
    git(remote.folder, "update-ref", "refs/heads/main", remote.base)
    assert clones.revoke(target(remote), remote.base, "refs/heads/main", PLAIN).publication == publication
    assert git(remote.folder, "rev-parse", "main") == remote.base


async def test_without_atomic_pushes_an_earlier_order_bars_the_worker(home, remote):
    async with worked(home, remote) as custody:
        assert revoke(remote) is None
        assert (await custody.publish()).publication.state == "withheld"
    assert remote.refs() == []


@pytest.mark.parametrize("by", ["resume", "cancel", "order"])
async def test_whoever_comes_next_finishes_a_publication_that_stopped_after_its_seal(home, remote, by):
    remote.hook("pre-receive", on_branch(DROP_THE_LINE))
    async with worked(home, remote) as custody:
        with pytest.raises(Uncertain):
            await custody.publish()
        assert (remote.seal("d1"), remote.refs()) == ("publishing", [])
        remote.hook("pre-receive", "")
        publication = (revoke(remote) if by == "order" else await custody.publish(by == "resume")).publication
    assert (publication.state, remote.moves("jumar/d1")) == ("published", [publication.commit])
    git(remote.folder, "fsck", "--strict")


async def test_an_order_that_overtakes_the_branchs_push_reports_it_published(home, remote, tmp_path):
    latch, late = Latch(tmp_path / "latch"), []
    remote.hook("pre-receive", on_branch(latch.hold_once))

    async def order():
        await latch.reached()
        try:
            late.append((await anyio.to_thread.run_sync(revoke, remote)).publication)
        finally:
            latch.release()

    async with worked(home, remote) as custody, anyio.create_task_group() as tasks:
        tasks.start_soon(order)
        publication = (await custody.publish()).publication
    assert (publication.state, late, remote.moves("jumar/d1")) == ("published", [publication], [publication.commit])


async def test_a_moved_branch_is_never_reported_withheld_when_the_last_ref_is_refused(home, remote):
    remote.hook("pre-receive", "! grep -q seal-1-end")
    async with worked(home, remote) as custody:
        with pytest.raises(Uncertain):
            await custody.publish()
        remote.hook("pre-receive", "")
        assert (await custody.publish(success=False)).publication.state == "published"


@pytest.mark.parametrize(("hook", "left"), [("", 0), ('test "$(echo $3 | tr -d 0)"', 1)], ids=["plain", "no deletes"])
async def test_a_rehearsal_passes_and_uses_up_no_id(home, remote, hook, left):
    remote.hook("update", hook)
    clones.rehearse(cache := clones.fetch(home, remote.url, remote.base, PLAIN), target(remote), PLAIN)
    assert len(remote.refs("refs/jumar")) == left
    assert clones.look(cache, target(remote), "refs/heads/main", PLAIN).tip == remote.base


class _GitServer(BaseHTTPRequestHandler):
    """Git's own `http-backend`. `reader` may fetch, and `writer` may also push."""

    def do_GET(self):
        login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not login.endswith(":hunter2"):
            return self._reply(401, ["WWW-Authenticate: Basic"], b"")
        if "receive-pack" in self.path and not login.startswith("writer:"):
            return self._reply(403, [], b"")
        path, _, query = self.path.partition("?")
        request = {"REQUEST_METHOD": self.command, "PATH_INFO": path, "QUERY_STRING": query, "REMOTE_USER": "someone"}
        request |= {"CONTENT_TYPE": self.headers.get("Content-Type", ""), "GIT_HTTP_EXPORT_ALL": "1"}
        environment = {**os.environ, **request, "GIT_PROJECT_ROOT": str(self.server.root)}
        done = subprocess.run(["git", "http-backend"], input=body, env=environment, capture_output=True)
        headers, _, content = done.stdout.partition(b"\r\n\r\n")
        return self._reply(200, headers.decode().splitlines(), content)

    do_POST = do_GET

    def _reply(self, status, headers, content):
        self.send_response(status)
        for header in headers:
            self.send_header(*header.split(": ", 1))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def address(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    git(tmp_path, "config", "--global", "credential.helper", "!f() { echo password=hunter2; }; f")
    with ThreadingHTTPServer(("127.0.0.1", 0), _GitServer) as server:
        server.root = tmp_path
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


async def test_over_http_the_user_in_the_url_publishes_and_one_who_may_only_read_is_told_first(home, remote, address):
    remote.url = f"http://reader@{address}/remote.git"
    with pytest.raises(Refused, match=r"trial push failed.*403"):
        clones.rehearse(clones.fetch(home, remote.url, remote.base, PLAIN), target(remote), PLAIN)
    remote.url = f"http://writer@{address}/remote.git"
    async with worked(home, remote) as custody:
        publication = (await custody.publish()).publication
    assert (publication.state, remote.moves("jumar/d1")) == ("published", [publication.commit])


def with_large_files(tmp_path, files):
    """The worker's git has no LFS set up."""
    require(shutil.which("git-lfs"), "git-lfs")
    source = make_repo(tmp_path / "source", LFS)
    write(source, files)
    git(source, *WITH_LFS, "add", "-A")
    git(source, *WITH_LFS, "commit", "-q", "--allow-empty", "-m", "Large")
    remote = Remote(source, tmp_path / "remote.git")
    git(source, "remote", "add", "origin", remote.url)
    git(source, "lfs", "push", "--all", "origin")
    return remote


@pytest.mark.parametrize(
    "case", ["first", pytest.param("conflict", marks=pytest.mark.slow), pytest.param("server", marks=pytest.mark.slow)]
)
async def test_lfs_files_come_with_the_base_and_go_with_each_commit(home, tmp_path, case):
    files = {} if case == "first" else {"old.bin": "old"}
    if case == "server":
        git(tmp_path, "init", "-q", "--bare", "large.git")
        files[".lfsconfig"] = f"[lfs]\nurl = {(tmp_path / 'large.git').as_uri()}\n"
    remote = with_large_files(tmp_path, files)
    async with worked(home, remote, "main", {"new.bin": "draft"}) as custody:
        assert {name: (custody.root / name).read_text() for name in files} == files
        write(custody.root, {"new.bin": "final"})
        await custody.save()
        if case == "conflict":
            advance(remote, "main")
        publication = (await custody.publish()).publication
    assert publication.state == ("conflict" if case == "conflict" else "published")
    assert git(remote.folder, "show", f"{publication.commit}:new.bin").startswith("version https://git-lfs")
    git(tmp_path, *WITH_LFS, "clone", "-q", remote.url, clone := tmp_path / "clone")
    git(clone, "fetch", "-q", "origin", target(remote).seal)
    for commit, text in ((f"{publication.commit}^", "draft"), (publication.commit, "final")):
        git(clone, *WITH_LFS, "checkout", "-q", commit)
        assert (clone / "new.bin").read_text() == text


@pytest.mark.slow
async def test_no_ref_moves_until_the_lfs_files_are_there(home, tmp_path):
    remote = with_large_files(tmp_path, {})
    async with worked(home, remote, files={"new.bin": "new"}) as custody:
        shutil.rmtree(remote.folder / "lfs", ignore_errors=True)
        (remote.folder / "lfs").write_text("in the way")
        with pytest.raises(Uncertain):
            await custody.publish()
        assert remote.refs() + remote.refs("refs/jumar") == []
        (remote.folder / "lfs").unlink()
        assert (await custody.publish()).publication.state == "published"
    assert [path.read_text() for path in remote.folder.glob("lfs/objects/*/*/*")] == ["new"]
