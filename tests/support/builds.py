"""A project with build output, and workflows that run on it."""

import json

from tests.support.repos import git, write

IGNORED = (
    "dist build/ out/ tmp/ venv/ .output/ node_modules/ instance/ "
    "*_pb2.py *.stamp *.db* *.csv src/*.json local_settings.py"
)
BUILD = "mkdir -p dist; cp src/*.js dist"
"""As most compilers do, it leaves the output of a source that is gone."""
RENAME = {"write": {"src/b.js": "good"}, "delete": ["src/a.js"]}
BREAK = {"write": {"src/a.js": "bad"}}
HARMLESS = {"write": {"src/c.js": "more"}}
CHANGELOG = {"write": {"src/CHANGELOG.md": "news"}}
CHECKED = "next: {passed: {true: success, false: failure}}"


def with_build(repo):
    git(write(repo, {".gitignore": IGNORED.replace(" ", "\n"), "src/a.js": "good"}), "add", ".")
    git(repo, "commit", "-qm", "A project that builds")
    return repo


def given(lab, workflow, *work, files=(), **others):
    replies = {
        step: [{"result": {"summary": "s"}} | each for each in all] for step, all in (others | {"work": work}).items()
    }
    for name, text in {
        "BUILD": BUILD,
        "CHECKED": CHECKED,
        "EFFECT": lab.effect,
        "AGENT": "role: engineer, prompt: p",
    }.items():
        workflow = workflow.replace(name, text)
        files = {path: each.replace(name, text) for path, each in dict(files).items()}
    return lab.given(workflow, json.dumps({step: all for step, all in replies.items() if all}), files)


LIST = "find . -name .git -prune -o -name src -prune -o -type f -print -o -type l -print"


def listed(report, step="test"):
    tracked = {".gitignore", "README.md"}
    return {line[2:] for line in report.results[step]["output"].split()} - tracked
