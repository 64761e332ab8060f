"""The `merge` step, with a ref: what it commits, and the ways in which a conflict is resolved or withheld."""

import json
import os
import shutil

import pytest

import jumar
from tests.support.lab import once, refusal
from tests.support.repos import git, write

pytestmark = [pytest.mark.anyio, pytest.mark.slow, once]

EDIT = "edit: {run: echo ours > src/a.py, write: [src], next: sync}"
SYNC = "sync: {merge: {ref: other}, next: {clean: {true: success, false: resolve}}}"
MARKED = "<<<<<<< HEAD\nours\n=======\ntheirs\n>>>>>>> other\n"


def commit(repo, files, on=None):
    """None deletes a file. With `on`, to a new branch."""
    if on:
        git(repo, "switch", "-qc", on)
    for name in (name for name, content in files.items() if content is None):
        git(repo, "rm", "-qr", name)
    write(repo, kept := {name: content for name, content in files.items() if content is not None})
    git(repo, "add", "-f", "--", *kept)
    git(repo, "commit", "-qm", on or "Later")
    made = git(repo, "rev-parse", "HEAD")
    git(repo, "switch", "-q", "main")
    return made


def parents(lab, ref="jumar/d"):
    return git(lab.repo, "rev-parse", f"{ref}^@").split()


def has_markers(lab, ref):
    return "<<<<<<<" in git(lab.repo, "log", "-p", "-m", ref)


async def test_a_fetched_commit_is_merged_with_its_parents_and_left_out_of_the_diff(lab):
    git(lab.folder, "clone", "-q", lab.repo, "remote")
    remote = lab.folder / "remote"
    git(remote, "config", "user.name", "Other")
    git(remote, "config", "user.email", "other@example.invalid")
    theirs = commit(remote, {"theirs": "t\n", "forced.log": "tracked\n", "README.md": None})
    lab.given(f"""
        outputs: {{files: "{{{{ delivery.files }}}}", diff: "{{{{ delivery.diff }}}}"}}
        steps:
          edit: {{run: echo ours > src/a.py; echo mine > forced.log, write: [src], commit: false, next: fetch}}
          fetch: {{run: git fetch -q {remote} main, next: sync}}
          sync: {{merge: {{ref: {theirs!r}}}, gates: [test -f theirs -a ! -f README.md], next: again}}
          again: {{merge: {{ref: FETCH_HEAD}}, next: success}}
    """)
    report = await lab.run()
    assert report.results["sync"] == report.results["again"] == {"clean": True, "conflicts": []}
    assert parents(lab)[1] == theirs
    assert git(lab.repo, "log", "--first-parent", "--format=%s", "main..jumar/d").splitlines() == [
        f"Merge {theirs[:12]}",
        f"Changes before the merge of {theirs[:12]}",
    ]
    assert lab.changed() == ["README.md", "forced.log", "src/a.py", "theirs"]
    assert report.outputs["files"] == ["src/a.py"]
    assert "theirs" not in report.outputs["diff"]
    assert [file.read_text() for file in lab.home.glob("kept/**/forced.log")] == ["mine\n"]
    git(lab.repo, "gc", "-q", "--prune=now")
    git(lab.repo, "fsck", "--strict")
    assert [each["path"] for each in lab.json("diff", "d")["files"]] == ["src/a.py"]
    assert "merges" in lab.cli("graph", lab.package).stdout


async def test_a_moved_branch_that_was_merged_can_be_published_to(lab):
    git(lab.repo, "branch", "other")
    lab.given(f"""
        steps:
          edit: {{run: echo ours > src/a.py; git commit -qam Own; git branch -f other HEAD, write: [src], next: pause}}
          pause: {{wait: Go on, next: sync}}
          {SYNC.replace("resolve", "failure")}
    """)
    await lab.run(publish="other")
    git(lab.repo, "switch", "-q", "other")
    theirs = commit(lab.repo, {"theirs": "t\n"})
    assert (await lab.resume({"approved": True})).publication.state == "published"
    assert parents(lab, "other")[1] == theirs


