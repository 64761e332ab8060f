"""Merges two commits without touching a worktree. Blocking.

It runs in a git folder of its own, so that no setting, merge driver or recorded resolution of the user's has a say. The
attributes in the project's own files, such as `merge=union`, do count.
"""

import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple

from jumar_actors.git import disk
from jumar_actors.git.objects import Objects
from jumar_actors.git.program import Git, failure, printable, records
from jumar_actors.git.repository import Repository

_USAGE_ERROR = 129


class MergedTree(NamedTuple):
    tree: str
    """A text file with a conflict has markers in it."""
    stages: dict[bytes, list[bytes]]
    """For each path with a conflict, its records as `git ls-files --unmerged` gives them."""


class ThreeWay:
    def __init__(self, folder: Path, objects: Objects, lender: Repository, worktree: Path, mark: str) -> None:
        self._folder = folder
        self._objects = objects
        self._shallow = disk.read(lender.common_dir / "shallow")
        env = {
            "PATH": lender.git.env.get("PATH", os.defpath),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_ATTR_NOSYSTEM": "1",
            "GIT_OBJECT_DIRECTORY": str(objects.folder),
            mark: "1",
        }
        self._git = Git(worktree, env).at(folder, worktree)

    def merge(self, ours: str, theirs: str, name: str) -> MergedTree:
        """`name` stands for `theirs` in the markers."""
        label = name if re.fullmatch(r"\w[\w-]{0,60}(/[\w-]{1,60}){0,3}", name, re.ASCII) else "theirs"
        self._lay_out(ours, label, theirs)
        code, output, errors = self._git.finish(("merge-tree", "--write-tree", "-z", "HEAD", label))
        if code == _USAGE_ERROR:
            raise failure("A merge step needs git 2.38 or later. Install that, then try again.")
        if code not in (0, 1) or not output:
            raise failure(f"git could not merge {name}: {printable(errors).strip()}")
        tree, *fields = records(output)
        end = fields.index(b"") if b"" in fields else len(fields)
        merged = MergedTree(tree.decode(), {})
        for record in fields[:end] or (self._in_moved_folders(merged.tree, fields[end + 1 :]) if code else ()):
            merged.stages.setdefault(record.partition(b"\t")[2], []).append(record)
        return merged

    def _in_moved_folders(self, tree: str, messages: list[bytes]) -> list[bytes]:
        """If a folder was split up, git cannot tell where its new files belong, and names them only in a message."""
        paths, fields = [], iter(messages)
        for count in fields:
            named = [os.fsdecode(next(fields)) for _ in range(int(count))]
            kind, _ = next(fields), next(fields)
            paths += named if kind.startswith(b"CONFLICT") else []
        listed = records(self._git.run("--literal-pathspecs", "ls-tree", "-r", "-z", tree, "--", *paths))
        return [re.sub(rb"^(\d+) \w+ (\w+)\t", rb"\1 \2 2\t", record) for record in listed]

    def _lay_out(self, ours: str, label: str, theirs: str) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        branch = self._folder / "refs/heads" / label
        branch.parent.mkdir(parents=True)
        branch.write_text(f"{theirs}\n")
        (self._folder / "HEAD").write_text(f"{ours}\n")
        (self._folder / "config").write_text(
            f"[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = {self._objects.format}\n"
        )
        if self._shallow:
            (self._folder / "shallow").write_bytes(self._shallow)
