"""One trial: a Delivery meets its faults, is resumed to its end, and is compared with a clean run."""

import functools
import multiprocessing.connection
import signal
import threading
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass, field

import psutil

from tests.support.repos import write
from tests.torture import log as logs
from tests.torture import oracle, power
from tests.torture.scenarios import SCENARIOS, scratch
from tests.torture.victim import Fault, Life, live

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["pytest", "tests.torture.victim", "tests.release.old_home"])
_POLLING = threading.Lock()


@dataclass(frozen=True)
class Trial:
    scenario: str
    engine: str = "native"
    faults: tuple[Fault, ...] = ()
    """One for each life, until they run out."""
    seed: int = 0
    """Decides the person's rulings, which actor crashes, and what a loss of power takes."""
    sabotage: str | None = None

    @property
    def fates(self):
        return power.COMBINATIONS[self.seed % len(power.COMBINATIONS)]

    def __str__(self):
        faults = " ".join(f"'{fault}'" for fault in self.faults)
        return f"python -m tests.torture trial {self.scenario} {self.engine} {self.seed} {faults}"


@dataclass
class Verdict:
    findings: list[str] = field(default_factory=list)
    struck: Counter = field(default_factory=Counter)
    lines: list = field(default_factory=list)
    outcome: dict | None = None


def judge(trial):
    clean = clean_run(trial.scenario)
    verdict = run(trial)
    if verdict.outcome:
        expected = clean.outcome
        if verdict.struck["power"]:
            # What was rolled back is promised only if it had reached the disk.
            expected = {key: value for key, value in expected.items() if key != "not kept"}
        verdict.findings += oracle.differences(expected, verdict.outcome)
        verdict.findings += oracle.repeats(clean.lines, verdict.lines, SCENARIOS[trial.scenario])
    return verdict


@functools.cache
def clean_run(name):
    """It is itself held to what the scenario states. Trials on both engines are compared with this one."""
    scenario, verdict = SCENARIOS[name], run(Trial(name))
    assert not verdict.findings, verdict.findings
    stated = {"status": scenario.status, "path": scenario.path.split(), "result is at its ref": True}
    stated |= {"not kept": [], "litter": [], "fsck": "", "other refs": ["result"] if scenario.has_workspace else []}
    assert not (wrong := oracle.differences(stated, verdict.outcome)), wrong
    return verdict


def run(trial, census=False):
    verdict, boot, orphans = Verdict(), 0, []
    with scratch() as folder:
        make_disk(folder)
        (folder / "log").touch()
        try:
            for number, fault in enumerate((*trial.faults, None)):
                pids = tuple(process.pid for process in orphans)
                life = Life(
                    folder, trial.scenario, trial.engine, trial.seed, number, fault, boot, pids, census, trial.sabotage
                )
                code = exit_code(live, life)
                if code != -signal.SIGKILL or fault is None:
                    break
                with (folder / "log").open("a") as log:
                    log.write(
                        f"{number} {'fault kill' if fault.label.startswith('inside') else 'died'} {fault.label}\n"
                    )
                orphans = _processes(folder, "JUMAR_STEP")
                if fault.how == "power":
                    _end(folder)
                    power.lose(folder, trial.fates)
                    boot, orphans = boot + 1, []
        finally:
            left = _end(folder)
        lines = verdict.lines = logs.read(folder)
        verdict.struck.update(line.text.split()[0] for line in lines if line.kind == "fault")
        verdict.findings += [line.text for line in lines if line.kind == "finding"]
        if code:
            verdict.findings.append(f"it hung or broke, and exited with {code}")
        elif any(line.kind == "report" for line in lines):
            verdict.findings += [f"a process outlived the Delivery: {name}" for name in left]
            verdict.outcome = oracle.outcome(folder, lines, SCENARIOS[trial.scenario])
    return verdict


def exit_code(target, *arguments):
    """Starting one process polls all the others, and of two threads that poll one, the second reads 255."""
    with _POLLING:
        process = FORKS.Process(target=target, args=arguments)
        process.start()
    multiprocessing.connection.wait([process.sentinel])
    with _POLLING, closing(process):
        process.join()
        return process.exitcode


def make_disk(folder):
    """A repository with two more branches, and with staged, unstaged, untracked and ignored work in it."""
    (folder / "disk/repo").mkdir(parents=True)
    for name, content in _repository().items():
        path = folder / "disk/repo" / name
        path.mkdir() if content is None else path.write_bytes(content)


@functools.cache
def _repository():
    with scratch() as repo:
        write(repo, {"README.md": "# Sample\n", "src/a.py": "x = 0\n", ".gitignore": "*.log\n.env\ndist/\ngen/\n"})
        for command in (
            "init -q -b main --template=",
            "config user.name Test",
            "config user.email test@example.invalid",
            "add -A",
            "commit -q -m Start",
            "branch release",
        ):
            assert not oracle.git(repo, *command.split())
        write(repo, {"src/upstream": "upstream\n"})
        for command in ("switch -qc upstream", "add -A", "commit -q -m Upstream", "switch -q main"):
            assert not oracle.git(repo, *command.split())
        write(repo, {"staged": "staged\n", "untracked": "mine\n", ".env": "key\n", "README.md": "# Edited\n"})
        assert not oracle.git(repo, "add", "staged")
        paths = sorted(repo.rglob("*"))
        return {path.relative_to(repo): None if path.is_dir() else path.read_bytes() for path in paths}


def _processes(folder, variable="TORTURE"):
    """Those that this trial started, known by a variable that they inherit."""
    found = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if (environment := process.environ()).get("TORTURE") == str(folder) and variable in environment:
                found.append(process)
    return found


def _end(folder):
    names = []
    while processes := _processes(folder):
        for process in processes:
            with suppress(psutil.Error):
                names.append(" ".join(process.cmdline())[-100:])
                process.kill()
    return names