async def test_a_resolver_that_leaves_markers_is_rejected_but_lines_that_a_file_had_are_no_trouble(lab):
    commit(lab.repo, {"src/a.py": f"0\n\n\n\n'''\n{MARKED}'''\n"})
    theirs = commit(lab.repo, {"src/a.py": f"theirs\n\n\n\n'''\n{MARKED}'''\n"}, on="other")
    done = f"both\n\n\n\n'''\n{MARKED}'''\n"
    lab.given(
        f"""
        steps:
          edit: {{run: sed -i 1s/0/ours/ src/a.py, write: [src], next: sync}}
          {SYNC}
          resolve: {{role: engineer, prompt: Resolve., attempts: 4, next: success}}
        """,
        script(
            resolve=[
                {"result": {"summary": "Idle"}},
                {"write": {"src/a.py": "ours\n=======\n" + done}, "result": {"summary": "Half"}},
                {"write": {"src/a.py": done, "src/b.py": MARKED}, "result": {"summary": "Copy"}},
                {"write": {"src/a.py": done}, "result": {"summary": "Keep both"}},
            ]
        ),
    )
    report = await lab.run()
    assert (report.status, report.results["sync"]) == ("success", {"clean": False, "conflicts": ["src/a.py"]})
    assert [each.rejection and each.rejection.code for each in lab.agent_attempts()] == [
        *["unfinished_merge"] * 3,
        None,
    ]
    assert "Resolve these: src/a.py" in lab.prompts("resolve")[0]
    assert (parents(lab)[1], lab.file("src/a.py")) == (theirs, done.strip())
    assert git(lab.repo, "log", "-1", "--format=%B", "jumar/d") == "Merge other\n\nKeep both"


def script(**replies):
    return json.dumps(replies)


@pytest.mark.parametrize("in_place", [False, True])
async def test_every_kind_of_conflict_stays_open_until_it_is_resolved(lab, in_place):
    long = "".join(f"line {number}\n" for number in range(20))
    git(lab.repo, "config", "filter.rot.clean", "tr a-z n-za-m")
    git(lab.repo, "config", "filter.rot.smudge", "tr a-z n-za-m")
    attributes = "secret filter=rot\n*.bat eol=crlf\nnotes merge=union\n"
    start = {"binary": b"\0", "gone": "1\n", "old": long, "secret": "a\n", "run.bat": "1\r\n", "notes": "0\n"}
    commit(lab.repo, start | {".gitattributes": attributes})
    changed = {"binary": b"\0t", "gone": "2\n", "old": None, "theirs": long, "secret": "t\n", "run.bat": "t\r\n"}
    more = {"place/inner": "t\n", "mode": "same\n", "notes": "0\nt\n", "clean.bat": "c\r\n"}
    theirs = commit(lab.repo, changed | more, on="other")
    # None of these may have a say.
    for key, value in {
        "renames": "false",
        "conflictStyle": "diff3",
        "default": "union",
        "union.driver": "false",
    }.items():
        git(lab.repo, "config", f"merge.{key}", value)
    (lab.repo / ".git/info/attributes").write_text("binary merge=union\n")
    keep = "touch" if in_place else "git add"
    lab.given(rf"""
        steps:
          edit:
            run: printf '\0o' > binary; rm gone; mv old ours; echo o > secret; printf 'o\r\n' > run.bat;
              echo o > place; echo same > mode; chmod +x mode; echo o >> notes
            write: ["**"]
            next: sync
          sync: {{merge: {{ref: other}}, gates: ["false"], next: idle}}
          idle: {{run: cp secret run.bat clean.bat {lab.folder}; {keep} gone, write: [mode], next: still}}
          still: {{merge: {{ref: other}}, next: resolve}}
          resolve:
            run: printf '\0b' > binary; rm theirs; echo b > secret; printf 'b\r\n' > run.bat; mv place~HEAD moved;
              {keep} gone ours mode
            write: ["**"]
            next: success
    """)
    report = await lab.run(in_place=in_place)
    conflicts = ["binary", "gone", "mode", "ours", "place~HEAD", "run.bat", "secret", "theirs"]
    assert report.results["sync"] == report.results["still"] == {"clean": False, "conflicts": conflicts}
    assert report.status == "success"
    assert (lab.folder / "secret").read_text() == "o\n"
    assert (lab.folder / "clean.bat").read_bytes() == b"c\r\n"
    assert (lab.folder / "run.bat").read_bytes() == b"<<<<<<< HEAD\r\no\r\n=======\r\nt\r\n>>>>>>> other\r\n"
    assert parents(lab)[1] == theirs
    assert [lab.file(name) for name in ("secret", "notes", "place/inner", "moved")] == ["o", "0\no\nt", "t", "o"]
    assert git(lab.repo, "cat-file", "-s", "jumar/d:run.bat") == "2"


@pytest.mark.parametrize("resolution", ["echo both > src/a.py; git reset -q", "git merge --abort"])
async def test_only_an_abort_loses_the_parents(lab, resolution):
    theirs = commit(lab.repo, {"src/a.py": "theirs\n", "theirs": "t\n"}, on="other")
    lab.given(f"steps:\n  {EDIT}\n  {SYNC}\n  resolve: {{run: {resolution}, write: ['**'], next: success}}")
    assert (await lab.run()).status == "success"
    assert parents(lab)[1:] == ([] if "abort" in resolution else [theirs])


