"""The one table of the keys of workflow.yaml: the loader accepts these, and the editor schema describes them.

Each key has a description and the JSON Schema (draft 7) of its value. The order is the one that messages list them in.
"""

from collections.abc import Iterable
from typing import NamedTuple, get_args

from jumar.package import shapes
from jumar.package.shapes import Schema
from jumar.package.yaml.nodes import ID_PATTERN, MAX_ID_LENGTH
from jumar_actors.language import durations, types
from jumar_schemas.snapshot import ASPECTS, EFFORTS, TERMINALS, TOOLS, Recovery

FORMAT = 1
NAME = "[a-z][a-z0-9_-]{0,63}"
ENV_NAME = "[A-Za-z_][A-Za-z0-9_]*"
SECRET = f"{ENV_NAME}|~?/[^\\x00]+"
TOOL_NAME = "[A-Za-z][A-Za-z0-9_-]{0,47}"
"""A model's server takes 64 characters, and an agent puts a prefix in front."""
SERVER_NAME = "(?!jumar)[a-z][a-z0-9_-]{0,31}"
HEADER_NAME = "[A-Za-z0-9_-]+"
NAMED_TYPES: dict[str, Schema] = {
    **{name: {"type": name} for name in ("string", "integer", "number", "boolean")},
    "artifact": types.ARTIFACT,
}


class Keys(NamedTuple):
    """A map with fixed keys. The loader reads one with `node.fields(*keys)`."""

    known: dict[str, Schema]
    required: tuple[str, ...] = ()

    @property
    def schema(self) -> Schema:
        # The loader reads a key with no value as an empty map.
        kind = {"type": "object", "required": list(self.required)} if self.required else {"type": ["object", "null"]}
        return {**kind, "properties": self.known, "additionalProperties": False}


class StepSyntax(NamedTuple):
    """How one kind of step is written. `STEP` describes each of its keys."""

    keys: tuple[str, ...]
    required: tuple[str, ...] = ()
    result: Schema | None = None
    """The type of its result, if it declares none."""
    can_be_branch: bool = False


def _keys(*required: str, **known: Schema) -> Keys:
    return Keys(known, required)


def _about(description: str, schema: Schema) -> Schema:
    # In draft 7 whatever stands beside a `$ref` is ignored.
    return {"description": description, **({"allOf": [schema]} if "$ref" in schema else schema)}


