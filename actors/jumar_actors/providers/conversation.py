"""One turn of an agent's program, whichever its adapter: the session, the messages, and what counts as its end."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from jumar_actors.kernel import clock
from jumar_actors.kernel.tasks import committing
from jumar_actors.kernel.threads import in_thread
from jumar_actors.kernel.time_limits import time_limit
from jumar_actors.language import types
from jumar_actors.providers import asking, result_tool, servers, shells
from jumar_actors.providers.adapter import Launch, OwnTool, Session
from jumar_actors.providers.asking import ASK
from jumar_actors.providers.catalog import BY_KEY
from jumar_actors.providers.credentials import Realm, secret_variables
from jumar_actors.providers.errors import AgentError, InvalidResult, NeedsPerson, Unavailable
from jumar_actors.providers.hand_edits import HandEdits
from jumar_actors.providers.homes import LoginEnvironment, clean_environment, scrub, steers_agent
from jumar_actors.providers.host_tools import HostTools
from jumar_actors.providers.interface import MAX_REPAIRS, AgentTurn, NativeSession, ProviderServices
from jumar_actors.providers.steering import Steering
from jumar_actors.system.processes import ChildProcess
from jumar_actors.system.sandbox import policy
from jumar_schemas.channels.host_invocation import Outcome, Unknown
from jumar_schemas.reports import Usage

MAX_RESENDS = 3
"""How often in a row a program may send a failed request again, before the attempt is paused."""
LONGEST_RESEND = 10.0
"""A longer wait for the model's server is spent in a pause, with no process."""
START_TIMEOUT = 180.0
SUBMIT = "submit_result"

HOW_TO_END = (
    f"When the work is done, call the tool {SUBMIT} once with your result, then end your turn. "
    "The work counts only if you do. Nobody reads your other messages while you work."
)
WITHOUT_TOOLS = "If you have no such tool, end your turn with one JSON object that fits this schema: {schema}"
HOW_TO_ASK = f"If you need something that only a person can tell you, call the tool {ASK}."
IN_SANDBOX = (
    "You work in a sandbox. You may build and run tests. You can write only in the working folder, in tool caches, and "
    "in $TMPDIR, which takes the place of /tmp. 'Permission denied', 'Read-only file system' and 'Device or resource "
    "busy' mean that a path is outside those, is a secret, or is a file that you may not change. Do not work round "
    "that. If the work needs it, say so in your result: a person can allow it with `secrets` or `[sandbox] writable`."
)
REPAIR = f"{{why}} Call the tool {SUBMIT} with a result that fits its schema. Do not redo work that is done."
INTERRUPTED = (
    "You were interrupted, and your last tool calls may or may not have taken effect. Check the files before you go "
    "on, and submit your result even if you did before. The last message to you follows, in case it never arrived.\n\n"
)
AFTER_PAUSE = "The work was paused for a while, and your files are as you left them. Go on with it."
IN_NEW_SESSION = (
    "You had begun this work in a session that is lost. Look at what is already changed, and go on from there."
)