@pytest.mark.parametrize("in_place", [False, True])
async def test_a_person_resolves_during_a_wait_and_only_other_edits_are_asked_about(lab, in_place):
    theirs = commit(lab.repo, {"src/a.py": "theirs\n"}, on="other")
    lab.given(f"""
        steps:
          {EDIT}
          sync: {{merge: {{ref: other}}, max_visits: 3, next: {{clean: {{true: success, false: ask}}}}}}
          ask: {{wait: "Resolve {{{{ steps.sync.conflicts }}}}", next: sync}}
    """)
    root = lab.repo / (await lab.run(in_place=in_place)).worktree
    assert (root / "src/a.py").read_text() == MARKED
    write(root, {"src/a.py": "ours\n=======\ntheirs\n"})
    assert (await lab.resume({"approved": True})).pending[0].kind == "wait"
    write(root, {"src/a.py": "both\n", "stray": ""})
    assert (await lab.resume({"approved": True})).pending[0].kind == "intervention"
    os.remove(root / "stray")
    assert (await lab.resume()).status == "success"
    assert (parents(lab)[1], lab.file("src/a.py"), has_markers(lab, "jumar/d")) == (theirs, "both", False)


@pytest.mark.parametrize(
    ("resolve", "in_place", "code"),
    [
        ("{end: success}", True, "unfinished_merge"),
        (
            "{run: git commit -qam Markers; git mv src/a.py src/b.py, write: [src], next: success}",
            False,
            "unfinished_merge",
        ),
        ("{role: engineer, prompt: Resolve., write: [src/b.py], next: success}", False, "unfinished_merge"),
        ("{wait: Resolve., next: success}", True, None),
    ],
)
async def test_no_end_leaves_a_marker_in_the_result_or_in_the_users_files(lab, resolve, in_place, code):
    commit(lab.repo, {"src/a.py": "theirs\n", "theirs": "t\n"}, on="other")
    lab.given(
        f"steps:\n  {EDIT}\n  {SYNC}\n  resolve: {resolve}",
        "resolve: [{result: {summary: Not mine}}]" * ("role" in resolve) or None,
    )
    report = await lab.run(in_place=in_place)
    if not code:
        report = await lab.cancel()
    assert (report.error and report.error.code, report.publication.state) == (code, "withheld")
    assert (lab.file("src/a.py", report.publication.ref), has_markers(lab, report.publication.ref)) == ("ours", False)
    assert git(lab.repo, "status", "--porcelain") == ("M src/a.py" if in_place else "")
    assert "<<<" not in (lab.repo / "src/a.py").read_text()
    if "role" in resolve:
        assert "outside your scope, so leave them as they are: src/a.py" in lab.prompts("resolve")[0]


async def test_a_fork_inherits_the_open_merge(lab):
    theirs = commit(lab.repo, {"src/a.py": "theirs\n", "theirs": "t\n"}, on="other")
    lab.given(f"""
        steps:
          {EDIT}
          {SYNC}
          resolve: {{run: 'test "$JUMAR_DELIVERY" != e || echo both > src/a.py', write: [src], next: success}}
    """)
    assert (await lab.run()).error.code == "unfinished_merge"
    unresolved = lab.json("fork", "d", "--from", "resolve", "--id", "f", expect=1)
    assert not has_markers(lab, unresolved["publication"]["ref"])
    lab.json("fork", "d", "--from", "resolve", "--id", "e")
    assert (parents(lab, "jumar/e")[1], has_markers(lab, "jumar/e")) == (theirs, False)
    assert [each["path"] for each in lab.json("diff", "e")["files"]] == ["src/a.py"]


async def test_a_failed_gate_undoes_the_merge_and_a_wrong_ref_has_no_effect(lab):
    theirs = commit(lab.repo, {"theirs": "t\n"}, on="other")
    lab.given("""
        steps:
          gated: {merge: {ref: other}, gates: [test ! -f theirs], on: {failure: wrong}, next: failure}
          wrong: {merge: {ref: --all}, on: {failure: look}, next: failure}
          look: {run: [sh, -c, 'test ! -f theirs && echo "$0"', "{{ previous.error }}"], next: sync}
          sync: {merge: {ref: other}, next: success}
    """)
    report = await lab.run()
    assert "git has no commit named '--all'" in report.results["look"]["output"]
    assert report.publication.commit == theirs  # a fast-forward


@pytest.mark.parametrize(
    ("merge", "complaint"),
    [
        ("main", "For a git ref, write {ref: main}"),
        ("[first]", "'first' is not isolated"),
        ("[one, tow]", "Did you mean 'two'"),
        ("steps.first.pick", "can be 'three'"),
        ("steps.first.passed", "needs the ids of branches"),
        ("[]", "needs branches"),
        ("{branch: main}", "ref"),
        ("[one]", "cannot come earlier"),
        ("{ref: main}, commit: false", "a commit of its own"),
    ],
)
def test_what_cannot_be_merged_is_refused_at_load(lab, merge, complaint):
    lab.given(f"""
        steps:
          first: {{run: make, result: {{pick: [one, three]}}, next: take}}
          take: {{merge: {merge}, next: tries}}
          tries: {{parallel: [one, two], isolate: true, join: collect, next: success}}
          one: {{run: make}}
          two: {{run: make}}
    """)
    with pytest.raises(jumar.Refused) as refused:
        jumar.load_workflow(lab.package)
    assert complaint in refused.value.message


