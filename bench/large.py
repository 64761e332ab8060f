"""A repository of many files, and a file of many bytes."""

import json
import os
import subprocess
import time

import jumar
from bench import commands
from bench.real import cpu_seconds
from bench.repositories import git, make_repository


def commands_in_turn(folder, *lines):
    names = [*(f"s{number}" for number in range(len(lines))), "success"]
    steps = {names[n]: {"run": line, "write": ["**"], "next": names[n + 1]} for n, line in enumerate(lines)}
    (folder / "large.yaml").write_text(json.dumps({"format": 1, "name": "large", "steps": steps}))
    return folder / "large.yaml"


async def fixed_cost(folder, files, repeats=3):
    """A Delivery of two small steps, less twice its second step, against `git worktree add` and `remove`.

    Each figure is the least of its turns.
    """
    repo, committed = make_repository(folder / "repo", files), []
    git(repo, "repack", "-adq")  # as in a clone
    workflow = jumar.load_workflow(commands_in_turn(folder, "echo more >> d0/f0", "echo more >> d0/f1"))

    def now():
        return time.perf_counter(), sum(cpu_seconds())

    def since(began, ended):
        return [after - before for before, after in zip(began, ended, strict=True)]

    def note(event):
        if event.kind == "committed":
            committed.append(now())

    figures = {}
    async with jumar.open(jumar.Config(home=folder / "home", engine="native"), on_event=note) as system:
        for turn in range(repeats):
            began = now()
            git(repo, "worktree", "add", "-q", "--detach", folder / "plain")
            git(repo, "worktree", "remove", folder / "plain")
            plain, began = since(began, now()), now()
            await system.runner.execute(await system.admit(workflow, id=f"d{turn}", repo=repo))
            fixed = [whole - 2 * step for whole, step in zip(since(began, now()), since(*committed[-2:]), strict=True)]
            assert git(repo, "diff", "--name-only", "main", f"jumar/d{turn}").split() == ["d0/f0", "d0/f1"]
            for name, value in zip(("git_s", "git_cpu_s", "delivery_s", "delivery_cpu_s"), plain + fixed, strict=True):
                figures[name] = min(value, figures.get(name, value))
    return figures


async def large_file(folder, megabytes):
    """The most memory that any one process takes, git included."""
    repo = make_repository(folder / "repo", 10)
    workflow = commands_in_turn(folder, f"yes a line of text | head -c {megabytes * 10**6} > large")

    def peak_mib(*arguments):
        env = os.environ | {"JUMAR_HOME": str(folder / "home")}
        with open(folder / "output", "wb") as output:
            process = subprocess.Popen(commands.jumar(*arguments), cwd=repo, env=env, stdout=output, stderr=output)
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        assert process.returncode == 0, (folder / "output").read_text()
        return usage.ru_maxrss / 1024

    figures = {"run_mib": peak_mib("run", workflow, "--id", "d"), "status_mib": peak_mib("status", "d")}
    assert git(repo, "cat-file", "-s", "jumar/d:large") == str(megabytes * 10**6)
    return figures
