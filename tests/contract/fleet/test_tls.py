"""The development server has no TLS, so a proxy on loopback stands before it and demands a client's certificate."""

import os
import shutil
import ssl
import subprocess
from contextlib import suppress

import anyio
import anyio.to_thread
import pytest
from anyio.abc import SocketAttribute
from anyio.streams.tls import TLSListener

from tests.support.programs import require


def certificate(folder, name):
    key, cert = folder / f"{name}.key", folder / f"{name}.pem"
    command = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name}".split()
    extensions = ["-addext", f"subjectAltName=DNS:{name}", "-addext", "basicConstraints=critical,CA:FALSE"]
    program = require(shutil.which("openssl"), "openssl")
    subprocess.run([program, *command, *extensions, "-keyout", key, "-out", cert], check=True, capture_output=True)
    return str(cert), str(key)


async def relay(source, sink, scope):
    with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError, OSError):
        async for data in source:
            await sink.send(data)
    scope.cancel()


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_temporal_s_variables_set_up_mutual_tls(fleet, lab, tmp_path):
    server, client = certificate(tmp_path, "temporal.test"), certificate(tmp_path, "client.test")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=client[0])
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_cert_chain(*server)
    context.set_alpn_protocols(["h2"])

    async def forward(outer):
        inner = await anyio.connect_tcp("127.0.0.1", fleet.server.port)
        async with outer, inner, anyio.create_task_group() as both:
            both.start_soon(relay, outer, inner, both.cancel_scope)
            both.start_soon(relay, inner, outer, both.cancel_scope)

    plain = await anyio.create_tcp_listener(local_host="127.0.0.1")
    trusting = {
        "TEMPORAL_ADDRESS": f"127.0.0.1:{plain.extra(SocketAttribute.local_port)}",
        "TEMPORAL_TLS_SERVER_NAME": "temporal.test",
        "TEMPORAL_TLS_SERVER_CA_CERT_PATH": server[0],
    }
    known = trusting | {"TEMPORAL_TLS_CLIENT_CERT_PATH": client[0], "TEMPORAL_TLS_CLIENT_KEY_PATH": client[1]}

    async def listing(settings, expect):
        env = os.environ | settings
        return await anyio.to_thread.run_sync(lambda: lab.json("list", "--fleet", env=env, expect=expect))

    async with TLSListener(plain, context, standard_compatible=False) as listener, anyio.create_task_group() as tasks:
        tasks.start_soon(listener.serve, forward)
        assert await listing(known, 0) == {"deliveries": [], "more": False}
        assert (await listing(trusting, 2))["error"]["code"] == "server_unreachable"
        tasks.cancel_scope.cancel()