async def test_a_ref_is_read_when_the_step_is_entered_and_never_again(lab):
    theirs, latch = commit(lab.repo, {"theirs": "t\n"}, on="other"), lab.latch()
    lab.given(f"""
        steps:
          edit: {{run: echo ours > src/a.py; git -C {lab.repo} tag late other, write: [src], next: sync}}
          sync: {{merge: {{ref: late}}, gates: ['{latch.hold_once}'], next: success}}
    """)
    await lab.interrupt_at(latch)
    git(lab.repo, "tag", "-d", "late")
    assert ((await lab.resume()).status, parents(lab)[1]) == ("success", theirs)


async def test_a_person_resolves_inside_an_isolated_sub_workflow(lab):
    theirs = commit(lab.repo, {"src/a.py": "theirs\n"}, on="other")
    lab.given(
        """
        steps:
          tries: {workflow: inner.yaml, each: "[1]", isolate: true, next: take}
          take: {merge: "changes.tries[0]", next: success}
        """,
        files={"inner.yaml": f"steps:\n  {EDIT}\n  {SYNC}\n  resolve: {{wait: Resolve., next: success}}"},
    )
    await lab.run()
    [file] = lab.home.glob("isolated/**/src/a.py")
    file.write_text("both\n")
    assert (await lab.resume({"approved": True})).status == "success"
    assert (parents(lab)[1], lab.file("src/a.py")) == (theirs, "both")


def test_a_case_can_stand_in_for_a_merge(lab):
    case = "{replies: {sync: [{result: {clean: false, conflicts: [a]}}]}, expect: {status: incomplete}}"
    lab.given(f"steps:\n  {SYNC}\n  resolve: {{end: incomplete}}")
    write(lab.package, {"tests/conflict.yaml": case})
    assert "sync -> success" in lab.cli("test", lab.package, expect=0).stdout


async def test_refs_that_isolated_items_merge_are_no_change_of_the_delivery(lab):
    commit(lab.repo, {"first": "1\n"}, on="first")
    commit(lab.repo, {"second": "2\n"}, on="second")
    inner = """
        steps:
          edit: {run: [touch, "src/{{ item }}"], write: [src], next: one}
          one: {merge: {ref: first}, next: two}
          two: {merge: {ref: "{{ item }}"}, next: success}
    """
    outer = """
        outputs: {files: "{{ delivery.files }}"}
        steps:
          tries: {workflow: inner.yaml, each: "['second', 'first']", isolate: true, next: take}
          take: {merge: tries, next: success}
    """
    report = await lab.given(outer, files={"inner.yaml": inner}).run()
    assert report.outputs["files"] == ["src/first", "src/second"]
    assert (lab.file("first"), lab.file("second")) == ("1", "2")
    async with lab.open() as system:
        assert [each.path for each in (await system.diff("d")).files] == ["src/first", "src/second"]


async def test_no_repository_and_an_old_git_are_refused_before_any_step(lab, monkeypatch):
    lab.given(f"steps:\n  {EDIT}\n  sync: {{merge: {{ref: main}}, next: success}}")
    assert "sync is a merge, which needs a repository" in (await refusal(lab.run(repo=None))).message
    old = f'#!/bin/sh\ncase "$*" in *version) echo git version 2.34.1 ;; *) exec {shutil.which("git")} "$@" ;; esac'
    write(lab.folder, {"bin/git": old})
    (lab.folder / "bin/git").chmod(0o755)
    monkeypatch.setenv("PATH", f"{lab.folder}/bin:{os.environ['PATH']}")
    assert "needs git 2.38 or later, and this is git version 2.34.1" in (await refusal(lab.run())).message


async def test_a_branch_that_commits_the_markers_of_its_own_merge_fails_and_is_not_taken(lab):
    commit(lab.repo, {"src/a.py": "theirs\n"}, on="other")
    lab.given("""
        steps:
          tries: {parallel: [sloppy, neat], isolate: true, join: collect, next: take}
          sloppy:
            run: echo ours > src/a.py; git commit -qam Ours; git merge other; git commit -qam Merged
            write: [src]
            required: false
          neat: {run: echo neat > src/b.py, write: [src]}
          take: {merge: tries, next: success}
    """)
    report = await lab.run()
    assert report.status == "success" and report.results["neat"]["passed"] and report.results["sloppy"] == {}
    assert lab.changed() == ["src/b.py"] and not has_markers(lab, "jumar/d")
