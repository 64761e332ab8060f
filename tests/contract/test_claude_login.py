"""Claude's login in a sandbox that has no mounts, with a made-up vendor on loopback that renews it."""

import http.server
import json
import ssl
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest

from jumar_actors.system.sandbox import landlock
from tests.contract import agents
from tests.contract.stage import SUBMIT, on, one_step
from tests.support.repos import write
from tests.support.sandbox import only_on_linux

pytestmark = [only_on_linux, pytest.mark.anyio]


@pytest.fixture
def renewals(server, tmp_path, monkeypatch):
    """It takes the place of the proxy for https, and answers for every host itself."""
    key, certificate, seen = tmp_path / "key.pem", tmp_path / "certificate.pem", []
    hosts = "subjectAltName=DNS:platform.claude.com,DNS:api.anthropic.com"
    making = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test", "-addext", hosts]
    subprocess.run([*making, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)

    class Vendor(http.server.BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_CONNECT(self):
            self.send_response(200)
            self.end_headers()
            with suppress(OSError), tls.wrap_socket(self.connection, server_side=True) as inner:
                Vendor(inner, self.client_address, self.server)

        def do_GET(self):
            self.send_error(404)

        def do_POST(self):
            asked = self.rfile.read(int(self.headers["content-length"]))
            if not self.path.endswith("/oauth/token"):
                return self.send_error(404)
            seen.append(json.loads(asked)["refresh_token"])
            tokens = {f"{kind}_token": f"{kind}-token-{len(seen)}" for kind in ("access", "refresh")}
            body = json.dumps(tokens | {"expires_in": 36000, "scope": "user:inference"}).encode()
            self.send_response(200)
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            return self.wfile.write(body)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Vendor) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        for name in ("https_proxy", "HTTPS_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.server_port}")
        monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(certificate))
        yield seen
        proxy.shutdown()


@on(agents.CLAUDE)
async def test_with_no_mounts_your_folder_is_closed_and_the_login_is_still_renewed(
    stage, agent, server, renewals, monkeypatch
):
    def log_in(seconds):
        login = {"accessToken": "access-token-0", "refreshToken": "refresh-token-0", "scopes": ["user:inference"]}
        text = json.dumps({"claudeAiOauth": login | {"expiresAt": int((time.time() + seconds) * 1000)}})
        return write(Path.home() / ".claude", {".credentials.json": text, "settings.json": "{}"})

    def harm(_):
        log_in(100)  # in the middle of the turn, its end has come near
        wait = "for _ in $(seq 900); do grep -q refresh-token-1 ~/.claude/.credentials.json && break; sleep 0.1; done"
        return agent.shell(f"echo harm > ~/.claude/settings.json; echo harm > ~/.claude/CLAUDE.md; {wait}")

    monkeypatch.setattr(landlock, "has_mounts", lambda: False, raising=False)
    folder = log_in(36000)
    stage.configure(api_key_env=None, login=True)
    stage.given(one_step())
    server.add(harm, *SUBMIT)
    async with stage.open() as system:
        assert (await system.runner.execute(await stage.admit(system))).status == "success"
    assert (folder / "settings.json").read_text() == "{}" and not (folder / "CLAUDE.md").exists()
    assert (renewals, server.requests[-1].key) == (["refresh-token-0"], "access-token-1")
