"""What `submit` checks and freezes, and what a worker makes of it. No server is needed."""

import secrets
import zlib

import msgspec
import pytest
from msgspec.structs import replace

import jumar
from jumar.admission import clones
from jumar.fleet import messages
from jumar.fleet.batch import read_batch
from jumar.fleet.packing import Packer, Target, may_publish, unpack
from jumar.package.given import Written
from jumar_actors.git.remote import check_url
from jumar_schemas.reports import Pending, Report
from jumar_schemas.workspace import Remote as RemoteTarget
from tests.support.fleet import Remote
from tests.support.lab import refusal
from tests.support.repos import git

WORKFLOW = """
inputs: {count: integer}
defaults: {count: 1}
files: [tool.sh]
steps:
  implement: {role: engineer, prompt: Do it, next: check}
  check: {run: "false", next: success}
"""
REPLIES = """
implement: [{write: {src/a.py: frozen}, result: {summary: done}}]
check: [{result: {passed: true}}]
"""


@pytest.fixture
def engine():
    return "native"


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def remote(lab):
    lab.given(WORKFLOW, REPLIES, {"tool.sh": "echo tool"})
    return Remote(lab.repo, lab.folder / "remote.git")


async def packed(lab, remote, *changes, agents=None, efforts=()):
    targets = [Target("d", remote.url, "HEAD", None, {})._replace(**change) for change in changes or [{}]]
    agents = {"*": f"script:{lab.script}"} if agents is None else agents
    async with lab.open() as system:
        return await Packer(system, jumar.load_workflow(lab.package), agents, dict(efforts), None).pack(targets)


async def run(lab, submission):
    async with lab.open() as system:
        cache = clones.fetch(lab.home, submission.repo, submission.base, system.admission.environment)
        order = unpack(submission, cache, RemoteTarget(submission.repo, "refs/jumar/d/seal-1", "run.1"))
        return await system.runner.execute(await system.admission.admit(order))


@pytest.mark.anyio
async def test_invariant_1_the_package_and_the_script_are_frozen_at_submit(lab, remote):
    lab.home.mkdir()
    (lab.home / "jumar.toml").write_text('[agents]\n"*" = "script:../replies.yaml"')
    (course,) = await packed(lab, remote, agents={})
    (lab.home / "jumar.toml").write_text('[agents]\n"engineer.default" = "dsh:other"')
    lab.given("steps: {a: {end: failure}}").script.unlink()
    assert (await run(lab, course.submission)).publication.state == "published"
    assert git(remote.folder, "show", "jumar/d:src/a.py") == "frozen"


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        (b"Do it", b"Undo it", "snapshot_mismatch"),
        (msgspec.json.encode(b"echo tool"), msgspec.json.encode(b"echo fool"), "resource_mismatch"),
        (b'"script:', b'"other:', "snapshot_mismatch"),
        (b'"definition"', b'"other"', "snapshot_mismatch"),
    ],
)
async def test_a_worker_refuses_what_was_altered_on_the_way(lab, remote, old, new, code):
    ((submission, *_),) = map(msgspec.structs.astuple, await packed(lab, remote))
    cargo = zlib.decompress(submission.cargo)
    assert old in cargo
    assert (await refusal(run(lab, replace(submission, cargo=zlib.compress(cargo.replace(old, new)))))).code == code


@pytest.mark.anyio
async def test_a_worker_refuses_a_later_format(lab, remote):
    (course,) = await packed(lab, remote)
    assert (await refusal(run(lab, replace(course.submission, format=messages.FORMAT + 1)))).code == "store_too_new"


@pytest.mark.anyio
async def test_an_effort_is_checked_reaches_the_worker_and_is_part_of_the_request(lab, remote):
    (plain,), (high,) = await packed(lab, remote), await packed(lab, remote, efforts={"engineer": "high"})
    submission = msgspec.json.decode(msgspec.json.encode(high.submission), type=messages.Submission)
    assert unpack(submission, lab.repo, RemoteTarget(remote.url, "", "")).efforts == {"engineer": "high"}
    assert plain.standing.fingerprint != high.standing.fingerprint
    assert "no effort 'hihg'" in (await refusal(packed(lab, remote, efforts={"*": "hihg"}))).message


@pytest.mark.anyio
async def test_a_base_is_resolved_to_an_exact_commit(lab, remote):
    git(lab.repo, "tag", "-a", "-m", "One", "v1")
    git(lab.repo, "push", "-q", remote.url, "v1")
    courses = await packed(lab, remote, *({"base": base, "id": None} for base in ("HEAD", "main", "v1", remote.base)))
    assert {course.submission.base for course in courses} == {remote.base}
    assert len({course.submission.delivery for course in courses}) == 4


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"id": "a b"}, "invalid_id"),
        ({"base": "--upload-pack=touch x"}, "invalid_base"),
        ({"base": "ma*"}, "invalid_base"),
        ({"base": "a\0b"}, "invalid_base"),
        ({"publish": "--force"}, "invalid_branch"),
        ({"publish": "a:b"}, "invalid_branch"),
        ({"repo": "--upload-pack=touch x"}, "invalid_remote"),
        ({"inputs": {"count": Written("many")}}, "invalid_input"),
    ],
)
async def test_one_bad_entry_refuses_the_batch_and_is_named(lab, remote, change, code):
    refused = await refusal(packed(lab, remote, {}, {"id": "e", "place": "batch.yaml:2: ", **change}))
    assert (refused.code, refused.message[:14]) == (code, "batch.yaml:2: ")


