"""Safeguards, each with a way to break it in one process. The campaign must notice every one."""

from contextlib import nullcontext
from unittest.mock import patch

from jumar_actors.coordinator.drive import Drive
from jumar_actors.git.objects import Objects
from jumar_actors.host.log import Log
from jumar_actors.host.worktree import Worktree
from jumar_actors.invocation.journal import Journal
from jumar_actors.storage import store
from jumar_actors.system.processes import Processes
from jumar_schemas.facts import Intent, PauseBegan, PauseEnded

_add, _find, _restore, _prepare = Log.add, Journal.find, Worktree.restore, store._prepare
_find_fact = Log.find


async def _nothing(*_):
    return None


async def _add_but_intents(log, fact, *also):
    if not isinstance(fact, Intent):
        return await _add(log, fact, *also)
    await log._store.write(*also)
    return fact


async def _restore_but_for_a_restart(worktree, key, step, why, to=None, cause="rejected"):
    return None if "interrupted" in why else await _restore(worktree, key, step, why, to, cause)


def _find_no_outcome(journal, delivery, attempt):
    if (found := _find(journal, delivery, attempt)) and not found[1].open:
        found[1].outcome = None
    return found


def _find_a_begun_pause_ended(log, kind, key):
    began = kind is PauseEnded and _find_fact(log, PauseBegan, key)
    return _find_fact(log, kind, key) or (PauseEnded(key, began.worked) if began else None)


def _prepare_without_syncs(db, *arguments):
    _prepare(db, *arguments)
    db.execute("PRAGMA synchronous=NORMAL")


SAFEGUARDS = {
    "intent before a command": (Log, "add", _add_but_intents),
    "reaping of orphans": (Processes, "reap", _nothing),
    "rollback before a restart": (Worktree, "restore", _restore_but_for_a_restart),
    "sync of objects before their ref": (Objects, "sync", lambda _: None),
    "sync of a store before its reply": (store, "_prepare", _prepare_without_syncs),
    "replay of a journalled result": (Journal, "find", _find_no_outcome),
    "stop at a cancellation": (Drive, "notice_mail", lambda _: None),
    "wait after a kill in a pause": (Log, "find", _find_a_begun_pause_ended),
}


def applied(name):
    return patch.object(*SAFEGUARDS[name]) if name else nullcontext()