def _ref(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


def _any(*schemas: Schema) -> Schema:
    return {"anyOf": list(schemas)}


def _enum(choices: Iterable[str]) -> Schema:
    return {"enum": list(choices)}


def _map(values: Schema, keys: Schema | None = None) -> Schema:
    return {"type": ["object", "null"], "additionalProperties": values, **({"propertyNames": keys} if keys else {})}


def _list(item: Schema) -> Schema:
    """One item may stand for a list of one. In a list, the loader reads `null` as a text."""
    return _any({"type": ["array", "null"], "items": _any(item, {"type": "null"})}, item)


_SCALAR: Schema = {"type": ["string", "number", "boolean"]}
_FLAG: Schema = {"type": "boolean"}
_COUNT: Schema = {"type": "integer", "minimum": 1}
_ANYTHING: Schema = {}
_ID: Schema = {"type": "string", "pattern": f"^{ID_PATTERN}$", "maxLength": MAX_ID_LENGTH}
_WANTED: Schema = {"type": "object", "minProperties": 1}
_ONE_KEY: Schema = {**_WANTED, "maxProperties": 1}
_TEXT, _TYPE, _TARGET, _DURATION, _COMMAND = map(_ref, ("text", "type", "target", "duration", "command"))

FILE = _keys(
    "file",
    file=_about("A path, from this workflow's folder.", _SCALAR),
    sha256=_about("The file's digest. A file outside the package needs one.", _SCALAR),
)
VARIABLE = _keys(
    "type", "initial", type=_about("Its type.", _TYPE), initial=_about("Its value until a step sets it.", _ANYTHING)
)
ARTIFACT = Keys(
    {
        "path": _about("Its file, from the repository's root. Without one it is kept out of git.", _SCALAR),
        "template": _about("What it must cover; given to the agent as written.", _TEXT),
        "states": _about(
            "The states that a version can be in, or STATE: [those that may follow it]. Default: [working].",
            _any(_list(_SCALAR), _map(_list(_SCALAR))),
        ),
        "from": _about(
            "The Artifacts that it derives from, or ARTIFACT: [headings that count]. It is stale once they change.",
            _any(_list(_ID), _map(_list(_SCALAR), _ID)),
        ),
    }
)
BUDGET = _keys(
    tokens=_about("Tokens, of all agents together.", _COUNT),
    cost=_about("US dollars. Each Provider must report its cost.", {"type": "number", "exclusiveMinimum": 0}),
    time=_about("Working time, such as 2h.", _DURATION),
)
SERVICE = _keys(
    "run",
    run=_about("The command that serves, on the port in $NAME_PORT.", _COMMAND),
    ready=_about("A command that is tried until it exits 0.", _COMMAND),
    restart=_about("Whether it restarts when the files change. By default all do but databases.", {"type": "boolean"}),
)
MCP_SERVER = _keys(
    command=_about("A program that serves on stdio, and its arguments.", {"type": "array", "items": _SCALAR}),
    env=_about("NAME: TEXT, for that program. ${NAME} gives a variable, such as a token.", _map(_SCALAR)),
    url=_about("Where it serves streamable HTTP.", _SCALAR),
    headers=_about("NAME: TEXT, for each request. ${NAME} gives a variable, such as a token.", _map(_SCALAR)),
)
DIFFERS = Keys(
    {
        "from": _about("Other Roles, or ROLE.ROUTE, of any workflow in the package.", _list(_SCALAR)),
        "in": _about("What may not be the same.", _list(_enum(ASPECTS))),
        "required": _about(
            "false gives only a notice; inputs.NAME lets a boolean input decide. Default: true.",
            _any(_FLAG, {"type": "string"}),
        ),
    },
    ("from", "in"),
)
_ROLE_OR_ROUTE = {
    "tools": _about(
        "What the agent may use, the embedding program's tools included. Default: read, edit and shell.",
        _list(_any(_enum(TOOLS), {"type": "string", "pattern": f"^{TOOL_NAME}$"})),
    ),
    "mcp": _about("MCP servers, whose tools it may use.", _map(MCP_SERVER.schema, {"pattern": f"^{SERVER_NAME}$"})),
    "skills": _about("Folders that hold a SKILL.md.", _list(_TEXT)),
    "effort": _about("How hard the model thinks. Default: the program's own.", _enum(EFFORTS)),
    "differs": _about("Its agent must differ from another Role's. Checked before a run starts.", DIFFERS.schema),
}
_SECRETS = _about(
    "Variables and paths that the sandbox lets through, such as [GH_TOKEN, ~/.config/gh].",
    _list({"type": "string", "pattern": f"^({SECRET})$"}),
)
ROUTE = _keys(prompt=_about("Follows the Role's own prompt.", _TEXT), **_ROLE_OR_ROUTE)
ROLE = _keys(
    "prompt",
    prompt=_about("The Role's standing duty.", _TEXT),
    write=_about("Globs from the repository's root; ! excludes. Without it, read-only.", _list(_SCALAR)),
    **_ROLE_OR_ROUTE,
    repo_instructions=_about("Give the agent the repository's AGENTS.md, CLAUDE.md and rules.", _FLAG),
    secrets=_SECRETS,
    routes=_about("Variants of the Role, each bound to its own agent.", _map(ROUTE.schema, _ID)),
)
_INPUT_NAME, _ENV_NAME = {"pattern": rf"^{ID_PATTERN}\??$"}, {"pattern": f"^{ENV_NAME}$"}
WORKFLOW = _keys(
    "format",
    "name",
    "steps",
    format=_about("The version of this file's format.", {"const": FORMAT}),
    name=_about("It begins the id of each Delivery.", {"type": "string", "pattern": f"^{NAME}$"}),
    description=_about("What it is for; shown by jumar validate.", _TEXT),
    version=_about("Your own version of this workflow.", _SCALAR),
    owner=_about("Who looks after it.", _SCALAR),
    inputs=_about("NAME: TYPE. An input whose name ends in ? is optional.", _map(_TYPE, _INPUT_NAME)),
    defaults=_about("NAME: VALUE, for inputs that are not given.", _map(_ANYTHING, _ID)),
    requires=_about(
        "INPUT: STATE. An Artifact that is in another state, or stale, is refused.", _map(_list(_SCALAR), _ID)
    ),
    outputs=_about("NAME: TEXT, evaluated at success.", _map(_ANYTHING, _ID)),
    state=_about("Variables, changed only by a step's set.", _map(VARIABLE.schema, _ID)),
    artifacts=_about("Versioned documents that steps produce.", _map(ARTIFACT.schema, _ID)),
    budget=_about("Limits for the whole Delivery. Passing one raises exhausted.", BUDGET.schema),
    env=_about("NAME: TEXT, for every agent, command, Gate and service.", _map(_TEXT, _ENV_NAME)),
    setup=_about("Commands run once in a fresh worktree. They may change only ignored files.", _list(_COMMAND)),
    services=_about("Servers that are up while steps run.", _map(SERVICE.schema, _ID)),
    files=_about("Globs of other package files, frozen and found under $JUMAR_PACKAGE.", _list(_TEXT)),
    withhold=_about(
        "Variables that only a step whose secrets names them gets, such as [GH_TOKEN].",
        _list({"type": "string", **_ENV_NAME}),
    ),
    scratch=_about("More globs to treat as git-ignored.", _list(_SCALAR)),
    keep=_about("Globs of build output that stays when the files change.", _list(_SCALAR)),
    roles=_about("Who the agents are, and what each may do.", _map(_ref("role"), _ID)),
    steps=_about(
        "The steps by id. The first is the start.",
        {**_map(_ref("step"), {**_ID, "not": _enum(TERMINALS)}), "type": "object", "minProperties": 1},
    ),
)

ON = _keys(
    failure=_about("When its attempts run out. Default: failure.", _TARGET),
    exhausted=_about("When max_visits or the budget is passed. Default: incomplete.", _TARGET),
    expired=_about("When a wait or a question times out. Default: incomplete.", _TARGET),
    cancelled=_about("Clean-up, every path of which ends in cancelled.", _TARGET),
)
VISITS = _keys(
    "limit", limit=_about("Entries allowed.", _COUNT), per=_about("Count anew at each entry of this step.", _ID)
)
ASK = _keys(
    max=_about("Questions allowed.", _COUNT),
    timeout=_about("How long a question may wait.", _DURATION),
    evidence=_about("Each must give evidence, options and what depends on it, and the person may ask back.", _FLAG),
)
JOIN = _keys(
    all=_about("It has passed if every branch's result has these values.", _WANTED),
    any=_about("It has passed if one branch's result has these values.", _WANTED),
)
MERGE_REF = _keys("ref", ref=_about("A branch, tag or commit, such as origin/main. A template.", _TEXT))
STEP = {
    "role": _about("An agent step: the Role that does it.", _ID),
    "run": _about("A command step: an argv list of templates, or a string for sh -c, as written.", _COMMAND),
    "call": _about("A step that calls a function of the embedding program: its name.", _SCALAR),
    "wait": _about("A step that waits for a person: the text that they are shown.", _TEXT),
    "sleep": _about(
        "A step that lets this much time pass, such as 10m or '{{ state.delay }}s', also across a restart.",
        _any(_DURATION, {"type": "string", "pattern": r"\{[{%]"}),
    ),
    "parallel": _about("A parallel step: the ids of its read-only branches.", _list(_ID)),
    "workflow": _about("A sub-workflow step: the path of its file or folder.", _TEXT),
    "merge": _about(
        "A step that brings changes in: isolated branches, an isolated step, an expression that picks, or {ref: TEXT}.",
        _any(_list(_SCALAR), MERGE_REF.schema),
    ),
    "end": _about("A step that ends the workflow: its terminal.", _enum(TERMINALS)),
    "next": _about(
        "A step or terminal, or {KEY: {VALUE: TARGET}}, where KEY is a boolean or enum field, or a condition.",
        _any(_TARGET, {**_map(_map(_TARGET)), **_ONE_KEY}),
    ),
    "on": _about("Where each event leads.", ON.schema),
    "max_visits": _about("Entries allowed; one more raises exhausted.", _any(_COUNT, VISITS.schema)),
    "timeout": _about("Such as 30s, 10m or 2h. An attempt then fails, and a wait expires.", _DURATION),
    "gates": _about("Commands that must exit 0, and change nothing, before the result commits.", _list(_COMMAND)),
    "set": _about("STATE: TEXT. A lone {{ x }} keeps its type.", _map(_ANYTHING, _ID)),
    "result": _about("The type of its result. A command's is read from stdout, as JSON.", _TYPE),
    "attempts": _about("Tries in one visit. Default: 3 for an agent, 1 for a command or a call.", _COUNT),
    "write": _about("Globs that it may change. An agent step can only narrow its Role's.", _list(_SCALAR)),
    "recovery": _about(
        "After a crash mid-attempt. Default: continue for an agent, intervene for a command or a call. "
        "restart declares it safe to repeat.",
        _enum(get_args(Recovery)),
    ),
    "commit": _about("The message of its commit; false folds its changes into the next one.", _TEXT),
    "produces": _about("ARTIFACT: STATE, for each Artifact of which it makes a new version.", _map(_TEXT, _ID)),
    "required": _about("false: a failure of this branch, or of one item, does not fail the whole.", _FLAG),
    "prompt": _about("What the agent is to do this time. A Jinja template, or {file: PATH}.", _TEXT),
    "ask": _about("Lets the agent ask a person a question.", _any(_FLAG, ASK.schema)),
    "session": _about("keep goes on in the route's last session. Default: fresh.", _enum(("fresh", "keep"))),
    "routes": _about("The Role's routes that it may take; the first is the default.", _list(_ID)),
    "route": _about(
        "escalate takes the next route at each visit; steps.ID.FIELD lets a result pick.",
        _any(_enum(["escalate"]), _SCALAR),
    ),
    "env": _about("More environment variables, as templates.", _map(_TEXT)),
    "stdin": _about("A text for the command's input.", _TEXT),
    "secrets": _SECRETS,
    "sandbox": _about("Run it and its Gates in the agents' sandbox, as for code that an agent wrote.", _FLAG),
    "meant_to_fail": _about("Shows a non-zero exit as intended, as for a new test that must be red.", _FLAG),
    "join": _about(
        "How passed is set; collect leaves the ruling to the next step.",
        _any(_enum(["collect"]), {**JOIN.schema, **_ONE_KEY}),
    ),
    "select": _about("An expression, such as steps.ID.FIELD, that picks the branches to run.", _SCALAR),
    "max_concurrency": _about("How many branches or items may run at once.", _COUNT),
    "isolate": _about("Gives each branch or item a workspace of its own, where it may write.", _FLAG),
    "inputs": _about(
        "NAME: TEXT, for the sub-workflow or the function. A lone {{ x }} keeps its type.", _map(_ANYTHING, _ID)
    ),
    "each": _about("An array, such as steps.ID.FIELD: one run for each item.", _SCALAR),
    "reason": _about("Why it ends so, or sleeps, for the report.", _TEXT),
}

_COMMON = ("next", "on", "max_visits", "timeout", "gates", "set")
_ACTION = (*_COMMON, "result", "attempts", "write", "recovery", "commit", "produces", "required")
STEP_KINDS = {
    "role": StepSyntax(
        (*_ACTION, "prompt", "ask", "session", "routes", "route"),
        required=("prompt",),
        result=shapes.record({"summary": shapes.STRING}),
        can_be_branch=True,
    ),
    "run": StepSyntax((*_ACTION, "env", "stdin", "secrets", "sandbox", "meant_to_fail"), can_be_branch=True),
    "call": StepSyntax((*_ACTION, "inputs"), result=shapes.record({}), can_be_branch=True),
    "wait": StepSyntax((*_COMMON, "result", "produces"), result=shapes.record({"approved": shapes.BOOLEAN})),
    "sleep": StepSyntax(
        (*(key for key in _COMMON if key != "timeout"), "reason"), result=shapes.record({}), can_be_branch=True
    ),
    "parallel": StepSyntax((*_COMMON, "join", "select", "max_concurrency", "isolate"), required=("join",)),
    "workflow": StepSyntax((*_COMMON, "inputs", "each", "max_concurrency", "isolate", "required"), can_be_branch=True),
    "merge": StepSyntax(
        (*_COMMON, "commit"), result=shapes.record({"clean": shapes.BOOLEAN, "conflicts": shapes.array(shapes.STRING)})
    ),
    "end": StepSyntax((*(key for key in _COMMON if key != "next"), "reason"), result=shapes.record({})),
}
"""By the key that makes a step of that kind."""
STEP_KEYS = tuple(dict.fromkeys(key for kind, syntax in STEP_KINDS.items() for key in (kind, *syntax.keys)))


def definitions() -> dict[str, Schema]:
    """The schemas that the `$ref`s above name."""
    steps = (
        Keys({key: _ref(f"step.{key}") for key in (kind, *syntax.keys)}, (kind, *syntax.required)).schema
        for kind, syntax in STEP_KINDS.items()
    )
    return {
        "file": FILE.schema,
        "text": _any(_SCALAR, _ref("file")),
        "duration": {"type": "string", "pattern": f"^{durations.PATTERN}$", "examples": ["30s", "10m", "2h", "2d"]},
        "command": _any({"type": "array", "items": _any(_TEXT, {"type": "null"}), "minItems": 1}, _TEXT),
        "target": _any(_enum(TERMINALS), _ID),
        "type": _any(
            _enum(NAMED_TYPES),
            _about("An enum of these strings.", {"type": "array", "items": {"type": "string"}, "minItems": 1}),
            _keys("array", array=_about("An array of this type.", _TYPE)).schema,
            _keys("schema", schema=_about("Full JSON Schema, inline or as {file: PATH}.", _ANYTHING)).schema,
            _about("An object. A field is required unless its name ends in ?.", {**_map(_TYPE), "type": "object"}),
        ),
        "role": ROLE.schema,
        "step": _any(*steps),
        **{f"step.{key}": STEP[key] for key in STEP_KEYS},
    }
