"""An OAuth2 provider on loopback: codes with PKCE, refresh tokens that rotate, and token introspection."""

import base64
import hashlib
import json
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from henshin_runtime.mailboxes.oauth import Grant

CLIENT_ID, CLIENT_SECRET = "client-1", "client-secret-1"


class OAuthServer:
    def __init__(self):
        self.codes, self.refresh_tokens, self.access_tokens = {}, {}, {}
        provider = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
                answer = provider.token(form) if self.path == "/token" else provider.introspect(form)
                body = json.dumps(answer).encode()
                self.send_response(400 if "error" in answer else 200)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def consent(self, url, user):
        """What a person does in the browser. Returns the address that it ends at."""
        asked = dict(parse_qsl(urlsplit(url).query))
        assert (asked["response_type"], asked["code_challenge_method"]) == ("code", "S256")
        assert asked["client_id"] == CLIENT_ID
        code = f"4/{secrets.token_hex(8)}"
        self.codes[code] = (user, asked["code_challenge"], asked["redirect_uri"])
        return f"{asked['redirect_uri']}/?{urlencode({'code': code, 'state': asked['state']})}"

    def grant(self, user):
        """What a finished sign-in leaves."""
        token = secrets.token_hex(8)
        self.refresh_tokens[token] = user
        return Grant(
            token_url=f"{self.url}/token",
            client_id=CLIENT_ID,
            client_secret=CLIENT_SECRET,
            refresh_token=token,
        )

    def token(self, form):
        if (form.get("client_id"), form.get("client_secret")) != (CLIENT_ID, CLIENT_SECRET):
            return {"error": "invalid_client"}
        user = None
        if form["grant_type"] == "refresh_token":
            # As at Microsoft, a refresh token that has been replaced goes on working for a while.
            user = self.refresh_tokens.get(form["refresh_token"])
        elif form["grant_type"] == "authorization_code" and form["code"] in self.codes:
            owner, *asked = self.codes.pop(form["code"])
            proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
            user = owner if asked == [proof.decode().rstrip("="), form["redirect_uri"]] else None
        if not user:
            return {"error": "invalid_grant"}
        access = secrets.token_hex(16)
        self.access_tokens[access] = user
        return {"access_token": access, "expires_in": 3600, "refresh_token": self.grant(user).refresh_token}

    def introspect(self, form):
        user = self.access_tokens.get(form.get("token"))
        return {"active": "true", "email": user} if user else {"active": "false"}
