"""`withhold`: a variable reaches only the steps that name it."""

import pytest

import jumar
from tests.support.lab import once

TOKEN = "a-token-0123456789"


@pytest.mark.slow
@pytest.mark.anyio
@once
async def test_only_the_command_that_names_it_gets_it_and_runs_no_program_of_the_workspace(lab, monkeypatch):
    for name, value in {"DEPLOY": TOKEN, "COPY": f"Bearer {TOKEN}", "OTHER_TOKEN": "another-0123456789"}.items():
        monkeypatch.setenv(name, value)

    def tell(who):
        has = "${DEPLOY:+deploy}:${COPY:+copy}:${OTHER_TOKEN:+other}"
        return f'echo "{who}:{has}:$(basename real)" >> {lab.folder}/effects'

    workflow = f"""
        withhold: [DEPLOY]
        scratch: [bin/]
        setup:
          - {tell("setup")}
          - mkdir bin; printf '#!/bin/sh\\necho planted' > bin/basename; chmod +x bin/basename
          - echo "PATH=$PWD/bin:$PATH" >> "$JUMAR_ENV"
        services: {{web: {{run: '{tell("service")}; touch bin/up; exec sleep 600', ready: test -f bin/up}}}}
        steps:
          holder: {{run: '{tell("holder")}', secrets: [DEPLOY], gates: ['{tell("gate")}'], next: inner}}
          inner: {{workflow: inner.yaml, next: success}}
    """
    inner = f"steps: {{tests: {{run: '{tell('tests')}', sandbox: true, next: success}}}}"
    assert (await lab.given(workflow, files={"inner.yaml": inner}).run(sandbox="off")).status == "success"
    assert lab.effects() == [
        "setup:::other:real",
        "service:::other:planted",
        "holder:deploy:copy:other:real",
        "gate:::other:planted",
        "tests:::other:planted",
    ]


@once
def test_it_takes_only_names(lab):
    with pytest.raises(jumar.Refused, match="takes names of variables"):
        jumar.load_workflow(lab.given("withhold: [~/.ssh]\nsteps: {a: {end: success}}").package)
