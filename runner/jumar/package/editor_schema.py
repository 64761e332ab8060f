"""The JSON Schema of workflow.yaml, which gives an editor its completions and their descriptions.

The loader stays the judge: references, cycles and files are beyond a schema. Draft 7 is what editors know best.
"""

import json
from collections.abc import Iterable
from typing import Any, get_args

from jumar.package.read import outline, typedefs, workflow
from jumar.package.read.shapes import Schema
from jumar.package.yaml.nodes import MAX_ID_LENGTH
from jumar_actors.language import durations
from jumar_schemas.snapshot import EFFORTS, TERMINALS, Recovery, Tool


def schema_text() -> str:
    return json.dumps(workflow_schema(), indent=2) + "\n"


def workflow_schema() -> Schema:
    top = _top_level()
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Jumar workflow",
        **_closed({key: top[key] for key in workflow.KEYS}, *workflow.REQUIRED),
        "definitions": _definitions(),
    }


def _say(description: str, schema: Schema) -> Schema:
    # In draft 7 whatever stands beside a `$ref` is ignored.
    return {"description": description, **({"allOf": [schema]} if "$ref" in schema else schema)}


def _ref(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


def _any(*schemas: Schema) -> Schema:
    return {"anyOf": list(schemas)}


def _enum(choices: Iterable[str]) -> Schema:
    return {"enum": list(choices)}


def _closed(fields: dict[str, Schema], *required: str) -> Schema:
    """The loader takes a key with nothing after it as an empty map."""
    kind: Schema = {"type": "object", "required": list(required)} if required else {"type": ["object", "null"]}
    return {**kind, "properties": fields, "additionalProperties": False}


def _map(values: Schema, keys: Schema | None = None) -> Schema:
    return {"type": ["object", "null"], "additionalProperties": values, **({"propertyNames": keys} if keys else {})}


def _list(item: Schema) -> Schema:
    """One item may stand for a list of one. In a list, the loader takes `null` as that word."""
    return _any({"type": ["array", "null"], "items": _any(item, {"type": "null"})}, item)


_SCALAR: Schema = {"type": ["string", "number", "boolean"]}
_FLAG: Schema = {"type": "boolean"}
_COUNT: Schema = {"type": "integer", "minimum": 1}
_ANYTHING: Schema = {}
_ID: Schema = {"type": "string", "pattern": "^[a-z][a-z0-9_]*$", "maxLength": MAX_ID_LENGTH}
_VARIABLE: Schema = {"pattern": "^[A-Za-z_][A-Za-z0-9_]*$"}
_TEXT, _TYPE, _FILE, _TARGET = _ref("text"), _ref("type"), _ref("file"), _ref("target")
_DURATION, _COMMAND = _ref("duration"), _ref("command")


def _definitions() -> dict[str, Schema]:
    file = {
        "file": _say("A path, from this workflow's folder.", _SCALAR),
        "sha256": _say("The file's digest. A file outside the package needs one.", _SCALAR),
    }
    keys = _step_keys()
    return {
        "file": _closed(file, "file"),
        "text": _any(_SCALAR, _FILE),
        "duration": {"type": "string", "pattern": f"^{durations.PATTERN}$", "examples": ["30s", "10m", "2h", "2d"]},
        "command": _any({"type": "array", "items": _any(_TEXT, {"type": "null"}), "minItems": 1}, _TEXT),
        "target": _any(_enum(TERMINALS), _ID),
        "type": _any(
            _enum(typedefs.NAMED),
            _say("An enum of these strings.", {"type": "array", "items": {"type": "string"}, "minItems": 1}),
            _closed({"array": _say("An array of this type.", _TYPE)}, "array"),
            _closed({"schema": _say("Full JSON Schema, inline or as {file: PATH}.", _ANYTHING)}, "schema"),
            _say("An object. A field is required unless its name ends in ?.", {**_map(_TYPE), "type": "object"}),
        ),
        "role": _role(),
        "step": _any(
            *(
                _closed({key: _ref(f"step.{key}") for key in (kind, *own)}, kind, *outline.REQUIRED.get(kind, ()))
                for kind, own in outline.KEYS.items()
            )
        ),
        **{f"step.{key}": keys[key] for key in outline.ALL_KEYS},
    }


def _top_level() -> dict[str, Schema]:
    variable = {"type": _say("Its type.", _TYPE), "initial": _say("Its value until a step sets it.", _ANYTHING)}
    artifact = {
        "path": _say("Its file, from the repository's root. Without one it is kept out of git.", _SCALAR),
        "template": _say("What it must cover; given to the agent as written.", _TEXT),
        "states": _say("The states that a version can be in. Default: [working].", _list(_SCALAR)),
        "from": _say("The Artifacts that it derives from. It is stale once they change.", _list(_ID)),
    }
    budget = {
        "tokens": _say("Tokens, of all agents together.", _COUNT),
        "cost": _say("US dollars. Each Provider must report its cost.", {"type": "number", "exclusiveMinimum": 0}),
        "time": _say("Working time, such as 2h.", _DURATION),
    }
    service = {
        "run": _say("The command that serves, on the port in $NAME_PORT.", _COMMAND),
        "ready": _say("A command that is tried until it exits 0.", _COMMAND),
    }
    input_name = {"pattern": r"^[a-z][a-z0-9_]*\??$"}
    return {
        "format": _say("The version of this file's format.", {"const": workflow.FORMAT}),
        "name": _say("It begins the id of each Delivery.", {"type": "string", "pattern": f"^{workflow.NAME}$"}),
        "description": _say("What it is for; shown by jumar validate.", _TEXT),
        "version": _say("Your own version of this workflow.", _SCALAR),
        "owner": _say("Who looks after it.", _SCALAR),
        "inputs": _say("NAME: TYPE. An input whose name ends in ? is optional.", _map(_TYPE, input_name)),
        "defaults": _say("NAME: VALUE, for inputs that are not given.", _map(_ANYTHING, _ID)),
        "outputs": _say("NAME: TEXT, evaluated at success.", _map(_ANYTHING, _ID)),
        "state": _say("Variables, changed only by a step's set.", _map(_closed(variable, "type", "initial"), _ID)),
        "artifacts": _say("Versioned documents that steps produce.", _map(_closed(artifact), _ID)),
        "budget": _say("Limits for the whole Delivery. Passing one raises exhausted.", _closed(budget)),
        "setup": _say("Commands run once in a fresh worktree. They may change only ignored files.", _list(_COMMAND)),
        "env": _say("NAME: TEXT, for every agent, command, Gate and service.", _map(_TEXT, _VARIABLE)),
        "services": _say("Servers that are up while steps run.", _map(_closed(service, "run"), _ID)),
        "files": _say("Globs of other package files, frozen and found under $JUMAR_PACKAGE.", _list(_TEXT)),
        "scratch": _say("More globs to treat as git-ignored.", _list(_SCALAR)),
        "roles": _say("Who the agents are, and what each may do.", _map(_ref("role"), _ID)),
        "steps": _say(
            "The steps by id. The first is the start.",
            {**_map(_ref("step"), {**_ID, "not": _enum(TERMINALS)}), "type": "object", "minProperties": 1},
        ),
    }


def _role() -> Schema:
    shared = {
        "tools": _say("What the agent may use. Default: all but web.", _list(_enum(get_args(Tool)))),
        "skills": _say("Folders that hold a SKILL.md.", _list(_TEXT)),
        "effort": _say("How hard the model thinks. Default: the program's own.", _enum(EFFORTS)),
    }
    route = _closed({"prompt": _say("Follows the Role's own prompt.", _TEXT), **shared})
    fields = {
        "prompt": _say("The Role's standing duty.", _TEXT),
        "write": _say("Globs from the repository's root; ! excludes. Without it, read-only.", _list(_SCALAR)),
        **shared,
        "repo_instructions": _say("Give the agent the repository's AGENTS.md or CLAUDE.md.", _FLAG),
        "routes": _say("Variants of the Role, each bound to its own agent.", _map(route, _ID)),
    }
    return _closed(fields, "prompt")


def _step_keys() -> dict[str, Schema]:
    on = {
        "failure": _say("When its attempts run out. Default: failure.", _TARGET),
        "exhausted": _say("When max_visits or the budget is passed. Default: incomplete.", _TARGET),
        "expired": _say("When a wait or a question times out. Default: incomplete.", _TARGET),
        "cancelled": _say("Clean-up, every path of which ends in cancelled.", _TARGET),
    }
    visits = {"limit": _say("Entries allowed.", _COUNT), "per": _say("Count anew at each entry of this step.", _ID)}
    ask = {"max": _say("Questions allowed.", _COUNT), "timeout": _say("How long a question may wait.", _DURATION)}
    wanted: dict[str, Any] = {"type": "object", "minProperties": 1}
    join = {
        "all": _say("It has passed if every branch's result has these values.", wanted),
        "any": _say("It has passed if one branch's result has these values.", wanted),
    }
    one_key = {"type": "object", "minProperties": 1, "maxProperties": 1}
    return {
        "role": _say("An agent step: the Role that does it.", _ID),
        "run": _say("A command step: an argv list of templates, or a string for sh -c, as written.", _COMMAND),
        "wait": _say("A step that waits for a person: the text that they are shown.", _TEXT),
        "parallel": _say("A parallel step: the ids of its read-only branches.", _list(_ID)),
        "workflow": _say("A sub-workflow step: the path of its file or folder.", _TEXT),
        "end": _say("A step that ends the workflow: its terminal.", _enum(TERMINALS)),
        "next": _say(
            "A step or terminal, or {KEY: {VALUE: TARGET}}, where KEY is a boolean or enum field, or a condition.",
            _any(_TARGET, {**_map(_map(_TARGET)), **one_key}),
        ),
        "on": _say("Where each event leads.", _closed(on)),
        "max_visits": _say("Entries allowed; one more raises exhausted.", _any(_COUNT, _closed(visits, "limit"))),
        "timeout": _say("Such as 30s, 10m or 2h. An attempt then fails, and a wait expires.", _DURATION),
        "gates": _say("Commands that must exit 0, and change nothing, before the result commits.", _list(_COMMAND)),
        "set": _say("STATE: TEXT. A lone {{ x }} keeps its type.", _map(_ANYTHING, _ID)),
        "result": _say("The type of its result. A command's is read from stdout, as JSON.", _TYPE),
        "attempts": _say("Tries in one visit. Default: 3 for an agent, 1 for a command.", _COUNT),
        "write": _say("Globs that it may change. An agent step can only narrow its Role's.", _list(_SCALAR)),
        "recovery": _say(
            "After a crash mid-attempt. Default: continue for an agent, intervene for a command. "
            "restart declares it safe to repeat.",
            _enum(get_args(Recovery)),
        ),
        "commit": _say("The message of its commit; false folds its changes into the next one.", _TEXT),
        "produces": _say("ARTIFACT: STATE, for each Artifact of which it makes a new version.", _map(_TEXT, _ID)),
        "required": _say("false: a failure of this branch, or of one item, does not fail the whole.", _FLAG),
        "prompt": _say("What the agent is to do this time. A Jinja template, or {file: PATH}.", _TEXT),
        "ask": _say("Lets the agent ask a person a question.", _any(_FLAG, _closed(ask))),
        "session": _say("keep goes on in the route's last session. Default: fresh.", _enum(("fresh", "keep"))),
        "routes": _say("The Role's routes that it may take; the first is the default.", _list(_ID)),
        "route": _say(
            "escalate takes the next route at each visit; steps.ID.FIELD lets a result pick.",
            _any(_enum(["escalate"]), _SCALAR),
        ),
        "env": _say("More environment variables, as templates.", _map(_TEXT)),
        "stdin": _say("A text for the command's input.", _TEXT),
        "join": _say(
            "How passed is set; collect leaves the ruling to the next step.",
            _any(_enum(["collect"]), {**_closed(join), **one_key}),
        ),
        "select": _say("An expression, such as steps.ID.FIELD, that picks the branches to run.", _SCALAR),
        "max_concurrency": _say("How many branches, or read-only items, may run at once.", _COUNT),
        "inputs": _say("NAME: TEXT, for the sub-workflow. A lone {{ x }} keeps its type.", _map(_ANYTHING, _ID)),
        "each": _say("An array, such as steps.ID.FIELD: one run for each item.", _SCALAR),
        "reason": _say("Why it ended so, for the report.", _TEXT),
    }
