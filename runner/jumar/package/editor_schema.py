"""The JSON Schema of workflow.yaml, which gives an editor its completions and their descriptions.

Only the loader can check references, cycles and files. Draft 7 is the version that editors support best.
"""

import json
from typing import Any

from jumar.package import keys


def schema_text() -> str:
    return json.dumps(workflow_schema(), indent=2) + "\n"


def workflow_schema() -> dict[str, Any]:
    header = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Jumar workflow"}
    return {**header, **keys.WORKFLOW.schema, "definitions": keys.definitions()}
