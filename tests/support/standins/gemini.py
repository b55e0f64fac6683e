"""A strict stand-in for Gemini's `generateContent`, on loopback. It rejects what the service rejects.

In a test:

    async with Gemini() as gemini:
        henshin.env |= gemini.env
        gemini.script(call("lookup", source="orders", key="A-1002"), decide("send_opening_hours"))

A scripted reply may also be a function of the `Request`. Once the script has run out, `otherwise`
answers; by default it goes by a few keywords, which is enough for load and failure runs. As a process:

    python -m tests.standins.gemini --port 8399 --latency 1
"""

import argparse
import asyncio
import base64
import hashlib
import json
import re
import secrets
from collections import deque
from contextlib import suppress
from typing import NamedTuple

from aiohttp import web

KEY = "stand-in-key"
MODEL = "gemini-3.8-flash"

_SCHEMA_KEYS = {
    *("$id", "$defs", "$ref", "$anchor", "type", "format", "title", "description", "enum", "items"),
    *("prefixItems", "minItems", "maxItems", "minimum", "maximum", "anyOf", "oneOf", "properties"),
    *("additionalProperties", "required"),
}
_BODY_KEYS = {"contents", "systemInstruction", "tools", "toolConfig", "generationConfig", "safetySettings"}
_STATUSES = {400: "INVALID_ARGUMENT", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED", 503: "UNAVAILABLE"}


class Reply(NamedTuple):
    body: dict | str
    status: int = 200
    delay: float = 0


class Request(NamedTuple):
    raw: bytes
    body: dict
    at: float

    @property
    def prompt(self):
        return self.body["contents"][0]["parts"][0]["text"]

    @property
    def text(self):
        """The whole request with JSON's escapes undone, for searching."""
        return json.dumps(self.body, ensure_ascii=False)

    @property
    def tools(self):
        return {
            one["name"]: one for tool in self.body.get("tools", ()) for one in tool["functionDeclarations"]
        }

    @property
    def results(self):
        """What the latest calls returned."""
        parts = self.body["contents"][-1]["parts"]
        return [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]


def _candidate(parts, finish="STOP"):
    return Reply({"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": finish}]})


def calls(*named):
    """Parallel calls, each as (name, arguments). Only the first is signed, as by the service."""
    parts = [
        {"functionCall": {"id": secrets.token_hex(4), "name": name, "args": args}} for name, args in named
    ]
    parts[0]["thoughtSignature"] = base64.b64encode(secrets.token_bytes(24)).decode()
    return _candidate(parts)


def call(name, /, **arguments):
    return calls((name, arguments))


def decide(action, reason="It fits.", **arguments):
    return call("decide", action=action, reason=reason, **({"arguments": arguments} if arguments else {}))


def draft(body, *citations):
    return call("submit_draft", body=body, citations=list(citations))


def text(words, finish="STOP"):
    return _candidate([{"text": words}], finish)


