"""Random graphs of isolated branches, items and merges, against plain git; and the selections that are refused."""

import json
import random
import subprocess
from collections import Counter

import pytest

from tests.support.lab import once
from tests.support.repos import git, make_repo

pytestmark = [pytest.mark.anyio, pytest.mark.slow, once, pytest.mark.parametrize("anyio_backend", ["asyncio"])]

FILES = {name: "".join(f"{name} {line}\n" for line in range(20)) for name in ("a", "b", "dir/c")} | {"bin": "\0"}
RESOLVE = 'for f; do echo resolved > "$f"; done'


def edits(rng, who):
    """A shell command that never fails."""

    def one():
        name = rng.choice(["a", "b", "dir/c"])
        line = f"sed -i '{rng.choice([1, 10, 20])}s/.*/{who}/' {name}"
        others = [f"rm {name}", f"mv {name} {who}", f"chmod +x {name}", f"printf '\\0{who}' > bin", f"echo {who} > new"]
        return rng.choices([line, f"echo {who} > {who}.txt", *others], [8, 3, 1, 1, 1, 1, 1])[0]

    return "; ".join([*(one() for _ in range(rng.randint(0, 2))), "true"])


class PlainGit:
    def __init__(self, folder):
        self.folder = folder

    def edit(self, start, command):
        git(self.folder, "checkout", "-q", "--detach", start)
        subprocess.run(command, shell=True, cwd=self.folder, capture_output=True, check=True)
        return self._commit(command)

    def merge(self, head, commits):
        """One after another, with each conflict committed as it is. Then they are all resolved."""
        conflicts = set()
        for commit in commits:
            git(self.folder, "checkout", "-q", "--detach", head)
            subprocess.run(["git", "merge", "--no-edit", commit], cwd=self.folder, capture_output=True, check=False)
            conflicts |= set(git(self.folder, "diff", "--name-only", "--diff-filter=U").split())
            head = self._commit(f"Merge {commit}")
        files = {name: (self.folder / name).read_bytes() for name in git(self.folder, "ls-files").split()}
        left = sorted(name for name, content in files.items() if name in conflicts or b"<<<<<<<" in content)
        return self.edit(head, f"set -- {' '.join(left)}; {RESOLVE}"), left

    def _commit(self, message):
        git(self.folder, "add", "-A")
        git(self.folder, "commit", "-qm", message, "--allow-empty")
        return git(self.folder, "rev-parse", "HEAD")


def random_case(rng, plain):
    """The steps; and, as plain git has it, the last commit and each merge's conflicts."""
    head, steps, conflicts, forms = git(plain.folder, "rev-parse", "main"), {}, {}, []

    def step(name, command, **more):
        steps[name] = {"run": command, "write": ["**"], **more}

    for turn in "pq":
        before, between = edits(rng, f"{turn}0"), edits(rng, f"{turn}9")
        step(f"{turn}_before", before, commit=rng.random() < 0.6, next=f"{turn}_tries")
        head = plain.edit(head, before)
        commands = {f"{turn}{number}": edits(rng, f"{turn}{number}") for number in range(1, rng.randint(3, 4))}
        commits = {name: plain.edit(head, command) for name, command in commands.items()}
        forms.append(form := rng.choice(["list", "expression", "step", "items", "ref"]))
        taken = rng.sample(list(commands), rng.randint(1, len(commands)))
        tries = {"parallel": list(commands), "join": "collect"}
        if form in ("step", "items"):
            taken = list(commands)
            if rng.random() < 0.5:
                commands[taken.pop(rng.randrange(len(taken)))] += "; false"
        if form == "items":
            tries = {"workflow": "item.yaml", "each": json.dumps(list(commands.values())), "required": False}
            tries["max_concurrency"] = 2
        if form == "ref":
            commits[taken[0]] = plain.edit("main", edits(rng, f"{turn}8"))
            git(plain.folder, "branch", turn, commits[(taken := taken[:1])[0]])
        steps[f"{turn}_tries"] = tries | {"isolate": True, "next": f"{turn}_between"}
        for name, command in commands.items() if form != "items" else ():
            step(name, command)
        step(f"{turn}_between", between, commit=rng.random() < 0.6, next=f"{turn}_take")
        merge = {"list": taken, "expression": json.dumps(taken), "ref": {"ref": turn}}.get(form, f"{turn}_tries")
        onward = "q_before" if turn == "p" else "success"
        steps[f"{turn}_take"] = {"merge": merge, "next": {"clean": {"true": onward, "false": f"{turn}_resolve"}}}
        listed = f"{{{{ steps.{turn}_take.conflicts | join(' ') }}}}"
        step(f"{turn}_resolve", f"set -- $FILES; {RESOLVE}", env={"FILES": listed}, next=onward)
        head, conflicts[turn] = plain.merge(plain.edit(head, between), [commits[name] for name in sorted(taken)])
    return steps, head, conflicts, forms


