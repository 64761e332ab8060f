"""What differs between machines: the file system of the home, the case of names, and the name of a boot."""

import subprocess
import sys
from types import SimpleNamespace

import anyio
import psutil
import pytest

import jumar
from jumar.config.values import Config, make_home
from jumar_actors.kernel import clock
from tests.support.lab import once


@pytest.mark.parametrize(
    ("mounts", "refused"),
    [
        ([("users", "nfs4")], "nfs4"),
        ([("users", "autofs"), ("users", "nfs")], "nfs"),
        ([("users/me", "fuse.sshfs"), ("users", "ext4")], "fuse.sshfs"),
        ([("users/me", "ext4"), ("users", "nfs")], None),
        ([("user", "nfs"), ("users/me/home/below", "nfs")], None),
    ],
)
def test_a_home_on_a_network_file_system_is_refused_before_it_is_made(tmp_path, monkeypatch, mounts, refused):
    added = [SimpleNamespace(mountpoint=str(tmp_path / name), fstype=kind) for name, kind in mounts]
    table = psutil.disk_partitions(all=True) + added
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: table)
    (tmp_path / "link").symlink_to("users/me")
    config = Config(home=tmp_path / "link/home")
    if refused:
        with pytest.raises(jumar.Refused, match=rf"network file system \({refused}\).*JUMAR_HOME"):
            make_home(config)
    else:
        make_home(config)
    assert (tmp_path / "users/me/home").exists() == (not refused)


@once
@pytest.mark.anyio
async def test_of_ids_that_differ_only_in_case_one_is_admitted(lab):
    codes = []

    async def admit(id):
        try:
            await lab.admit(system, id=id)
        except jumar.Refused as refusal:
            codes.append((refusal.code, "only in case" in refusal.message))

    async with lab.given("steps: {a: {end: success}}").open() as system:
        async with anyio.create_task_group() as tasks:
            for id in ("fix", "Fix", "FIX"):
                tasks.start_soon(admit, id)
        assert codes == [("id_conflict", True)] * 2
        (admitted,) = await system.list()
        assert (await lab.admit(system, id=admitted.delivery)).delivery == admitted.delivery
    assert len(list(lab.home.glob("worktrees/*"))) == 1


def test_on_macos_a_boot_keeps_its_name_when_the_clock_is_corrected(monkeypatch):
    def sysctl(argv, text):
        return {"kern.bootsessionuuid": "5E6F\n"}[argv[-1]]

    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(subprocess, "check_output", sysctl)
    assert clock.boot.__wrapped__() == "5E6F"
