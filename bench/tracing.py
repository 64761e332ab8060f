"""What OpenTelemetry costs, with a receiver on loopback in another process."""

import os
import socket
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

from bench import commands, throughput, workloads
from bench.contenders import STEPS


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

        body = self.rfile.read(int(self.headers["content-length"]))
        if self.path.endswith("traces"):
            sent = ExportTraceServiceRequest.FromString(body).resource_spans
            print(sum(len(scope.spans) for each in sent for scope in each.scope_spans), flush=True)
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


async def exporting(folder, concurrent, rounds):
    with subprocess.Popen([sys.executable, "-m", "bench.tracing"], stdout=subprocess.PIPE, text=True) as receiver:
        try:
            os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://127.0.0.1:{int(receiver.stdout.readline())}"
            figures = await throughput.measure(folder, "ours.scripted", concurrent, rounds)
        finally:
            receiver.terminate()
        received = sum(map(int, receiver.stdout))
    made = (concurrent * rounds + min(concurrent, throughput.WARM_UP)) * (4 * STEPS + 3)
    return figures | {"spans_received_percent": 100 * received / made}


async def exit_with_a_hung_collector(folder):
    """From the last step's end to the exit of the process."""
    _, agent = workloads.chain(folder)
    subprocess.run(["git", "init", "-q", folder / "repo"], check=True)
    identity = ["-c", "user.name=Bench", "-c", "user.email=bench@example.invalid"]
    subprocess.run(["git", *identity, "commit", "-q", "--allow-empty", "-m", "Start"], cwd=folder / "repo", check=True)
    with socket.create_server(("127.0.0.1", 0)) as hung:
        endpoint = f"http://127.0.0.1:{hung.getsockname()[1]}"
        env = os.environ | {"JUMAR_HOME": str(folder / "home"), "OTEL_EXPORTER_OTLP_ENDPOINT": endpoint}
        command = commands.jumar("run", folder / "chain.yaml", "--repo", folder / "repo", "--agent", agent)
        with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as run:
            next(line for line in run.stderr if "-> success" in line)
            ended = time.perf_counter()
            assert run.wait() == 0
    return {"seconds": time.perf_counter() - ended}


if __name__ == "__main__":
    server = HTTPServer(("127.0.0.1", 0), Receiver)
    print(server.server_port, flush=True)
    server.serve_forever()
