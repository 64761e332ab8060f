"""Measures Jumar beside its peers and against its targets, and writes results.json and throughput.svg."""

import argparse
import json
import os
import platform
import shutil
import statistics
from importlib.metadata import version
from pathlib import Path

from bench import chart
from bench.probe import take

NATIVE, ON_LANGGRAPH, LANGGRAPH, DBOS = "Jumar, native", "Jumar, langgraph", "LangGraph, SQLite saver", "DBOS, SQLite"
SCRIPTED, TEMPORAL, BARE = "Jumar, native, script agents", "Temporal, dev server", "limit: bare SQLite batches"
# Each with its rounds of 200, so that a run lasts some seconds.
CONTENDERS = {
    NATIVE: ("ours.native", 6),
    SCRIPTED: ("ours.scripted", 3),
    ON_LANGGRAPH: ("ours.langgraph", 1),
    LANGGRAPH: ("graph.durable", 1),
    DBOS: ("dbos_sqlite.durable", 1),
    TEMPORAL: ("temporal.durable", 1),
    "limit: LangGraph, no saver": ("graph.unsaved", 2),
    BARE: ("bare.batched", 10),
}


class Bench:
    def __init__(self, repeats, scale):
        self.repeats, self.scale = repeats, scale
        self.figures, self.targets = {}, []
        self.contenders = {
            name: each for name, each in CONTENDERS.items() if name != TEMPORAL or shutil.which("temporal")
        }
        if TEMPORAL not in self.contenders:
            print("Temporal is left out: its `temporal` program is not on PATH.")

    def compare(self, title, key, probes):
        """Every probe in turn, and then all again, so that a slow spell of the machine falls on each."""
        print(f"\n{title}", flush=True)
        runs = [{name: take(*probe) for name, probe in probes.items()} for _ in range(self.repeats)]
        rows = self.figures[title] = {}
        for name in probes:
            values = [run[name][key] for run in runs]
            row = {"median": statistics.median(values), "min": min(values), "max": max(values)}
            rows[name] = row | {"runs": [run[name] for run in runs]}
            print(f"  {name:28} {row['median']:10,.2f}   ({row['min']:,.2f} to {row['max']:,.2f})", flush=True)
        return {name: row["median"] for name, row in rows.items()}

    def once(self, title, *probe):
        print(f"\n{title}", flush=True)
        figures = self.figures[title] = take(*probe)
        print("  " + ", ".join(f"{name} {round(value, 2):,}" for name, value in figures.items()), flush=True)
        return figures

    def target(self, what, value, least=None, most=None):
        is_met = value >= least if most is None else value <= most
        wanted = f"at least {least:g}" if most is None else f"at most {most:g}"
        self.targets.append({"what": what, "value": value, "target": wanted, "met": is_met})
        print(f"  {'met   ' if is_met else 'MISSED'} {what}: {value:,.2f}, {wanted}", flush=True)

    def sized(self, count):
        return int(count * self.scale)


BASELINE = "LangGraph and git"
REAL = "Steps a second: runs of 10 commands that each change a file"


def real(bench):
    for at_once, rounds in [(1, 10), (20, 1)]:
        probes = {
            NATIVE: ("real.measure", "native", at_once, rounds),
            ON_LANGGRAPH: ("real.measure", "langgraph", at_once, rounds),
            BASELINE: ("real.measure", None, at_once, rounds),
            "native, 1,000 idle processes": ("real.measure", "native", at_once, rounds, 1000),
        }
        native, _, baseline, crowded = bench.compare(f"{REAL}, {at_once} at once", "steps_per_s", probes).values()
        bench.target(f"{NATIVE} / {BASELINE}, {at_once} at once", native / baseline, least=1)
        bench.target(f"percent of that rate beside idle processes, {at_once} at once", 100 * crowded / native, least=90)


def large(bench):
    count, megabytes = bench.sized(50_000), bench.sized(500)
    found = bench.once(f"The fixed cost of a Delivery on {count:,} files", "large.fixed_cost", count)
    bench.target("Delivery / git worktree add and remove", found["delivery_s"] / found["git_s"], most=1.5)
    for name, value in bench.once(
        f"A step that writes a file of {megabytes} MB", "large.large_file", megabytes
    ).items():
        bench.target(name, value, most=150)


THROUGHPUT = "Steps a second: 200 concurrent workflows of 10 steps"


def throughput(bench):
    probes = {name: ("throughput.measure", module, 200, rounds) for name, (module, rounds) in bench.contenders.items()}
    rate = bench.compare(THROUGHPUT, "steps_per_s", probes)
    for ours, peer, least in [
        (NATIVE, LANGGRAPH, 10),
        (NATIVE, DBOS, 20),
        (ON_LANGGRAPH, LANGGRAPH, 3),
        (SCRIPTED, LANGGRAPH, 7),
    ]:
        bench.target(f"{ours} / {peer}", rate[ours] / rate[peer], least=least)


def alone(bench):
    probes = {
        name: ("throughput.measure", module, 1, 3 if name == TEMPORAL else 20)
        for name, (module, _) in bench.contenders.items()
    }
    ms = bench.compare("Milliseconds a step: one workflow alone", "ms_per_step", probes)
    bench.target("time of native / LangGraph", ms[NATIVE] / ms[LANGGRAPH], most=1)


