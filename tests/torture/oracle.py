"""Judges a trial by its log and by plain git. It never opens one of Jumar's stores."""

import json
import os
import subprocess
from collections import Counter

from tests.torture.scenarios import DELIVERY

_ENVIRONMENT = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_OPTIONAL_LOCKS": "0"}


def git(repo, *arguments):
    """All that it prints, complaints too."""
    done = subprocess.run(["git", "-C", repo, *arguments], env=_ENVIRONMENT, capture_output=True, text=True)
    return done.stdout + done.stderr + (f"exit {done.returncode}" if done.returncode else "")


def outcome(folder, lines, scenario):
    """All that must be the same as after a clean run."""
    repo, home = folder / "disk/repo", folder / "disk/home"
    report = json.loads(next(line.text for line in reversed(lines) if line.kind == "report"))
    untouched = {"state": "no workspace", "ref": "main", "commit": git(repo, "rev-parse", "main").strip()}
    publication = report["publication"] if scenario.has_workspace else untouched
    refs = dict(line.split(" ", 1) for line in git(repo, "for-each-ref", "--format=%(refname) %(tree)").splitlines())
    keepers = (f"--glob=refs/jumar/{DELIVERY}/{name}" for name in ("kept", "isolated"))
    kept = git(repo, "log", "-p", "--format=", *keepers) if scenario.keeps else ""
    own = {name.split("/")[3].partition("-")[0] for name in refs if name.startswith("refs/jumar/")}
    litter = (
        *(home.glob(f"{name}/*") for name in ("worktrees", "custody", "packages", "isolated")),
        *(repo.glob(f".git/{pattern}") for pattern in ("**/*.lock", "*jumar*", "worktrees/*")),
    )
    return {
        **{key: report[key] for key in ("status", "path", "results", "outputs")},
        "publication": publication["state"],
        "history": git(repo, "log", "--topo-order", "--format=%T %s", publication["ref"]),
        "result is at its ref": git(repo, "rev-parse", publication["ref"]).strip() == publication["commit"],
        "branches": {name: tree for name, tree in refs.items() if name.startswith("refs/heads/")},
        "other refs": sorted(own - {"kept", "saved", "isolated"}),
        "not kept": [line for line in scenario.keeps if f"+{line}\n" not in kept],
        "checkout": git(repo, "status", "--porcelain=2", "--branch", "--ignored"),
        "files": {
            str(path.relative_to(repo)): path.read_text()
            for path in (*repo.glob("*"), *repo.glob("src/**/*"))
            if path.is_file()
        },
        "litter": sorted(str(path.relative_to(folder)) for paths in litter for path in paths),
        "fsck": git(repo, "fsck", "--strict", "--no-dangling", "--no-progress"),
    }


def differences(clean, found):
    return [
        f"{key} is {found[key]!r}, and after a clean run {clean[key]!r}" for key in clean if found[key] != clean[key]
    ]


def repeats(clean_lines, lines, scenario):
    """Effects that ran more often than in a clean run with no leave to, and commands that ran less often."""
    allowed, begun = _count(clean_lines, "begin") + _leave(lines, scenario), _count(lines, "begin")
    findings = [
        f"{name} ran {count} times, and at most {allowed[name]} are declared or ordered"
        for name, count in begun.items()
        if count > allowed[name]
    ]
    ended = _count(lines, "end")
    for name, count in _count(clean_lines, "end").items():
        is_agents = f"{name.partition('.')[0]}.fresh" in allowed
        # A script moves on to its next reply when an attempt is restarted, so a rejected one may be skipped.
        if ended[name] < (name.endswith(".gate") or "." not in name if is_agents else count):
            findings.append(f"{name} finished {ended[name]} times, and {count} in a clean run")
    return findings


def _count(lines, kind):
    return Counter(line.text for line in lines if line.kind == kind)


def _leave(lines, scenario):
    """One more run for an effect that is ordered, or is declared repeatable and was in doubt at a fault.

    An effect is in doubt from its beginning until the first commit after its end. Among branches that commit may be
    another's, so there it lasts until the branches are done. After a loss of power, so is one whose files Custody had
    not yet saved.
    """
    leave, doubted, ended, unsaved = Counter(), set(), set(), set()
    repeatable, branches = set(scenario.repeatable.split()), scenario.branches.split()
    is_crashing = False
    for line in lines:
        if line.kind == "begin":
            doubted.add(line.text)
            unsaved.add(line.text)
            ended.discard(line.text)
            if is_crashing and line.text in repeatable:
                leave[line.text] += 1
        elif line.kind == "end":
            ended.add(line.text)
            is_crashing = False
        elif line.kind == "commit" and line.text != "inbox.db":
            doubted -= {name for name in ended if name.partition(".")[0] not in branches}
            unsaved = unsaved - ended if line.text == "custody.db" else unsaved
        elif line.kind == "stopped":
            doubted -= ended
        elif line.kind in ("fault", "died"):
            leave.update((doubted | unsaved if line.text.startswith("power") else doubted) & repeatable)
            doubted = set()
            is_crashing = line.text.startswith(("crash", "error"))  # it takes a moment to stop what is about to begin
        elif line.kind == "order":
            recover, step = line.text.split()
            parts = {"restart": ("", ".fresh", ".answered", ".gate"), "continue": ("", ".gate"), "done": ()}[recover]
            leave.update(step + part for part in parts)
            leave[step] += scenario.turns - 1 if recover == "restart" else 0
    return leave
