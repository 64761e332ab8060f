"""What the sandbox adds to a launch: Custody's policy, the rules, and the launcher."""

import os
import statistics
import time

from msgspec.structs import replace

from bench import workloads
from bench.load import opened
from bench.repositories import git, make_repository
from jumar_actors.custody import confinement
from jumar_actors.system.environment import Environment
from jumar_actors.system.output_pipe import OutputPipe
from jumar_actors.system.processes import held_child
from jumar_actors.system.sandbox import policy
from jumar_actors.system.workspace_paths import WorkspacePaths
from jumar_schemas.workspace import Authority, Confinement, Savepoint


async def launch(folder, files=5000, repeats=31):
    """The median of `true` inside, less that outside. The agent is read-only, so it has the most files locked."""
    repo, home = make_repository(folder / "repo", files), folder / "home"
    for name in (".ssh", ".aws", ".config/gh", *(f"folder{number}" for number in range(100))):
        (folder / "user" / name).mkdir(parents=True)
    shell = os.environ | {"HOME": str(folder / "user")}
    async with opened(folder) as system:
        manifest = (await system.admit(workloads.wait(folder)[0], repo=repo)).manifest
    paths, tree = WorkspacePaths(home, manifest, Environment(())), git(repo, "rev-parse", "HEAD^{tree}")
    given = Confinement(mode="jumar", home=str(home), writable=(), hidden=(), secrets=())
    bare = Authority("d", "a", Savepoint("", "", tree, tree), str(paths.root), "read", ())

    async def ms(locks):
        began, authority = time.perf_counter(), bare
        if locks is not None:
            authority = replace(bare, sandbox=confinement.completed(given, paths, bare, locks=locks))
        needs = policy.Needs(has_own_pipes=not locks)
        async with (
            OutputPipe() as out,
            OutputPipe() as err,
            policy.confined(authority, ["true"], shell, shell, needs) as (argv, variables, _),
            held_child(argv, paths.root, variables, pipes=(out, err)) as child,
        ):
            await child.stdin.send(b"\n")
            assert await child.process.wait() == 0
        return 1000 * (time.perf_counter() - began)

    runs = [[await ms(locks) for locks in (None, False, True)] for _ in range(repeats)]
    outside, command, agent = map(statistics.median, zip(*runs, strict=True))
    return {"command_ms": command - outside, "agent_ms": agent - outside}