async def test_random_isolated_branches_and_merges_end_as_plain_git_does(lab):
    seen = Counter()
    item = 'steps: {edit: {run: [sh, -c, "{{ item }}"], write: ["**"], next: success}}'
    async with lab.open() as system:
        for seed in range(8):
            repo = make_repo(lab.folder / f"repo{seed}", FILES)
            steps, head, conflicts, forms = random_case(random.Random(seed), PlainGit(repo))
            git(repo, "checkout", "-q", "main")
            lab.given("", files={"item.yaml": item})
            (lab.package / "workflow.yaml").write_text(json.dumps({"format": 1, "name": "random", "steps": steps}))
            report = await system.runner.execute(await lab.admit(system, repo=repo, id=f"seed{seed}"))
            assert report.status == "success", f"seed {seed}: {report.reason}"
            assert {turn: report.results[f"{turn}_take"]["conflicts"] for turn in "pq"} == conflicts, f"seed {seed}"
            result = report.publication.commit
            assert git(repo, "ls-tree", "-r", result) == git(repo, "ls-tree", "-r", head), f"seed {seed}"
            assert "<<<<<<<" not in git(repo, "log", "-p", "-m", result), f"seed {seed}"
            for branch in git(repo, "branch", "--list", "p", "q").split():
                git(repo, "merge-base", "--is-ancestor", branch, result)
            seen.update([*forms, *map(bool, conflicts.values())])
    assert set(seen) == {"list", "expression", "step", "items", "ref", True, False}


BRANCHES = """
          one: {run: echo 1 > src/a.py; echo 1 > one, write: ["**"]}
          two: {run: echo 2 > src/a.py; echo 2 > two, write: ["**"]}
          three: {run: mv src/a.py src/b.py, write: ["**"]}
          bad: {run: echo 4 > bad; false, write: ["**"]}
"""
TRIES = "tries: {parallel: [one, two, three, bad], isolate: true, join: collect, max_visits: 2, next: judge}"


async def test_a_conflict_in_the_middle_keeps_every_parent_and_follows_a_rename(lab):
    lab.given(f"""
        outputs: {{commits: "{{{{ [changes.one.commit, changes.two.commit, changes.three.commit] }}}}"}}
        steps:
          {TRIES}{BRANCHES}
          judge: {{merge: "[changes.three, 'two', 'one']", commit: Take three, next: resolve}}
          resolve: {{run: echo 12 > src/b.py, write: [src], next: success}}
    """)
    report = await lab.run()
    assert report.results["judge"] == {"clean": False, "conflicts": ["src/b.py"]}
    assert git(lab.repo, "rev-parse", "jumar/d^@").split()[1:] == report.outputs["commits"]
    assert git(lab.repo, "log", "-1", "--format=%s", "jumar/d") == "Take three"
    assert lab.changed() == ["one", "src/a.py", "src/b.py", "two"]
    lab.cli("fork", "d", "--from", "judge", "--id", "e", expect=0)
    assert git(lab.repo, "rev-parse", "jumar/e^@") == git(lab.repo, "rev-parse", "jumar/d^@")


async def test_a_failed_undeclared_or_stale_choice_is_refused_before_any_effect(lab):
    def take(name, merge, then):
        return f"{name}: {{merge: {merge}, on: {{failure: {then}}}, next: success}}"

    lab.given(
        f"""
        steps:
          {TRIES.replace("next: judge", "next: {steps.judge is defined: {true: old, false: judge}}")}{BRANCHES}
          judge: {{run: [echo, '{{"good": "one", "odd": "main", "none": []}}'], max_visits: 1, next: failed,
                   result: {{good: string, odd: string, none: {{array: string}}}}}}
          {take("failed", "[one, bad]", "odd")}
          {take("odd", "steps.judge.odd", "empty")}
          {take("empty", "steps.judge.none", "tries")}
          old: {{merge: steps.judge.good, on: {{failure: again}}, next: success}}
          again: {{run: "true", max_visits: 1, next: tries}}
          {take("stale", "[one]", "failure")}
    """.replace("max_visits: 2,", "max_visits: 2, on: {exhausted: stale},")
    )
    report = await lab.run()
    async with lab.open() as system:
        errors = {each.step: each.error for each in await system.history.commits("d") if each.event == "failure"}
        merges = [visit for visit in (await system.history.timeline("d")).visits if visit.kind == "merge"]
    assert {step: error.message for step, error in errors.items() if error.code == "invalid_selection"} == {
        "failed": "bad has nothing to merge: it failed, or was not selected to run",
        "odd": 'steps.judge.odd gives "main"; the isolated steps and branches are tries, one, two, three, bad',
        "empty": "steps.judge.none selects no branch",
        "old": "steps.judge.good is stale: tries has run again since judge did",
        "stale": "the changes of tries are stale: its latest visit committed nothing",
    }
    assert [visit.attempts for visit in merges] == [()] * 5
    assert report.publication.commit == git(lab.repo, "rev-parse", "main")
