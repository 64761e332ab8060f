"""What OpenAI and GitHub serve beside their models, so that Codex and Copilot can run on a login."""

import base64
import json
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from jumar_actors.providers.codex.provider import Codex
from tests.support.repos import write

ACCOUNT = "account-0123456789"
GITHUB_TOKEN = "gho_canary0123456789"


def serve_also(server, routes):
    """`routes` maps the end of a path to a function, which gets the body and gives a status and a JSON value."""

    class Handler(server.RequestHandlerClass):
        def do_GET(self):
            return self._route() or super().do_GET()

        def do_POST(self):
            return self._route() or super().do_POST()

        def _route(self):
            route = next((routes[end] for end in routes if self.path.partition("?")[0].endswith(end)), None)
            if route:
                status, value = route(self.rfile.read(int(self.headers["content-length"] or 0)))
                with suppress(ConnectionError):
                    self.send_response(status)
                    self.send_header("content-type", "application/json")
                    self.end_headers()
                    self.wfile.write(json.dumps(value).encode())
            return bool(route)

    server.RequestHandlerClass = Handler


class ChatGpt:
    """Logs the user in, with a token that ends in `life` seconds. Each refresh token is good for one use."""

    def __init__(self, stage, life):
        server = stage.server
        backend = f"{server.url}/backend-api"
        settings = {
            "api_key_env": None,
            "login": True,
            "command": [*Codex().locate(Codex.settings_type()), "-c", f'chatgpt_base_url="{backend}"'],
            "env": {"CODEX_REFRESH_TOKEN_URL_OVERRIDE": f"{server.url}/oauth/token"},
        }
        self.refreshes = []
        self.serial = 0
        self.is_down = False
        account = {"id": ACCOUNT, "workspace_backend_origin": "NO_CONSTRAINT"}
        routes = {
            "/oauth/token": self._renew,
            "/accounts/check": lambda _: (200, {"accounts": [account | {"account_routing_override": "NO_CONSTRAINT"}]}),
        }
        serve_also(server, routes | dict.fromkeys(("/models", "/settings/user"), _absent))
        stage.configure(**settings)
        tokens = self._tokens(life) | {"account_id": ACCOUNT}
        login = {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": datetime.now(UTC).isoformat()}
        self.file = write(Path.home(), {".codex/auth.json": json.dumps(login)}) / ".codex/auth.json"

    def _tokens(self, life):
        end = int(time.time() + life)
        about = {"chatgpt_account_id": ACCOUNT, "chatgpt_plan_type": "plus", "chatgpt_user_id": "user-1"}
        claims = {"exp": end, "iat": end - 10 * 86_400, "https://api.openai.com/auth": about}
        parts = (json.dumps(part).encode() for part in ({"alg": "none"}, claims, self.serial))
        self.token = ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)
        return {"id_token": self.token, "access_token": self.token, "refresh_token": f"refresh-canary-{self.serial}"}

    def _renew(self, body):
        if self.is_down:
            return 503, {}
        self.refreshes.append(given := json.loads(body)["refresh_token"])
        if given != f"refresh-canary-{self.serial}":
            return 401, {"error": {"code": "refresh_token_reused", "message": "It has already been used."}}
        self.serial += 1
        return 200, self._tokens(10 * 86_400)


class GitHub:
    """Copilot is led here by the variable that the tests of its SDK use."""

    def __init__(self, stage, **settings):
        server = stage.server
        stage.configure(base_url=None, env={"COPILOT_DEBUG_GITHUB_API_URL": server.url}, **settings)
        self.status = 200
        endpoints = {"api": server.url, "telemetry": server.url}
        user = {"login": "me", "copilot_plan": "individual_pro", "endpoints": endpoints}
        self.models = ["gpt-4.1", "m-1", "claude-sonnet-5"]
        routes = {
            "/user": lambda _: (self.status, user if self.status == 200 else {"message": "Bad credentials"}),
            "/models": lambda _: (200, {"data": list(map(_model, self.models))}),
        }
        serve_also(server, routes | dict.fromkeys(("/managed_settings", "/team_customizations"), _absent))


def _absent(_):
    return 404, {}


def _model(name):
    supports = {"tool_calls": True, "streaming": True, "reasoning_effort": ["low", "medium", "high", "xhigh"]}
    limits = {"max_context_window_tokens": 128_000, "max_prompt_tokens": 100_000, "max_output_tokens": 16_000}
    capabilities = {"type": "chat", "supports": supports, "limits": limits}
    about = {"model_picker_enabled": True, "policy": {"state": "enabled"}, "supported_endpoints": ["/chat/completions"]}
    return {"id": name, "name": name, "capabilities": capabilities, **about}
