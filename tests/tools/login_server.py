#!/usr/bin/env python3
"""A stand-in for the login services of Claude Code and Codex.

usage: login_server.py FOLDER -- COMMAND...

Runs under model_server.py, whose scratch HOME and empty network it relies on. It gives
both CLIs a dummy login that is due for a refresh, and is COMMAND's proxy: it answers for
the two services itself, with a certificate that it makes in FOLDER, and forwards nothing.

A refresh token works once. FOLDER/refreshes gets a line for each use: the token, and
"granted" or "refused". FOLDER/current holds the one that works now. Until FOLDER/armed
exists, every refresh fails as in an outage, so that a status command spends no token.
"""

from __future__ import annotations

import base64
import json
import os
import ssl
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

HOSTS = ("platform.claude.com", "auth.openai.com")
SCOPES = ["user:inference", "user:profile"]
LIFETIME = 86400
# Seconds for which a granted refresh waits for a rival, who finds the token spent.
RIVAL_WAIT = 2


def jwt(expiry: float) -> str:
    account = {"chatgpt_account_id": "dummy", "chatgpt_plan_type": "plus", "chatgpt_user_id": "dummy"}
    parts = [{"alg": "none"}, {"exp": int(expiry), "https://api.openai.com/auth": account}, {}]
    return ".".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts)


def log_in(token: str) -> None:
    claude = {"accessToken": jwt(1), "refreshToken": token, "expiresAt": 1, "scopes": SCOPES, "subscriptionType": "max"}
    codex = {"id_token": jwt(1), "access_token": jwt(1), "refresh_token": token, "account_id": "dummy"}
    for name, login in {
        ".claude/.credentials.json": {"claudeAiOauth": claude},
        ".codex/auth.json": {"auth_mode": "chatgpt", "tokens": codex, "last_refresh": "2020-01-01T00:00:00Z"},
    }.items():
        (Path.home() / name).parent.mkdir(exist_ok=True)
        (Path.home() / name).write_text(json.dumps(login))
    # The model server reads only plain JSON.
    with (Path.home() / ".codex/config.toml").open("a") as config:
        print("features.enable_request_compression = false\nfeatures.apps = false", file=config)


class Server(ThreadingHTTPServer):
    def __init__(self, folder: Path) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.certificate = folder, folder / "certificate.pem"
        self.lock, self.rival = threading.Lock(), threading.Event()
        names = "subjectAltName=" + ",".join(f"DNS:{host}" for host in HOSTS)
        subprocess.run(
            ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
            + ["-subj", "/CN=dummy", "-addext", names, "-addext", "basicConstraints=critical,CA:FALSE"]
            + ["-keyout", str(folder / "key.pem"), "-out", str(self.certificate)],
            check=True,
            capture_output=True,
        )
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(self.certificate, folder / "key.pem")
        (folder / "current").write_text("token")

    def spend(self, token: str) -> str | None:
        """The token that takes its place, unless it was spent already."""
        with self.lock, (self.folder / "refreshes").open("a") as log:
            is_current = token == (self.folder / "current").read_text()
            print(token, "granted" if is_current else "refused", file=log)
            if not is_current:
                self.rival.set()
                return None
            (self.folder / "current").write_text(f"{token}-next")
        self.rival.wait(RIVAL_WAIT)
        return f"{token}-next"


class Handler(BaseHTTPRequestHandler):
    server: Server

    def log_message(self, format: str, *args: Any) -> None:
        """Keeps stderr quiet."""

    def do_CONNECT(self) -> None:
        if self.path.partition(":")[0] not in HOSTS:
            return self.answer(403, {})
        self.send_response(200)
        self.end_headers()
        with self.server.tls.wrap_socket(self.connection, server_side=True) as inner:
            Handler(inner, self.client_address, self.server)

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if not (self.server.folder / "armed").exists():
            return self.answer(503, {})
        token = self.server.spend(request["refresh_token"])
        if token is None and self.headers["host"] == HOSTS[0]:
            return self.answer(400, {"error": "invalid_grant"})
        if token is None:
            return self.answer(401, {"error": {"code": "refresh_token_reused"}})
        access = jwt(time.time() + LIFETIME)
        tokens = {"access_token": access, "id_token": access, "refresh_token": token}
        self.answer(200, tokens | {"expires_in": LIFETIME, "scope": " ".join(SCOPES)})

    def answer(self, status: int, body: dict[str, Any]) -> None:
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)


def main() -> int:
    if len(sys.argv) < 4 or not (Path.home() / ".model-server").exists():
        sys.exit(__doc__)
    with Server(Path(sys.argv[1])) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        log_in("token")
        env = {name: value for name, value in os.environ.items() if not name.endswith("_API_KEY")}
        env["HTTPS_PROXY"] = f"http://127.0.0.1:{server.server_port}"
        env["NODE_EXTRA_CA_CERTS"] = env["CODEX_CA_CERTIFICATE"] = str(server.certificate)
        return subprocess.call(sys.argv[3:], env=env)


if __name__ == "__main__":
    sys.exit(main())
