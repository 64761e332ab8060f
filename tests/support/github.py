"""GitHub on loopback, for the real `gh` and git: the part of its REST API that Jumar uses, and a bare remote.

gh treats github.localhost as it does github.com, but over plain HTTP. This server is the proxy for that name, so it
gets gh's requests as they are, and git's through TLS. It passes nothing on.
"""

import base64
import itertools
import json
import os
import re
import ssl
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from tests.support.repos import git, write

HOST = "github.localhost"
TOKEN = "ghp_" + "dummy0" * 6
PAGE = 2
"""Items on a page, whatever is asked for."""


class GitHub:
    """Has acme/app, a copy of `repo`, whose `origin` it becomes. `before` and `after` are told of each request."""

    def __init__(self, folder, repo, monkeypatch):
        self.folder, self.repo, self._monkeypatch = folder, repo, monkeypatch
        self.bare = folder / "acme/app.git"
        git(repo, "clone", "--bare", ".", self.bare)
        git(self.bare, "config", "http.receivepack", "true")
        git(repo, "remote", "add", "origin", f"https://{HOST}/acme/app.git")
        self.issue = {"state": "open", "title": "The answer is wrong", "body": "It must be 42.", **by("reporter")}
        self.comments, self.pulls, self.reviews, self.requests = [], [], [], []
        self.checks = lambda commit: []
        self.statuses = lambda commit: []
        self.logs = {}
        self.before = lambda request: None
        """May give a status to answer with."""
        self.after = lambda request: False
        """True loses the reply."""
        self._ids = itertools.count(100)
        self._tls = self._certificate()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.github = self
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        for name in list(os.environ):
            if name.lower().endswith("_proxy") or name.startswith(("GH_", "GITHUB_")):
                monkeypatch.delenv(name)
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{self._server.server_port}")
        for name, value in {"no_proxy": "127.0.0.1", "GH_TELEMETRY": "false", "GH_TOKEN": TOKEN}.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("GIT_SSL_CAINFO", str(folder / "cert.pem"))

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def log_in(self, home):
        """As `gh auth login` leaves it."""
        self._monkeypatch.delenv("GH_TOKEN")
        write(home, {".config/gh/hosts.yml": f"{HOST}:\n  user: me\n  oauth_token: {TOKEN}\n"})

    def use_ssh(self):
        """By an alias. No sshd is at hand, so this `ssh` runs the remote's command itself."""
        script = f"""#!/bin/sh
            if [ "$1" = -G ]; then echo hostname {HOST}; exit; fi
            for last; do :; done
            cd {self.folder} && exec sh -c "$last"
        """
        (write(self.folder, {"bin/ssh": script}) / "bin/ssh").chmod(0o755)
        self._monkeypatch.setenv("PATH", f"{self.folder}/bin:{os.environ['PATH']}")
        git(self.repo, "remote", "set-url", "origin", "git@work:acme/app.git")

    def commit(self, branch, files, onto=None):
        """Someone else's push. With `onto`, by force."""
        clone = self.folder / f"clone-{next(self._ids)}"
        git(self.folder, "clone", "-b", onto or branch, self.bare, clone)
        git(write(clone, files), "add", "-A")
        git(clone, "-c", "user.name=Other", "-c", "user.email=other@example.invalid", "commit", "-m", "By another")
        git(clone, "push", "--force", "origin", f"HEAD:{branch}")
        return self.tip(branch)

    def tip(self, branch, owner="acme"):
        return git(self.folder / owner / "app.git", "for-each-ref", "--format=%(objectname)", f"refs/heads/{branch}")

    def file(self, revision, name):
        return git(self.bare, "show", f"{revision}:{name}")

    def review(self, state, body, comments=(), user="owner", association="OWNER"):
        made = {"id": next(self._ids), "state": state, "body": body, "commit_id": self._head(self.pulls[0])}
        self.reviews.append(made | by(user, association) | {"comments": list(comments)})

    def answer(self, method, path, query, body):
        """A status and a value."""
        if found := re.fullmatch(r"/repos/(\w+)/app", path):
            return 200, {"full_name": f"{found[1]}/app", "default_branch": "main", "owner": {"login": found[1]}}
        match method, path.removeprefix("/repos/acme/app/").split("/"):
            case "GET", ["issues", "7"]:
                return 200, self.issue
            case "GET", ["issues", "7", "comments"]:
                return 200, self.comments
            case "POST", ["pulls"]:
                return self._open(json.loads(body))
            case "GET", ["pulls"]:
                wanted = [each for each in self.pulls[::-1] if query["state"][0] in ("all", each["state"])]
                return 200, [self._shown(each) for each in wanted if each["head"] == query["head"][0]]
            case "GET", ["pulls", number]:
                return 200, self._shown(self.pulls[int(number) - 8])
            case "GET", ["pulls", _, "reviews"]:
                return 200, self.reviews
            case "GET", ["pulls", _, "reviews", id, *comments]:
                [review] = (each for each in self.reviews if each["id"] == int(id))
                return 200, review["comments"] if comments else review
            case "GET", ["commits", commit, "check-runs"]:
                return 200, {"check_runs": self.checks(commit)}
            case "GET", ["commits", commit, "status"]:
                return 200, {"state": "pending", "statuses": self.statuses(commit)}
            case "GET", ["commits", _, "check-suites"]:
                idle = {"id": 1, "app": {"slug": "other"}, "status": "queued", "latest_check_runs_count": 0}
                return 200, {"check_suites": [idle]}
            case "GET", ["check-runs", id]:
                return 200, {"output": {"title": "Its title", "summary": self.logs[int(id)], "text": None}}
            case "GET", ["actions", "jobs", id, "logs"]:
                return 200, self.logs[int(id)]
        return 404, {"message": "Not Found"}

    def _open(self, asked):
        if any(each["head"] == asked["head"] and each["state"] == "open" for each in self.pulls):
            errors = [{"resource": "PullRequest", "code": "custom", "message": "A pull request already exists for it."}]
            return 422, {"message": "Validation Failed", "errors": errors}
        assert self._head(asked) and asked["title"]
        self.pulls.append(asked | {"number": 8 + len(self.pulls), "state": "open", "merged": False})
        return 201, self._shown(self.pulls[-1])

    def _head(self, pull):
        owner, branch = pull["head"].split(":")
        return self.tip(branch, owner)

    def _shown(self, pull):
        head = self._head(pull)
        trial = ["git", "-C", self.bare, "merge-tree", "--write-tree", pull["base"], head]
        conflicts = b"CONFLICT" in subprocess.run(trial, capture_output=True, check=False).stdout
        return {
            "mergeable_state": "dirty" if conflicts else "clean",
            "requested_reviewers": [],
            "requested_teams": [],
            **pull,
            "html_url": f"https://{HOST}/acme/app/pull/{pull['number']}",
            "base": {"ref": pull["base"]},
            "head": {"sha": head},
        }

    def _certificate(self):
        key, certificate = self.folder / "key.pem", self.folder / "cert.pem"
        command = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={HOST}".split()
        command += ["-addext", f"subjectAltName=DNS:{HOST}", "-keyout", key, "-out", certificate]
        subprocess.run(command, check=True, capture_output=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        return context


def by(user, association="NONE"):
    return {"user": {"login": user}, "author_association": association}


def job(id, conclusion):
    """A check of Actions. With no conclusion it is still running."""
    status = "completed" if conclusion else "in_progress"
    return {
        "id": id,
        "name": f"job {id}",
        "status": status,
        "conclusion": conclusion,
        "app": {"slug": "github-actions"},
    }


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(OSError):
            super().handle()

    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        with self.server.github._tls.wrap_socket(self.connection.dup(), server_side=True) as inner:
            _Handler(inner, self.client_address, self.server)
        self.close_connection = True

    def do_GET(self):
        github, url = self.server.github, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = f"{self.command} {url.path}"
        scheme, _, given = self.headers.get("Authorization", "").partition(" ")
        if (base64.b64decode(given).decode().partition(":")[2] if scheme == "Basic" else given) != TOKEN:
            return self._send(401, {"WWW-Authenticate": "Basic"}, {"message": "Bad credentials"})
        github.requests.append(request)
        if status := github.before(request):
            return self._send(status, {}, {"message": "Not now"})
        reply = self._api(url, body) if url.path.startswith("/repos/") else self._git(url, body)
        if github.after(request):
            self.close_connection = True
            return None
        return self._send(*reply)

    do_POST = do_GET

    def _api(self, url, body):
        query, headers = parse_qs(url.query), {}
        status, value = self.server.github.answer(self.command, url.path, query, body)
        items = value.get("check_runs") if isinstance(value, dict) else value
        if isinstance(items, list) and "per_page" in query:
            page = int(query.get("page", [1])[0])
            if len(items) > page * PAGE:
                headers["Link"] = f'<http://{url.netloc}{url.path}?per_page=100&page={page + 1}>; rel="next"'
            items = items[(page - 1) * PAGE : page * PAGE]
            value = {"check_runs": items} if isinstance(value, dict) else items
        return status, headers, value

    def _git(self, url, body):
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.github.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "REQUEST_METHOD": self.command,
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
        }
        done = subprocess.run(["git", "http-backend"], input=body, env=variables, capture_output=True, check=False)
        head, _, content = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return int(headers.pop("Status", "200")[:3]), headers, content

    def _send(self, status, headers, value):
        kind = "text/plain" if isinstance(value, bytes) else "application/json"
        content = value if isinstance(value, bytes) else json.dumps(value).encode()
        self.send_response(status)
        for name, text in {"Content-Type": kind, **headers, "Content-Length": len(content)}.items():
            self.send_header(name, text)
        self.end_headers()
        self.wfile.write(content)