def flight(bench):
    count, at_200 = bench.sized(10_000), ("throughput.measure", "ours.scripted", 200, 3)
    title, many = "Steps a second, the many with 1,024 open files", f"{count:,} in flight"
    rate = bench.compare(title, "steps_per_s", {"200 in flight": at_200, many: ("load.in_flight", count)})
    bench.target("percent of the rate at 200", 100 * rate[many] / rate["200 in flight"], least=70)
    runs = bench.figures[title][many]["runs"]
    worst = {name: max(run[name] for run in runs) for name in runs[0] if name not in ("steps_per_s", "cancels")}
    print("  the worst of the runs: " + ", ".join(f"{name} {value:,.1f}" for name, value in worst.items()))
    for name, most in [("peak_mib", 1024), ("inspect_p99_ms", 100), ("cancel_p99_ms", 100), ("lag_p99_ms", 50)]:
        bench.target(name, worst[name], most=most)


def crowd(bench):
    count = bench.sized(100_000)
    found = bench.once(f"{count:,} in flight", "load.in_flight", count)
    for name, most in [("peak_mib", 2048), ("lag_max_ms", 250)]:
        bench.target(name, found[name], most=most)


def soak(bench):
    count = bench.sized(100_000)
    found = bench.once(f"A soak of {count:,}, half of them left waiting", "load.soak", count)
    for name in ("mib", "tasks", "files"):
        bench.target(f"{name} at the end / after a fifth", found[f"{name}_end"] / found[f"{name}_early"], most=1.1)
    for name in ("open", "status", "list"):
        bench.target(f"{name} / in an empty home", found[f"{name}_ratio"], most=2)


def idle(bench):
    count = bench.sized(100_000)
    found = bench.once(f"A scheduler beside {count:,} that wait", "idle.measure", count)
    bench.target("percent of a core while idle", found["idle_percent"], most=1)
    for name in ("answer", "deadline"):
        bench.target(f"seconds from the slowest {name} to the end", found[f"{name}_max_s"], most=0.5)


def long(bench):
    counts = bench.sized(1000), bench.sized(10_000)
    title = "Seconds for a loop whose every step has a 1 KB result"
    probes = {f"{count:,} steps": ("load.long_loop", count) for count in counts}
    short, longer = bench.compare(title, "seconds", probes).values()
    bench.target("seconds, for ten times the steps", longer / short, most=12)
    short, longer = (row["runs"][0]["bytes"] for row in bench.figures[title].values())
    bench.target("bytes, for ten times the steps", longer / short, most=12)


def holds(bench):
    title = "Longest hold of the host's loop: a 2.6 MB result, a template at its limit, and a long history"
    for name, value in bench.once(title, "holds.measure", bench.sized(10_000)).items():
        bench.target(name, value, most=50)


def git(bench):
    count = bench.sized(50_000)
    found = bench.once(f"A step that changes one file of {count:,}", "repositories.one_file", count)
    bench.target("step / git add -A && git write-tree", found["step_ms"] / found["git_ms"], most=2)
    for processes, each in [(1, 50), (4, 13)]:
        found = bench.once(
            f"{processes} x {each} Deliveries on one repository and home", "repositories.crowd", processes, each
        )
        bench.target("published", found["published"], least=found["of"])


def isolated(bench):
    count = bench.sized(5_000)
    probes = {"one": ("isolated.measure", 1, count), "four": ("isolated.measure", 4, count)}
    one, four = bench.compare(f"Seconds for isolated branches of 10 s, on {count:,} files", "seconds", probes).values()
    bench.target("four / one", four / one, most=1.3)


def tracing(bench):
    probes = {"off": ("throughput.measure", "ours.scripted", 200, 2), "on": ("tracing.exporting", 200, 2)}
    bench.compare(title := "Steps a second, with OTLP export", "steps_per_s", probes)
    received = min(run["spans_received_percent"] for run in bench.figures[title]["on"]["runs"])
    print(f"  at least {received:.1f}% of the spans arrived")
    found = bench.once("Exit with a hung collector", "tracing.exit_with_a_hung_collector")
    bench.target("seconds", found["seconds"], most=5)


def sandbox(bench):
    found = bench.once(
        "Milliseconds that the sandbox adds to a launch, in a repository of 5,000 files", "sandbox.launch"
    )
    for name, value in found.items():
        bench.target(name, value, most=50)


def start(bench):
    found = bench.once("Start-up", "commands.start_up")
    for name in ("help", "status"):
        bench.target(f"{name} / importing LangGraph", found[f"{name}_ms"] / found["langgraph_ms"], most=0.25)
    found = bench.once("`jumar run` of one command", "commands.one_command")
    bench.target("langgraph / native", found["langgraph_ms"] / found["native_ms"], most=1.5)


def main():
    parts = {
        part.__name__: part
        for part in (
            real,
            throughput,
            alone,
            flight,
            crowd,
            soak,
            idle,
            long,
            holds,
            git,
            large,
            isolated,
            tracing,
            sandbox,
            start,
        )
    }
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="shrink the large sizes, for a quick look")
    parser.add_argument("--out", type=Path, default=Path("bench/results"))
    arguments = parser.parse_args()
    bench = Bench(arguments.repeats, arguments.scale)
    machine = {"cores": os.cpu_count(), "load": os.getloadavg()[0], "python": platform.python_version()}
    machine |= {name: version(name) for name in ("langgraph", "dbos", "temporalio")}
    print(", ".join(f"{name} {value}" for name, value in machine.items()))
    for name in arguments.only:
        parts[name](bench)
    arguments.out.mkdir(parents=True, exist_ok=True)
    results = {"machine": machine, "figures": bench.figures, "targets": bench.targets}
    (arguments.out / "results.json").write_text(json.dumps(results, indent=1))
    if rows := bench.figures.get(THROUGHPUT):
        # The bare limit would flatten every other bar.
        drawn = {name: row for name, row in rows.items() if name != BARE}
        (arguments.out / "throughput.svg").write_text(chart.bars(THROUGHPUT, drawn))
    print(f"\n{sum(each['met'] for each in bench.targets)} of {len(bench.targets)} targets met. See {arguments.out}")


main()
