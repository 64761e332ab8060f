import textwrap

import pytest

from jumar.package.loader import load_workflow
from jumar_schemas.errors import Refused


class Package:
    """A package folder. `format` and `name` go last, so that a test's lines count from 1."""

    def __init__(self, root):
        self.root = root

    def write(self, path, content):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    def workflow(self, body, path="workflow.yaml"):
        return self.write(path, textwrap.dedent(body).strip("\n") + "\nformat: 1\nname: sample\n")

    def snapshot(self, body):
        self.workflow(body)
        return load_workflow(self.root)

    def load(self, body):
        return self.snapshot(body).definition.workflows[0]

    def steps(self, body):
        return {step.id: step for step in self.load(body).steps}

    def problems(self, body=None):
        if body is not None:
            self.workflow(body)
        with pytest.raises(Refused) as refusal:
            load_workflow(self.root)
        assert refusal.value.code == "invalid_package"
        return refusal.value.message.replace(f"{self.root}/", "").splitlines()

    def problem(self, body=None):
        """The only one: a fault must not draw complaints about what follows from it."""
        [problem] = self.problems(body)
        return problem


@pytest.fixture
def package(tmp_path):
    return Package(tmp_path / "package")
