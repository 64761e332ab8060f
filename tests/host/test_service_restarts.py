"""A service runs the code that is tested."""

import sys

import pytest

from tests.support.builds import BREAK, given, with_build
from tests.support.lab import once

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


@pytest.fixture
def repo(repo):
    return with_build(repo)


@once
@pytest.mark.parametrize("where", ["src", "dist", "in place"])
async def test_invariant_16_a_service_runs_the_code_that_is_tested_and_a_database_keeps_its_data(lab, where):
    # It loads its text when it starts, and does not start on a bad one.
    serve = f"mkdir -p tmp; cp {'dist' if where == 'dist' else 'src'}/a.js tmp/$API_PORT && grep -q good tmp/$API_PORT"
    workflow = f"""
        setup: ['BUILD']
        services:
          db: {{run: 'EFFECT; exec sleep 600'}}
          mock: {{run: 'EFFECT; exec sleep 600', restart: false}}
          api:
            run: {serve} && exec {sys.executable} -m http.server -d tmp -b 127.0.0.1 $API_PORT
            ready: &fetch curl -sf --noproxy 127.0.0.1 127.0.0.1:$API_PORT/$API_PORT
        steps:
          work: {{role: engineer, prompt: "Before: {{{{ steps.test.output }}}}", max_visits: 2, next: test}}
          test: {{run: *fetch, next: {{passed: {{true: success, false: work}}}}}}
        """
    report = await given(lab, workflow, BREAK, {"write": {"src/a.js": "good again"}}).run(in_place=where == "in place")
    assert (report.status, report.results["test"]["output"]) == ("success", "good again")
    assert "The service api exited with 1" in lab.prompts("work")[1] and sorted(lab.effects()) == ["db", "mock"]
    assert "The service api exited with 1" in lab.cli("logs", "d", "--step", "test").stdout
