"""A worker's copies of remotes."""

import os

import pytest

from jumar.admission import clones
from jumar_actors.system.environment import Environment
from tests.support.lab import once
from tests.support.repos import git


@once
@pytest.mark.slow
@pytest.mark.anyio
async def test_prune_deletes_a_clone_that_no_delivery_has_and_none_has_fetched_for_a_day(lab, repo):
    def fetch(name):
        if not (remote := lab.folder / f"{name}.git").exists():
            git(lab.folder, "clone", "-q", "--bare", repo, remote)
        return clones.fetch(lab.home, f"file://{remote}", base, Environment(()))

    base = git(repo, "rev-parse", "HEAD")
    async with lab.given("steps: {ok: {wait: Go on, next: success}}").open() as system:
        folders = {name: fetch(name) for name in ("used", "unused", "fetched")}
        await lab.admit(system, repo=folders["used"], base=base)
        for folder in folders.values():
            os.utime(folder, (0, 0))
        fetch("fetched")
        await system.prune(dry_run=True)
        assert folders["unused"].exists()
        await system.prune()
    assert set((lab.home / "clones").iterdir()) == {folders["used"], folders["fetched"]}
