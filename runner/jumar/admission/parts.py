"""What admission is given to work with."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from jumar.admission.records import Records
from jumar.config.settings import Settings
from jumar_actors.providers.registry import Providers
from jumar_actors.system.environment import Environment
from jumar_actors.system.host_code import HostCode
from jumar_schemas.activation import EngineKey
from jumar_schemas.channels.records import HostRecords, InvocationRecords, ReadCommits
from jumar_schemas.events import Emit
from jumar_schemas.facts import Version
from jumar_schemas.told import Messages


@dataclass
class AdmissionParts:
    home: Path
    engine: EngineKey
    records: Records
    settings: Settings
    providers: Providers
    environment: Environment
    history: HostRecords
    emit: Emit
    journal: InvocationRecords
    code: HostCode
    messages: Messages

    async def artifacts(self, delivery: str) -> Mapping[str, Version]:
        """The latest version of each Artifact of the outermost workflow."""
        commits = await self.history.call(ReadCommits(self.records.activation(delivery).delivery))
        return {name: version for each in commits if not each.frame for name, version in (each.artifacts or {}).items()}