def malformed():
    return Reply({"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]})


def blocked_prompt():
    return Reply({"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}})


def error(status, message="It failed.", details=()):
    body = {"code": status, "message": message, "status": _STATUSES.get(status, "INTERNAL")}
    return Reply({"error": body | {"details": list(details)}}, status)


def rate_limited(seconds, quota="GenerateRequestsPerMinutePerProjectPerModel"):
    rpc = "type.googleapis.com/google.rpc."
    details = [
        {"@type": f"{rpc}QuotaFailure", "violations": [{"quotaId": quota}]},
        {"@type": f"{rpc}RetryInfo", "retryDelay": f"{seconds}s"},
    ]
    return error(429, "You exceeded your current quota, please check your plan and billing details.", details)


def recorded(name):
    """A reply of the real service, from ../shared/gemini. Skips the test without it."""
    from tests.support.harness import shared

    stored = json.loads(shared(f"gemini/{name}.json").read_text())
    return Reply(stored["body"], stored["status"])


def by_keywords(request):
    if "submit_draft" in request.tools:
        japanese = "# Reply language\nja" in request.prompt
        return draft("確認してご連絡します。" if japanese else "We will look into it for you.")
    if "grade" in request.tools:
        return call("grade", grade=4)
    if "final_result" in request.tools:
        return call("final_result", ready=True)
    if "decide" not in request.tools:
        return text("Done.")
    menu = request.tools["decide"]["parameters_json_schema"]["properties"]["action"]["enum"]
    mail = request.prompt.partition("# Reply language")[0]
    if mail.startswith("# Event"):
        return decide(menu[0])
    if (order := re.search(r"A-\d{4}", mail)) and "send_order_status" in menu:
        return decide("send_order_status", order_id=order[0])
    if re.search("open|hours|営業", mail, re.IGNORECASE) and "send_opening_hours" in menu:
        return decide("send_opening_hours")
    return decide("escalate", "Nothing on the menu fits.")


def _schema_fault(schema):
    if not isinstance(schema, dict):
        return None
    if unknown := schema.keys() - _SCHEMA_KEYS:
        return f'Unknown name "{min(unknown)}" in a schema.'
    if "$ref" in schema and any(not key.startswith("$") for key in schema):
        return "$ref takes no siblings."
    inner = [schema.get("items"), schema.get("additionalProperties")]
    inner += (one for key in ("properties", "$defs") for one in schema.get(key, {}).values())
    inner += (one for key in ("anyOf", "oneOf", "prefixItems") for one in schema.get(key, ()))
    return next(filter(None, map(_schema_fault, inner)), None)


def _fingerprint(signature):
    """The client sends a signature back in the URL-safe alphabet."""
    return hashlib.sha256(base64.urlsafe_b64decode(signature.replace("+", "-").replace("/", "_"))).digest()[
        :8
    ]


class Gemini:
    def __init__(self, *, port=0, latency=0, keep=True):
        self.port, self.latency, self._keep = port, latency, keep
        self.requests = []
        self.rejected = []
        """Why each request that the service would refuse was refused."""
        self.private = True
        """Whether it refuses a prompt that the service would keep."""
        self.otherwise = by_keywords
        self._script = deque()
        self._signatures = set()
        self._served = 0

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def env(self):
        return {"HENSHIN_MODEL": f"google:{MODEL}", "HENSHIN_MODEL_URL": self.url, "GEMINI_API_KEY": KEY}

    def script(self, *replies):
        self._script.extend(replies)

    async def __aenter__(self):
        app = web.Application(client_max_size=20 * 2**20)
        app.router.add_post("/{version:v1|v1beta}/models/{model}:generateContent", self._generate)
        app.router.add_get("/counts", self._counts)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port).start()
        self.port = self._runner.addresses[0][1]
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    async def _counts(self, _):
        return web.json_response({"served": self._served, "rejected": len(self.rejected)})

    async def _generate(self, http):
        raw = await http.read()
        request = Request(raw, json.loads(raw), asyncio.get_running_loop().time())
        self._served += 1
        if self._keep:
            self.requests.append(request)
        if http.headers.get("x-goog-api-key") != KEY:
            info = {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "API_KEY_INVALID"}
            reply = error(400, "API key not valid. Please pass a valid API key.", [info])
        elif http.match_info["model"] != MODEL:
            reply = error(404, f"models/{http.match_info['model']} is not found for API version v1beta.")
        elif fault := self._fault(request):
            self.rejected.append(fault)
            reply = error(400, fault)
        else:
            reply = self._script.popleft() if self._script else self.otherwise
            reply = reply(request) if callable(reply) else reply
        await asyncio.sleep(self.latency + reply.delay)
        if isinstance(reply.body, str):
            return web.Response(text=reply.body, status=reply.status)
        return web.json_response(self._completed(reply, request), status=reply.status)

    def _completed(self, reply, request):
        if reply.status != 200:
            return reply.body
        for candidate in reply.body.get("candidates", ()):
            parts = candidate.get("content", {}).get("parts", ())
            self._signatures.update(
                _fingerprint(p["thoughtSignature"]) for p in parts if "thoughtSignature" in p
            )
        read, written = len(request.text.encode()) // 4, len(json.dumps(reply.body)) // 8
        usage = {"promptTokenCount": read, "candidatesTokenCount": written, "totalTokenCount": read + written}
        return {
            "modelVersion": MODEL,
            "responseId": secrets.token_hex(8),
            "usageMetadata": usage,
        } | reply.body

    def _fault(self, request):
        body = request.body
        if unknown := body.keys() - _BODY_KEYS - {"store"}:
            return f'Unknown name "{min(unknown)}".'
        if self.private and body.get("store") is not False:
            return "The service would keep this prompt."
        if not body.get("contents") or not all(content.get("parts") for content in body["contents"]):
            return "contents.parts must not be empty."
        config = body.get("generationConfig", {})
        mode = body.get("toolConfig", {}).get("functionCallingConfig", {}).get("mode")
        if mode == "ANY" and config.get("responseMimeType") == "application/json":
            return "Forced function calling (ANY mode) with a JSON response is unsupported."
        if config.get("thinkingConfig", {}).get("thinking_level") == "MINIMAL":
            return "Thinking level MINIMAL is not supported for this model."
        schemas = [tool.get("parameters_json_schema") for tool in request.tools.values()]
        faults = map(_schema_fault, [*schemas, config.get("responseJsonSchema")])
        return next(filter(None, faults), None) or self._turn_fault(body["contents"])

    def _turn_fault(self, contents):
        """Each step of the current turn keeps its signature, and each call has its one response."""
        asked = [
            index
            for index, content in enumerate(contents)
            if content["role"] == "user" and all("text" in part for part in content["parts"])
        ]
        for index, content in enumerate(contents):
            made = [part for part in content["parts"] if "functionCall" in part]
            if not made:
                continue
            signature = made[0].get("thoughtSignature")
            current = index > max(asked, default=-1)
            if current and not (signature and _fingerprint(signature) in self._signatures):
                return "Function call is missing a thought_signature in functionCall parts."
            following = contents[index + 1]["parts"] if index + 1 < len(contents) else ()
            answers = [part["functionResponse"] for part in following if "functionResponse" in part]
            wanted = [part["functionCall"] for part in made]
            if len(answers) != len(wanted) or {(one.get("id"), one["name"]) for one in answers} != {
                (one.get("id"), one["name"]) for one in wanted
            }:
                return "The function response parts must match the function call parts."
        return None


async def _serve(port, latency):
    async with Gemini(port=port, latency=latency, keep=False) as gemini:
        print(json.dumps(gemini.env), flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Prints the settings that lead to it, then serves.")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--latency", type=float, default=0, help="seconds before each reply")
    options = parser.parse_args()
    with suppress(KeyboardInterrupt):
        asyncio.run(_serve(options.port, options.latency))
