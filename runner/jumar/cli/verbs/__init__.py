"""The verbs. Each is a module in this folder, and a line in `VERBS`.

A module has `EXAMPLES`, `ARGUMENTS`, and `main(arguments)`, which gives the exit code. With `options.FLEET` it also
has `async on_fleet(arguments)`, which runs instead if a fleet is named. It may have `USAGE`, `MORE_HELP`, and
`add_commands(command)` for commands of its own.

A verb's `--help` and Tab import its module. So it imports anything slow, such as msgspec, inside its functions.
"""

import importlib
from types import ModuleType

VERBS = {
    "run a workflow": {
        "run": "start a Delivery of a workflow",
        "resume": "carry on after an answer, an interruption or a crash",
        "attach": "watch a Delivery that runs by itself, and answer it",
        "answer": "answer a wait or a question; resume then carries on",
        "tell": "send a message to the agent that is at work, or else the next one",
        "cancel": "end a Delivery for good, and wait until it has stopped",
        "fork": "start a new Delivery just before a step of an earlier one",
    },
    "see what happened": {
        "list": "list the Deliveries, newest first",
        "status": "show where a Delivery stands, and what to type next",
        "logs": "read what each attempt was told, did and gave",
        "diff": "show what a Delivery, a step or an attempt changed",
        "graph": "draw a workflow, or a Delivery with its path",
        "usage": "show where the time, tokens and money went",
        "serve": "start, watch and answer Deliveries in a browser",
    },
    "write a workflow": {
        "init": "write a first package, and a jumar.toml for your agents",
        "validate": "check a package, and list all that it freezes",
        "test": "run a package's cases on scripted replies",
        "schema": "print the JSON Schema of workflow.yaml, for editors",
    },
    "many runs": {
        "work": "track one goal across Deliveries and other runs",
        "submit": "send Deliveries to a fleet of workers",
        "worker": "run the Deliveries that are sent to a fleet",
    },
    "look after this machine": {
        "doctor": "check git and each Provider, and say how to fix them",
        "notify": "send what [notify] has left unsent, and say what fails",
        "prune": "delete settled Deliveries",
        "completion": "print the script that makes a shell complete these commands",
    },
}
"""By the headings of `jumar --help`."""


def module_of(verb: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{verb}")
