"""A seal: a ref at a remote that can be written only once, and whose commit says how a piece of work ended.

A branch moves in the same atomic push that writes the seal. So whoever writes the seal first has barred every other
push for that work, even one that is already on its way, and whoever comes second reads what the first one did.
"""

from collections.abc import Sequence
from typing import Literal

import msgspec

from jumar_actors.git.remote import RemoteRepository, Update
from jumar_actors.git.repository import Repository
from jumar_schemas.base import Frozen
from jumar_schemas.errors import Refused
from jumar_schemas.workspace import Remote


class Verdict(Frozen, frozen=True):
    state: Literal["published", "conflict", "unchanged", "withheld", "revoked", "foreign"]
    """`foreign` is never written: it is what the seal of some other run reads as."""
    commit: str | None = None
    """The result. It is the seal's parent, so the remote has it."""
    cause: str = ""


class _Stamp(Frozen, frozen=True):
    run: str
    verdict: Verdict


class Seal:
    def __init__(self, repository: Repository, remote: Remote, depth: int | None = None) -> None:
        """`depth` is for a repository that is made only to read the seal."""
        self._repository = repository
        self._ref, self._run, self._depth = remote.seal, remote.run, depth
        self.remote = RemoteRepository(repository.git, remote.url)

    def write(self, verdict: Verdict, along: Sequence[Update] = ()) -> Verdict:
        """Gives the verdict that stands. If the push fails, the remote is asked, and if it has none that is raised."""
        try:
            self.remote.push([self._update(verdict), *along])
        except Refused:
            if standing := self._read():
                return standing
            raise
        return verdict

    def rehearse(self) -> None:
        """Go as far as a push can without sending anything, which is past the check of the right to push."""
        self.remote.push([self._update(Verdict("withheld"))], dry_run=True)

    def _update(self, verdict: Verdict) -> Update:
        objects = self._repository.objects
        message = f"Seal: {verdict.state}\n\n{msgspec.json.encode(_Stamp(self._run, verdict)).decode()}"
        parents = [verdict.commit] if verdict.commit else []
        return Update(self._ref, None, objects.commit(objects.empty_tree(), parents, message))

    def _read(self) -> Verdict | None:
        if (commit := self.remote.refs(self._ref).get(self._ref)) is None:
            return None
        self.remote.fetch(self._ref, depth=self._depth)
        last_line = self._repository.git.run("cat-file", "-p", commit).strip().rpartition(b"\n")[2]
        try:
            stamp = msgspec.json.decode(last_line, type=_Stamp)
        except (msgspec.DecodeError, UnicodeError):
            return Verdict("foreign")
        return stamp.verdict if stamp.run == self._run else Verdict("foreign")
