import pytest


def test_roles_and_commands_name_variables_and_paths(package):
    workflow = package.load("""
        roles: {r: {prompt: p, secrets: [GH_TOKEN, ~/.config/gh, GH_TOKEN]}}
        steps:
          a: {role: r, prompt: p, next: b}
          b: {run: [make], secrets: /etc/deploy, next: success}
        """)
    assert workflow.roles[0].secrets == ("GH_TOKEN", "~/.config/gh")
    assert workflow.steps[1].secrets == ("/etc/deploy",)


@pytest.mark.parametrize("item", ["GH_TOKEN=hunter22", ".config/gh", "$GH_TOKEN", "~other/.ssh"])
def test_anything_else_is_refused_and_not_repeated(package, item):
    problem = package.problem(f"steps: {{a: {{run: [make], secrets: ['{item}'], next: success}}}}")
    assert "names of variables" in problem and item not in problem