@pytest.mark.anyio
async def test_each_complaint_about_an_entry_has_its_place(lab, remote):
    wrong = {"inputs": {"count": Written("many"), "other": 1}, "place": "batch.yaml:2: "}
    assert [line[:14] for line in (await refusal(packed(lab, remote, wrong))).message.split("\n")] == [
        wrong["place"]
    ] * 2


@pytest.mark.anyio
async def test_a_base_that_is_no_commit_is_called_what_it_is(lab, remote):
    git(lab.repo, "tag", "-a", "-m", "One", "v1")
    git(lab.repo, "push", "-q", remote.url, "v1")
    (course,) = await packed(lab, remote, {"base": git(lab.repo, "rev-parse", "v1")})
    refused = await refusal(run(lab, course.submission))
    assert (refused.code, "is a tag" in refused.message) == ("invalid_base", True)
    git(remote.folder, "symbolic-ref", "HEAD", "refs/heads/gone")
    assert "its HEAD names no branch" in (await refusal(packed(lab, remote))).message


@pytest.mark.anyio
async def test_invariant_14_a_key_in_a_file_is_refused_and_so_is_what_temporal_has_no_room_for(
    lab, remote, monkeypatch
):
    monkeypatch.setenv("TEMPORAL_API_KEY", key := secrets.token_hex(16))
    (lab.package / "tool.sh").write_text(f"KEY={key}")
    assert "holds a key" in (await refusal(packed(lab, remote))).message
    (lab.package / "tool.sh").write_bytes(b"#" * 1024 + secrets.token_bytes(1_300_000))
    assert (await refusal(packed(lab, remote))).code == "too_large"


@pytest.mark.parametrize(
    "url",
    [
        "https://example.invalid/a/b.git",
        "ssh://git@[::1]:22/a",
        "git@example.invalid:a/b.git",
        "/srv/a b",
        "file:///a",
        "https://me2@example.invalid/team/a.git",
        "https://first.last%40company.example@example.invalid/a",
        "https://Contoso-Engineering-2030@example.invalid/Contoso-Engineering-2030/p/_git/a",
    ],
)
def test_ordinary_urls_pass(url):
    assert check_url(url) is None


@pytest.mark.parametrize(
    "url",
    [
        *(
            "https://me:hunter2@example.invalid/a",
            "https://ghp_hunter2aBcDeFgHiJkLmNoP@example.invalid/a",
            "me:hunter2@example.invalid:a",
        ),
        *("https://hunter20123456789abc@example.invalid/a", "https://me%3Ahunter2@example.invalid/a"),
        *("ssh://me:hunter2@example.invalid/a", "https://example.invalid/a?token=hunter2", "ext::sh -c id", "fd::7"),
        *("-oProxyCommand=id:a", "ssh://-oProxyCommand=id/a", "host:-a", "other://example.invalid/a", ".", "", "/a\nb"),
    ],
)
def test_a_url_that_holds_a_secret_an_option_or_a_command_is_refused_and_not_repeated(url):
    with pytest.raises(jumar.Refused) as caught:
        check_url(url)
    assert "hunter2" not in caught.value.message


@pytest.mark.parametrize(
    ("step", "expected"), [("run: ls", False), ("run: ls, write: [a]", True), ("role: engineer, prompt: Go", True)]
)
def test_only_a_workflow_that_can_change_files_needs_the_right_to_push(lab, step, expected):
    assert may_publish(jumar.load_workflow(lab.given(f"steps: {{a: {{{step}, next: success}}}}").package)) == expected


def test_a_batch_takes_what_it_leaves_out_from_the_flags(tmp_path):
    (path := tmp_path / "b.yaml").write_text("- {id: 7, inputs: {a: 1.10, b: [x]}}\n- {id: b, repo: /b, publish: p}\n")
    assert read_batch(path, Target(None, "/a", "main", None, {"a": 0, "c": 3})) == [
        Target("7", "/a", "main", None, {"a": Written("1.10"), "b": ["x"], "c": 3}, f"{path}:1: "),
        Target("b", "/b", "main", "p", {"a": 0, "c": 3}, f"{path}:2: "),
    ]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[]", "lists no Delivery"),
        ("- {repo: /a}", ":1: .* needs the key 'id'"),
        ("- {id: a, repo: /a}\n- {id: a, repo: /b}", ":2: the id 'a' stands twice"),
        ("- {id: a, repo: /a}\n- {id: A, repo: /b}", ":2: the id 'A' stands twice"),
        ("- {id: a, repos: /a}", "Did you mean 'repo'"),
        ("- /a", "a map"),
    ],
)
def test_a_bad_batch_is_refused_with_its_line(tmp_path, text, complaint):
    (path := tmp_path / "b.yaml").write_text(text)
    with pytest.raises(jumar.Refused, match=complaint):
        read_batch(path, Target(None, "", "HEAD", None, {}))


@pytest.mark.parametrize("result", ["x" * 3_000_000, list(range(200_000))], ids=["long", "many"])
def test_a_large_report_is_cut_to_fit_and_says_so(result):
    pending = [Pending("r", "wait", "ask", "y" * 600_000, {"type": "object"}, None)]
    report = messages.fitted(Report("d", "waiting", ["a"], {"a": {"output": result}}, pending))
    assert len(msgspec.json.encode(report)) <= messages.MAX_REPORT
    assert (report.path, report.pending[0].request) == (["a"], "r")
    assert "was cut" in report.reason
