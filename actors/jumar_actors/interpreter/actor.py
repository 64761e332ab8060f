"""The Interpreter: it proves that an activation is the one that was admitted, and compiles it."""

from jumar_actors.kernel.actor import Actor
from jumar_actors.kernel.children import Handlers
from jumar_actors.kernel.signing import Signer
from jumar_actors.language.compiler import compile_definition
from jumar_schemas.channels.coordinator_interpreter import Compile
from jumar_schemas.errors import Refused
from jumar_schemas.plan import Plan


class Interpreter(Actor):
    def __init__(self, signer: Signer) -> None:
        self._signer = signer

    def handlers(self) -> Handlers:
        return {Compile: self._compile}

    def _compile(self, message: Compile) -> Plan:
        manifest = message.activation.manifest
        if manifest.delivery != message.delivery or not self._signer.verifies(manifest, message.activation.signature):
            raise Refused(
                "not_admitted",
                f"This activation of {message.delivery} was altered, or admitted in another home. "
                "Get it from system.admit or system.activation.",
            )
        compiled = compile_definition(message.activation.definition)
        if compiled.digest != manifest.snapshot:
            raise Refused("snapshot_mismatch", f"{message.delivery} was admitted with another Snapshot.")
        agents = {(binding.role, binding.route): binding.agent for binding in manifest.bindings}
        if unbound := compiled.routes - agents.keys():
            role, route = min(unbound)
            raise Refused("binding_mismatch", f"The Manifest of {message.delivery} binds no agent to {role}.{route}.")
        return Plan(manifest, compiled.graphs, agents)
