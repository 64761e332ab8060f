"""A seal: a ref at a remote that can be written only once, and whose commit says how a piece of work ended.

A branch moves in the same atomic push that writes the seal. So whoever writes the seal first has blocked every other
push for that work, even one that is already on its way, and whoever comes second reads what the first one did.

Where a remote takes no atomic push, the seal goes first and says `publishing`. Whoever reads that moves the branch,
which is safe to do twice, and writes how it went in a second ref, which is also written only once.
"""

import secrets
import shlex
from contextlib import suppress
from typing import Literal

import msgspec

from jumar_actors.git.remote import Declined, NotAtomic, RemoteRepository, Update
from jumar_actors.git.repository import Repository
from jumar_schemas.base import Frozen
from jumar_schemas.channels.coordinator_custody import Published
from jumar_schemas.errors import Refused
from jumar_schemas.reports import Publication
from jumar_schemas.workspace import Remote

_WHOLE_HISTORY = 2**31 - 1
"""The `--depth` that fetches all history."""


class SealVerdict(Frozen, frozen=True):
    state: Literal["publishing", "published", "conflict", "unchanged", "withheld", "revoked", "foreign"]
    """`foreign` is never written: it is what the seal of some other run reads as."""
    commit: str | None = None
    """The result. It is the seal's parent, so the remote has it."""
    cause: str = ""
    swap: Update | None = None
    """What `publishing` is to do."""


class _Stamp(Frozen, frozen=True):
    run: str
    verdict: SealVerdict


class Seal:
    def __init__(self, repository: Repository, remote: Remote, depth: int | None = None) -> None:
        """`depth` is for a repository that is made only to read the seal."""
        self._repository = repository
        self._ref, self._run, self._depth = remote.seal, remote.run, depth
        self.remote = RemoteRepository(repository.git, remote.url)

    def write(self, verdict: SealVerdict) -> SealVerdict:
        """Gives the verdict that the remote has afterwards. If it has none, the failure of the push is raised."""
        return self._finish(self._write(self._ref, verdict))

    def publish(self, swap: Update) -> SealVerdict:
        """As `write`, with the move of a branch."""
        try:
            verdict = self._write(self._ref, SealVerdict("published", swap.new), swap)
        except NotAtomic:
            return self.write(SealVerdict("publishing", swap.new, swap=swap))
        except Declined as declined:
            return self.write(self._explain(swap, declined))
        return self._finish(verdict)

    def check_access(self) -> None:
        """Go as far as a push can without sending anything, which is past the check of the right to push."""
        self.remote.push([self._update(self._ref, SealVerdict("withheld"))], dry_run=True)

    def rehearse(self) -> None:
        """Write a ref beside the seal and delete it, since only a real push meets the remote's hooks and rules."""
        trial = self._update(f"{self._ref}-trial-{secrets.token_hex(4)}", SealVerdict("withheld"))
        self.remote.push([trial])
        with suppress(Refused):  # publishing needs no right to delete
            self.remote.push([Update(trial.ref, trial.new, "")])

    def _write(self, ref: str, verdict: SealVerdict, *along: Update) -> SealVerdict:
        try:
            self.remote.push([self._update(ref, verdict), *along])
        except Refused:
            if existing := self._read(ref):
                return existing
            raise
        return verdict

    def _finish(self, verdict: SealVerdict) -> SealVerdict:
        if (swap := verdict.swap) is None:
            return verdict
        if ended := self._read(end := f"{self._ref}-end"):
            return ended
        if self._depth:
            self.remote.fetch(self._ref, depth=_WHOLE_HISTORY)
        try:
            self.remote.push([swap])
            verdict = SealVerdict("published", swap.new)
        except Declined as declined:
            verdict = self._explain(swap, declined)
        try:
            return self._write(end, verdict)
        except Declined as declined:  # which would tell the caller that nothing has reached the remote
            raise Refused(declined.code, declined.message) from None

    def _explain(self, swap: Update, declined: Declined) -> SealVerdict:
        branch = swap.ref.removeprefix("refs/heads/")
        tip = self.remote.refs(swap.ref).get(swap.ref)
        if tip == swap.old:
            return SealVerdict("conflict", swap.new, f"The remote would not move the branch {branch} ({declined})")
        if tip:
            self.remote.fetch(swap.ref)
            if self._repository.contains(tip, swap.new):
                return SealVerdict("published", swap.new)
        happened = "has moved since the Delivery began" if swap.old else "already exists"
        return SealVerdict("conflict", swap.new, f"The branch {branch} {happened}")

    def _update(self, ref: str, verdict: SealVerdict) -> Update:
        objects = self._repository.objects
        message = f"Seal: {verdict.state}\n\n{msgspec.json.encode(_Stamp(self._run, verdict)).decode()}"
        parents = [verdict.commit] if verdict.commit else []
        return Update(ref, None, objects.commit(objects.empty_tree(), parents, message))

    def _read(self, ref: str) -> SealVerdict | None:
        if (commit := self.remote.refs(ref).get(ref)) is None:
            return None
        self.remote.fetch(ref, depth=self._depth)
        last_line = self._repository.git.run("cat-file", "-p", commit).strip().rpartition(b"\n")[2]
        try:
            stamp = msgspec.json.decode(last_line, type=_Stamp)
        except (msgspec.DecodeError, UnicodeError):
            return SealVerdict("foreign")
        return stamp.verdict if stamp.run == self._run else SealVerdict("foreign")


def as_published(verdict: SealVerdict, remote: Remote, branch: str) -> Published | None:
    """For a verdict whose push also uploaded the result's commit."""
    if verdict.state == "published":
        return Published(Publication("published", branch, verdict.commit))
    if verdict.state != "conflict":
        return None
    command = f"{shlex.join(['git', 'fetch', remote.url, remote.seal])} && git merge {verdict.commit}"
    why = f"{verdict.cause}, so nothing was published. Bring the result in with: {command}"
    return Published(Publication("conflict", remote.seal, verdict.commit), why)
