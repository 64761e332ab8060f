"""Sets the model and the effort of an ACP session, from what the agent offers."""

from typing import Any

import msgspec

from jumar_actors.providers import rpc
from jumar_actors.providers.adapter import DEFAULT_MODEL
from jumar_actors.providers.efforts import nearest_level
from jumar_actors.providers.errors import AgentError
from jumar_actors.providers.link import Wire
from jumar_schemas.snapshot import Effort


class _Choice(Wire):
    name: str
    value: str | None = None
    options: "list[_Choice]" = msgspec.field(default_factory=list)


class _Setting(Wire):
    id: str
    category: str | None = None
    current_value: Any = None
    options: list[_Choice] = msgspec.field(default_factory=list)

    def names(self) -> dict[str, str]:
        """By value. The choices may come in groups."""
        return {each.value: each.name for group in self.options for each in group.options or [group] if each.value}


class _OfferedModel(Wire):
    model_id: str
    name: str


class _OfferedModels(Wire):
    available_models: list[_OfferedModel] = msgspec.field(default_factory=list)
    current_model_id: str | None = None


class Offer(Wire):
    """The answer to opening a session, or to changing one of its settings."""

    session_id: str = ""
    config_options: list[_Setting] | None = None
    models: _OfferedModels | None = None
    """The older way to offer models."""

    def setting(self, category: str) -> _Setting | None:
        return next((each for each in self.config_options or () if each.category == category), None)


class SessionOptions:
    def __init__(self, peer: rpc.Peer, session: str, offer: Offer) -> None:
        self._peer = peer
        self._id = {"sessionId": session}
        self._offer = offer

    async def pick_model(self, model: str | None, *, may_be_unlisted: bool) -> str | None:
        """None leaves the choice to the agent. Gives the name of the model that is now in use, if the agent tells."""
        setting, older = self._offer.setting("model"), self._offer.models or _OfferedModels()
        names = setting.names() if setting else {each.model_id: each.name for each in older.available_models}
        value = setting.current_value if setting else older.current_model_id
        if model:
            value = model if model in names else next((each for each in names if names[each] == model), None)
            if value is None and not may_be_unlisted:
                raise AgentError(
                    f"The agent offers no model {model!r}. Bind one of: {', '.join([*names.values(), DEFAULT_MODEL])}. "
                    "Or pass it by {model} in `command` or `env`.",
                    retryable=False,
                )
            value = value or model
            if setting:
                await self._set(setting, value)
            else:
                await self._peer.request("session/set_model", {**self._id, "modelId": value})
        return names.get(value, value) if isinstance(value, str) else None

    async def pick_effort(self, effort: Effort) -> None:
        setting = self._offer.setting("thought_level")
        names = setting.names() if setting else {}
        values = {word.lower(): value for value, name in names.items() for word in (name, value)}
        level = nearest_level(effort, values)
        if not setting or not level:
            raise AgentError("The agent offers no levels of effort for this model. Remove `effort`.", retryable=False)
        await self._set(setting, values[level])

    async def _set(self, setting: _Setting, value: str) -> None:
        change = {**self._id, "configId": setting.id, "value": value}
        offer = msgspec.convert(await self._peer.request("session/set_config_option", change) or {}, Offer)
        self._offer = offer if offer.config_options else self._offer
