import json
import os
import re
import socket
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from jumar import load_workflow
from jumar.config.settings import read_settings
from tests.support.docs import ROOT, blocks
from tests.support.repos import write


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pages = {"hello.yaml": "docs/observability.md", "release.yaml": "docs/embedding.md"}
    return write(tmp_path, {name: blocks(page, "yaml")[0] for name, page in pages.items()})


def test_the_readmes_first_run_and_its_workflow(repo):
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    shown = subprocess.check_output(["sh", "-ec", *blocks("README.md", "sh")], cwd=repo, env=env, text=True)
    assert "git merge jumar/my-workflow-" in shown
    write(repo, {"ship.yaml": blocks("README.md", "yaml")[0]})
    load_workflow(repo / "ship.yaml")


@pytest.mark.slow
def test_the_demo_rolls_back_a_stray_write_and_fails_a_test_before_it_passes(tmp_path):
    env = os.environ | {"TMPDIR": str(tmp_path)}
    shown = subprocess.check_output(
        [sys.executable, ROOT / "scripts/demo.py"], env=env, text=True, stderr=subprocess.STDOUT
    )
    story = (
        "`script` Provider",
        "rolled back",
        "(passed: false)",
        "(passed: true)",
        "branch jumar/demo-",
        "+    ordered",
    )
    assert re.search(".*".join(map(re.escape, story)), shown, re.S), shown


@pytest.mark.parametrize(
    ("page", "printed"), [("embedding", "success {'shipped': '1.2'}"), ("observability", "invoke_workflow hello")]
)
@pytest.mark.slow
def test_a_program(folder, page, printed):
    program = blocks(f"docs/{page}.md", "python")[0]
    assert printed in subprocess.check_output([sys.executable, "-c", program], text=True)


def test_the_web_service(folder):
    (folder / "service.py").write_text(blocks("docs/embedding.md", "python")[1])

    def call(path, body=None):
        data = body and json.dumps(body).encode()
        with urllib.request.urlopen(f"http://127.0.0.1:{listener.getsockname()[1]}/releases{path}", data) as reply:
            return json.load(reply)

    def until(status):
        while (report := call(f"/{delivery}"))["status"] in ("ready", "running"):
            pass
        assert report["status"] == status
        return report

    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-m", "uvicorn", "service:app", "--no-access-log", "--fd", str(listener.fileno())]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as server:
            try:
                delivery = call("", {"version": "2"})["id"]
                until("waiting")
                with pytest.raises(urllib.error.HTTPError, match="400") as refused:
                    call(f"/{delivery}/answer", {"approved": "perhaps"})
                refused.value.close()
                call(f"/{delivery}/answer", {"approved": True})
                assert until("success")["outputs"] == {"shipped": "2"}
            finally:
                server.terminate()


def test_the_settings_file(tmp_path):
    write(tmp_path, {"jumar.toml": blocks("docs/cli.md", "toml")[0]})
    assert list(read_settings(tmp_path).agents) == ["*", "reviewer", "engineer.deep"]
