"""A step's `write` may come from an earlier result, and then only narrows its Role's."""

import pytest

import jumar
from tests.support.lab import once

pytestmark = pytest.mark.anyio

PLAN = "plan: {role: reviewer, prompt: Plan., result: {files: {array: string}}, next: build}"


@once
@pytest.mark.slow
async def test_a_planners_list_narrows_the_scope_and_never_widens_it(lab):
    lab.given(
        f"""
        steps:
          {PLAN}
          build: {{role: engineer, prompt: Build., write: steps.plan.files, next: more}}
          more: {{role: engineer, prompt: More., session: keep, write: "{{{{ steps.plan.files[5:] }}}}", next: success}}
        """,
        """
        plan: [{result: {files: ["src/[id]/page.tsx", README.md]}}]
        build:
          - {write: {src/a.py: "in the Role's, but not planned"}, result: {summary: One}}
          - {write: {README.md: "planned, but not in the Role's"}, result: {summary: Two}}
          - {write: {"src/[id]/page.tsx": both}, result: {summary: Three}}
        more: [{result: {summary: Nothing}}]
        """,
    )
    assert (await lab.run()).status == "success"
    assert (lab.changed(), lab.subjects()) == (["src/[id]/page.tsx"], ["Three"])
    first, second, third = lab.prompts("build")
    assert "You may change only: src/[id]/page.tsx" in first and "README.md, but only within src/**" in first
    assert "outside the write scope: src/a.py" in second
    assert "outside the write scope: README.md" in third
    assert "Change no file of the repository" in lab.prompts("more")[0]


@once
@pytest.mark.slow
async def test_each_item_has_its_own_files_and_a_wrong_path_starts_no_agent(lab):
    task = 'steps: {build: {role: engineer, prompt: Build., write: "{{ item.files }}", attempts: 2, next: success}}'
    lab.given(
        """
        steps:
          plan: {role: reviewer, prompt: Plan., result: {tasks: {array: {files: {array: string}}}}, next: tasks}
          tasks: {workflow: task.yaml, each: steps.plan.tasks, next: success}
        """,
        """
        plan: [{result: {tasks: [{files: [src/one]}, {files: [src/two]}, {files: [../out]}]}}]
        build:
          - {write: {src/one: "1"}, result: {summary: One}}
          - {write: {src/one: "2"}, result: {summary: Wrong}}
          - {write: {src/two: "2"}, result: {summary: Two}}
        """,
        {"task.yaml": task},
    )
    report = await lab.run()
    assert (report.status, report.error.code) == ("failure", "invalid_path")
    assert "'../out' leaves the root" in report.error.message
    assert [each.rejection and each.rejection.code for each in lab.agent_attempts("build")] == [
        None,
        "out_of_scope",
        None,
    ]


@once
@pytest.mark.slow
async def test_a_stale_list_is_refused(lab):
    lab.given(
        """
        steps:
          plan: {role: reviewer, prompt: Plan., result: {files: {array: string}}, max_visits: 1, next: plan,
                 on: {exhausted: build}}
          build: {role: engineer, prompt: Build., write: "{{ steps.plan.files }}", next: success}
        """,
        "{plan: [{result: {files: [src/a.py]}}], build: [{result: {summary: Built}}]}",
    )
    report = await lab.run()
    assert (report.error.code, lab.agent_attempts("build")) == ("invalid_selection", [])


@once
@pytest.mark.parametrize(
    ("step", "complaint"),
    [
        ('{run: make, write: "{{ steps.plan.files }}"', "An agent step's own 'write' may come from a result"),
        ("{role: engineer, prompt: B, write: steps.plan.file", "Did you mean 'files'"),
        ('{role: engineer, prompt: B, write: "{{ steps.plan }}"', "needs a path or a list of paths"),
        ('{role: engineer, prompt: B, write: "{{ delivery.files }}"', "cannot use 'delivery'"),
        ("{role: reviewer, prompt: B, write: steps.plan.files", "is read-only"),
    ],
)
def test_what_could_widen_a_scope_or_names_no_paths_is_refused_at_load(lab, step, complaint):
    lab.given(f"steps:\n  {PLAN}\n  build: {step}, next: success}}")
    with pytest.raises(jumar.Refused, match=complaint):
        jumar.load_workflow(lab.package)