class _TurnEnded(Exception):
    """Ends the turn without waiting for the agent to."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class Conversation:
    """It is also the adapter's `Listener`."""

    def __init__(self, turn: AgentTurn, realm: Realm, services: ProviderServices) -> None:
        self._turn = turn
        self._realm = realm
        self._processes = services.processes
        self._home = services.homes.of_session(turn.delivery, turn.dispatch.session)
        self._cache = services.homes.cache(turn.dispatch.agent.provider)
        self._host_tools = HostTools(turn, services)
        self._may_ask = turn.progress.questions < turn.dispatch.questions
        self._native = turn.session()
        self._proposal: Any = None
        self._final_text = ""
        self._has_just_submitted = False
        self._hand_edits = HandEdits(turn.dispatch.capability.authority.root)
        self._is_new_reply = True
        self._resends = 0
        self._is_retry = turn.progress.hold is not None
        self._steering = Steering(turn, may_interrupt=realm.adapter.resumes(realm.settings))
        if isinstance(turn.environment, LoginEnvironment):
            turn.environment.watch(self._home / name for name in realm.adapter.linked_logins(realm.settings))

    async def run(self) -> Outcome:
        """Returns, or is cancelled, only after the program and all that it started are dead."""
        turn = self._turn
        try:
            async with time_limit(turn.time_left()) as self._timeout:
                async with (
                    time_limit(START_TIMEOUT) as starting,
                    self._host_tools.relaying(),
                    self._realm.adapter.open(self._launch(), self) as session,
                ):
                    resumed = await self._open_session(session)
                    starting.reset(None)
                    return await self._talk(session, *self._first_message(resumed))
                why = f"The agent's program did not start within {START_TIMEOUT:.0f}s. Check it: jumar doctor"
                raise AgentError(why, retryable=True)
            return turn.timed_out()
        except _TurnEnded as ended:
            return ended.outcome
        except (Unavailable, NeedsPerson) as error:
            # If the result is in, only the agent's closing words are missing, and they are not worth a wait.
            with suppress(InvalidResult):
                if self._has_just_submitted:
                    return await self._completed()
            return turn.pause_for(error)
        except AgentError as error:
            return turn.failed("agent_failed", str(error), retryable=error.retryable)
        finally:
            with committing():
                turn.environment.read_files()
                await in_thread(scrub, self._home, turn.environment.secrets())
                await turn.save()

    def identified(self, *, program_version: str | None = None, model: str | None = None) -> None:
        progress, clip = self._turn.progress, self._turn.clip
        progress.program_version = clip(program_version) if program_version else progress.program_version
        if model and clip(model) != progress.reported_model:
            progress.reported_model = clip(model)
            version = progress.program_version or "of unknown version"
            self._turn.note(f"{self._turn.dispatch.agent.provider} {version}, model {model}")

    async def said(self, text: str) -> None:
        self._turn.environment.read_files()  # the user may have logged in to a registry since the agent started
        self._final_text = text
        self._turn.note(text, "said")
        await self._heard()

    async def called(self, tool: str, arguments: Any) -> None:
        turn = self._turn
        turn.environment.read_files()
        if self._is_new_reply:  # the calls of one reply may be reported before any of them has run
            turn.progress.calls_ended()
        self._is_new_reply = False
        said, self._final_text = self._final_text, ""
        if tool not in self._host_tools:  # Those are noted before they run.
            turn.note(f"{tool} {arguments if isinstance(arguments, str) else types.to_text(arguments)}", "called")
            # Some ACP agents give a command only as its call's title.
            turn.progress.typed(turn.environment.redact(self._hand_edits.of_call(arguments or tool)))
        await self._heard()
        # An agent goes on only by calling tools, so this is where a budget stops it. Its result is still taken.
        if (tool != SUBMIT or self._proposal is not None) and (stopped := turn.over_budget()):
            raise _TurnEnded(stopped)
        self._has_just_submitted = tool == SUBMIT
        if tool == SUBMIT:
            self._proposal = arguments
        elif tool == ASK and self._may_ask:
            raise _TurnEnded(self._asked(arguments, said))

    def _asked(self, arguments: Any, said: str) -> Outcome:
        turn = self._turn
        if not turn.dispatch.needs_evidence:
            return turn.asked(asking.plain_question(arguments))
        try:
            return asking.from_call(turn, arguments, said)
        except ValueError as error:
            flaw = turn.clip(str(error))
        if turn.progress.repairs == MAX_REPAIRS:
            return turn.failed("invalid_result", f"Its question is not complete: {flaw}", retryable=True)
        turn.note(f"Its question is not complete: {flaw}. Asking for a repair.")
        return turn.asked(asking.plain_question(arguments), flaw)

    async def spent(self, tokens: int | None, cost: float | None, output_tokens: int | None = None) -> None:
        self._is_new_reply |= bool(tokens)
        self._turn.spend(tokens, cost, output_tokens)
        await self._turn.save()

    async def retrying(self, error: AgentError) -> None:
        turn = self._turn
        self._resends += 1
        if isinstance(error, Unavailable):
            may_resend = not turn.progress.hold and (error.until or 0) <= clock.now() + LONGEST_RESEND
        else:
            # A login's token may only have run out, and the program renews it.
            may_resend = error.retryable or bool(self._realm.logins)
        if not may_resend or self._resends > MAX_RESENDS:
            raise error
        turn.discount_wait()
        turn.note(f"{error} Sending the request again.")
        await turn.save()
        self._timeout.reset(turn.time_left())

    async def _heard(self) -> None:
        self._resends = 0
        self._turn.heard()
        self._steering.prompt_arrived()
        if self._native and not self._native.began:
            self._native = NativeSession(self._native.id, began=True)
            self._turn.set_session(self._native)
        await self._turn.save()

    async def _open_session(self, session: Session) -> bool:
        """Resumes the native session or creates one. True if it was resumed."""
        turn, known = self._turn, self._native
        # If the model never replied in it, such a session would get its whole first message again at every try.
        is_unusable = known and not known.began and self._is_retry and self._realm.adapter.may_drop_failed_prompts
        if known and not is_unusable and await session.resume(known.id):
            return True
        if known and known.began:
            turn.set_session(None)
            can_start_anew = self._is_retry or (turn.dispatch.follow_up and turn.progress.turn == 1)
            if can_start_anew and not turn.was_interrupted:
                turn.note("Its session cannot be resumed, so it goes on in a new one.")
            elif turn.progress.turn > 1:
                raise _TurnEnded(Unknown(turn=turn.progress.turn, resumable=False, spent=Usage()))
            else:
                raise AgentError("The session to go on in is lost. Another attempt starts a new one.", retryable=True)
        self._native = NativeSession(await session.create(), began=False)
        turn.set_session(self._native)
        turn.progress.has_message, turn.progress.told = False, 0
        return False

    def _first_message(self, resumed: bool) -> tuple[str, str | None]:
        """This turn's first message, and its system prompt."""
        dispatch, progress, takes = self._turn.dispatch, self._turn.progress, self._realm.adapter.takes_instructions
        instructions, is_given = self._instructions(), takes == "always" or (takes == "at_creation" and not resumed)
        interrupted = self._turn.was_interrupted
        if not resumed:
            has_worked = self._is_retry and progress.has_worked
            parts = [dispatch.prompt, has_worked and IN_NEW_SESSION, has_worked and progress.message]
            message = "\n\n".join(part for part in parts if part)
        elif progress.has_message and not interrupted:
            # A long outage means many tries, and each would add the whole message to the session.
            return AFTER_PAUSE, instructions if is_given else None
        else:
            message = (INTERRUPTED if interrupted else "") + (progress.message or dispatch.follow_up or dispatch.prompt)
        return (message, instructions) if is_given else (f"{instructions}\n\n{message}", None)

    async def _talk(self, session: Session, message: str, instructions: str | None) -> Outcome:
        turn = self._turn
        while True:
            message = await self._steering.added_to(message)
            turn.sent(message, instructions)
            instructions = None
            await turn.save()
            self._proposal, self._final_text, self._has_just_submitted = None, "", False
            try:
                has_news = await self._steering.prompt(session, message)
            except (Unavailable, NeedsPerson):
                if not self._realm.adapter.may_drop_failed_prompts:
                    turn.progress.has_message = True
                    self._steering.prompt_arrived()
                raise
            turn.heard()
            if has_news and not turn.over_budget():
                message = ""
                continue
            try:
                return await self._completed()
            except InvalidResult as invalid:
                why = turn.clip(str(invalid))
            if stopped := turn.begin_repair(why):
                return stopped
            turn.progress.message = message = (
                f"{why} {asking.ASK_AGAIN}" if turn.progress.undecided else REPAIR.format(why=why)
            )
            turn.progress.has_message = False

    async def _completed(self) -> Outcome:
        if undecided := self._turn.progress.undecided:
            if self._proposal is not None or not self._final_text.strip():
                raise InvalidResult("The person has asked back, and has had no reply.")
            return asking.briefed(self._turn, undecided, self._final_text.strip())
        proposal = result_tool.lone_object(self._final_text) if self._proposal is None else self._proposal
        if proposal is None:
            raise InvalidResult("The agent ended its turn with no result.")
        return await self._turn.completed(result_tool.from_arguments(self._turn.dispatch.schema, proposal))

    def _instructions(self) -> str:
        dispatch = self._turn.dispatch
        parts = [dispatch.instructions, HOW_TO_END]
        if (sandbox := dispatch.capability.authority.sandbox) and sandbox.mode == "jumar":
            parts.append(IN_SANDBOX)
        if self._realm.adapter.may_drop_own_tools:
            parts.append(WITHOUT_TOOLS.format(schema=types.to_text(result_tool.tool_schema(dispatch.schema))))
        return "\n\n".join([*parts, HOW_TO_ASK] if self._may_ask else parts)

    def _launch(self) -> Launch:
        dispatch, authority = self._turn.dispatch, self._turn.dispatch.capability.authority
        self._home.mkdir(parents=True, exist_ok=True)
        if authority.access == "none":
            Path(authority.root).mkdir(parents=True, exist_ok=True)
        submit = OwnTool(
            SUBMIT,
            "Submit the result of your work. Call it last.",
            result_tool.tool_schema(dispatch.schema),
            reply="Received. End your turn now; you will be told if it is not valid.",
        )
        ask = asking.TOOL_WITH_EVIDENCE if dispatch.needs_evidence else asking.PLAIN_TOOL
        places = self._shell_variables() if authority.sandbox else {}
        keys = (
            *BY_KEY[dispatch.agent.provider].credentials,
            *secret_variables(self._realm.adapter, self._realm.settings),
        )
        return Launch(
            program=self._realm.program,
            model=dispatch.agent.model,
            settings=self._realm.settings,
            key=self._realm.key,
            instructions=self._instructions(),
            tools=dispatch.tools,
            own_tools=(submit, *([ask] if self._may_ask else []), *self._host_tools.offered()),
            run_host_tool=self._host_tools.call,
            mcp=tuple(servers.prepared(server, Path(authority.root), places, keys) for server in dispatch.mcp),
            writes=authority.agent_may_write,
            root=Path(authority.root),
            home=self._home,
            cache=self._cache,
            spawn=self._spawn_inside if authority.sandbox else self._spawn,
            spawn_outside=self._spawn,
            limits_itself=authority.sandbox is None,
            shell_variables=places,
            logins=self._realm.logins,
            effort=dispatch.agent.effort,
        )

    def _spawn(
        self, argv: Sequence[str], folder: Path, added: Mapping[str, str]
    ) -> AbstractAsyncContextManager[ChildProcess]:
        turn = self._turn
        return self._processes.spawn(turn.delivery, turn.dispatch.attempt, argv, folder, self._variables(added, {}))

    @asynccontextmanager
    async def _spawn_inside(
        self, argv: Sequence[str], folder: Path, added: Mapping[str, str]
    ) -> AsyncIterator[ChildProcess]:
        turn, needs = self._turn, self._realm.adapter.own_files(self._realm.settings)
        authority, tools = turn.dispatch.capability.authority, turn.dispatch.tools
        self._cache.mkdir(parents=True, exist_ok=True)
        needs = replace(
            needs,
            writable=(*needs.writable, self._home, self._cache),
            changes_files="shell" in tools or ("edit" in tools and authority.agent_may_write),
        )
        places = self._shell_variables()
        variables = self._variables(added, places)
        shell = {**turn.environment.variables, **dict(turn.dispatch.variables), **places}
        async with (
            policy.confined(authority, argv, variables, shell, needs) as (command, inside, temporary),
            self._processes.spawn(
                turn.delivery, turn.dispatch.attempt, command, folder, inside, temporary=temporary
            ) as child,
        ):
            yield child

    def _shell_variables(self) -> dict[str, str]:
        turn = self._turn
        return shells.users_places({**turn.environment.for_child(), **dict(turn.dispatch.variables)})

    def _variables(self, added: Mapping[str, str], places: Mapping[str, str]) -> dict[str, str]:
        turn = self._turn
        workspace = {name: value for name, value in turn.dispatch.variables if not steers_agent(name)}
        own = clean_environment(turn.environment, self._home) | workspace
        wanted = {name: value for name, value in own.items() if name in workspace or name in turn.dispatch.secrets}
        return {**own, **self._realm.variables(), **added, **shells.set_at_start(self._home, places, wanted)}
