"""Slack's Web API and Socket Mode on loopback. It rejects what Slack is known to reject.

    async with Slack() as slack:
        henshin.env |= slack.env
        slack.fail("chat.postMessage", 429, 500, "hang", "drop")   # the next four calls
        slack.outage = "hang"                                      # every call, until it is None
        slack.broken = {"C0BILLING": "is_archived"}                # every call about that channel
        await slack.click(card, "approve")

`rejected` lists each call that broke a rule, so a test can end with `assert not slack.rejected`.
"""

import asyncio
import json
import math
import time
from collections import defaultdict, deque
from itertools import count

from aiohttp import WSMsgType, web

from tests.support.standins.slack_rules import Rejected, check_message, check_view, require

BOT_TOKEN, APP_TOKEN = "xoxb-test", "xapp-test"
CHANNEL, APPROVER, BOT = "C0SUPPORT", "U0APPROVER", "U0HENSHIN"
BURST = 3
PAGE = 15


class Slack:
    def __init__(self, *, posts_per_second=1, deadline=3):
        """`deadline` is the life of a trigger id, and the time for an acknowledgement."""
        self.posts_per_second, self.deadline = posts_per_second, deadline
        self.channels = {CHANNEL}
        self.messages, self.ephemerals, self.views, self.statuses = [], [], [], []
        self.files, self.calls, self.rejected, self.sockets = {}, [], [], []
        self.outage = None
        self.broken = {}
        self.retry_after = 1
        self._script = defaultdict(deque)
        self._numbers = count(1)
        self._tickets, self._triggers, self._acks, self._daily_budget = set(), {}, {}, {}
        self._closing = asyncio.Event()

    async def __aenter__(self):
        app = web.Application(client_max_size=100 << 20)
        app.router.add_route("*", "/api/{method}", self._api)
        app.router.add_post("/upload/{file}", self._upload)
        app.router.add_get("/link/{ticket}", self._link)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.env = {
            "SLACK_BOT_TOKEN": BOT_TOKEN,
            "SLACK_APP_TOKEN": APP_TOKEN,
            "HENSHIN_SLACK_CHANNEL": CHANNEL,
            "HENSHIN_SLACK_URL": f"{self.url}/api",
        }
        return self

    async def __aexit__(self, *_):
        self._closing.set()
        await self.cut_sockets()
        await self._runner.cleanup()

    def fail(self, method, *ways):
        """A way is an HTTP status, an error code, "hang", or "drop": it takes effect but is not answered."""
        self._script[method].extend(ways)

    def called(self, method):
        """The time of each call."""
        return [at for name, at in self.calls if name == method]

    def thread(self, message):
        return [one for one in self.messages if one.get("thread_ts") == message["ts"]]

    def say(self, text, user=APPROVER, thread_ts=None):
        """A person's message, which does not count towards the app's rate."""
        return self._store(channel=CHANNEL, user=user, text=text, thread_ts=thread_ts)

    # What people do. Each returns the acknowledgement's payload.

    async def click(self, message, action_id, user=APPROVER):
        (button,) = [one for one in buttons(message) if one["action_id"] == action_id]
        container = {"type": "message", "message_ts": message["ts"], "thread_ts": message.get("thread_ts")}
        payload = {"type": "block_actions", "channel": {"id": message["channel"]}, "actions": [button]}
        payload |= {"container": _present(container), "message": message, "trigger_id": self._trigger()}
        return await self.send("interactive", payload | {"user": {"id": user}, "team": {"id": "T0TEAM"}})

    async def submit(self, view, user=APPROVER, **typed):
        """Inputs are named by block id, and keep their initial value unless given."""
        assert "submit" in view, "the modal has no submit button"
        values = {}
        for block in (one for one in view["blocks"] if one["type"] == "input"):
            element, name = block["element"], block["block_id"]
            if element["type"] == "plain_text_input":
                state = {"value": typed.pop(name, element.get("initial_value"))}
                assert state["value"] or block.get("optional"), f"{name} is required"
                assert len(state["value"] or "") <= element.get("max_length", 3000)
            else:
                wanted = typed.pop(name, element.get("initial_option", {}).get("value"))
                (option,) = [one for one in element["options"] if one["value"] == wanted]
                state = {"selected_option": option}
            values[name] = {element["action_id"]: {"type": element["type"], **state}}
        assert not typed, f"the modal has no input {typed}"
        payload = {"type": "view_submission", "user": {"id": user}, "team": {"id": "T0TEAM"}}
        ack = await self.send("interactive", payload | {"view": view | {"state": {"values": values}}})
        assert set(ack.get("errors", ())) <= set(values), "an error must name an input block"
        return ack

    async def command(self, text, user=APPROVER):
        payload = {"command": "/henshin", "text": text, "user_id": user, "channel_id": CHANNEL}
        return await self.send("slash_commands", payload | {"trigger_id": self._trigger()})

    async def mention(self, text, user=APPROVER, thread_ts=None, event_id=None):
        """Returns the person's message. Repeat an `event_id` for Slack's retry."""
        message = self.say(f"<@{BOT}> {text}", user, thread_ts)
        payload = {"type": "event_callback", "team_id": "T0TEAM", "event": message | {"type": "app_mention"}}
        await self.send("events_api", payload | {"event_id": event_id or f"Ev{next(self._numbers)}"})
        return message

    async def send(self, kind, payload):
        """To one of the connections, in turn. Raises TimeoutError without an acknowledgement in time."""
        async with asyncio.timeout(45):
            while not self.sockets:
                await asyncio.sleep(0.05)
        number = next(self._numbers)
        ack = self._acks[f"envelope-{number}"] = asyncio.get_running_loop().create_future()
        frame = {"type": kind, "envelope_id": f"envelope-{number}", "payload": payload}
        self.sockets.append(self.sockets.pop(0))
        await self.sockets[-1].send_json(frame | {"accepts_response_payload": kind != "events_api"})
        return await asyncio.wait_for(ack, self.deadline)

    async def cut_sockets(self):
        for socket in list(self.sockets):
            await socket.close()

    # The server.

    async def _link(self, request):
        if request.match_info["ticket"] not in self._tickets or len(self.sockets) >= 10:
            return web.Response(status=403)
        self._tickets.remove(request.match_info["ticket"])
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "hello", "num_connections": len(self.sockets) + 1})
        self.sockets.append(socket)
        try:
            async for frame in socket:
                ack = frame.json() if frame.type == WSMsgType.TEXT else {}
                if (waiting := self._acks.pop(ack.get("envelope_id"), None)) and not waiting.done():
                    waiting.set_result(ack.get("payload", {}))
        finally:
            self.sockets.remove(socket)
        return socket

    async def _upload(self, request):
        self.files[request.match_info["file"]]["content"] = await request.read()
        return web.Response(text="OK")

    async def _api(self, request):
        method = request.match_info["method"]
        self.calls.append((method, time.monotonic()))
        body = await request.json() if request.content_type == "application/json" else await request.post()
        way = self.outage or (self._script[method].popleft() if self._script[method] else None)
        if way == "hang":
            await self._closing.wait()
        if way == 429:
            return _limited(self.retry_after)
        if isinstance(way, int):
            return web.Response(status=way, text="<html>Server error</html>", content_type="text/html")
        if way not in (None, "drop"):
            return web.json_response({"ok": False, "error": way})
        arguments = {**request.query, **body}
        try:
            token = APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN
            require(request.headers.get("Authorization") == f"Bearer {token}", "invalid_auth")
            require(hasattr(self, name := f"_{method.replace('.', '_')}"), "unknown_method")
            channel = arguments.get("channel") or arguments.get("channel_id") or CHANNEL
            require(channel in self.channels, "channel_not_found")
            if method != "apps.connections.open":
                require(channel not in self.broken, self.broken.get(channel))
            if method == "chat.postMessage" and (wait := self._too_fast(channel)):
                self.rejected.append((method, "ratelimited", ""))
                return _limited(wait)
            answer = {"ok": True, **(getattr(self, name)(arguments) or {})}
        except Rejected as rejected:
            self.rejected.append((method, *rejected.args))
            answer = {"ok": False, "error": rejected.args[0]}
        if way == "drop":
            request.transport.abort()
        return web.json_response(answer)

    def _too_fast(self, channel):
        now = time.monotonic()
        left, at = self._daily_budget.get(channel, (BURST, now))
        left = min(BURST, left + (now - at) * self.posts_per_second)
        self._daily_budget[channel] = (left - 1 if left >= 1 else left, now)
        return 0 if left >= 1 else math.ceil((1 - left) / self.posts_per_second)

    def _trigger(self):
        self._triggers[trigger := f"trigger-{next(self._numbers)}"] = time.monotonic()
        return trigger

    def _store(self, **fields):
        message = _present(fields) | {"ts": f"{int(time.time())}.{next(self._numbers):06d}"}
        self.messages.append(message)
        return message

    def _message(self, channel, ts, error="message_not_found"):
        found = [one for one in self.messages if (one["channel"], one["ts"]) == (channel, ts)]
        require(found, error)
        return found[0]

    def _auth_test(self, _):
        return {"team": "Aozora", "team_id": "T0TEAM", "user": "henshin", "user_id": BOT}

    def _apps_connections_open(self, _):
        self._tickets.add(ticket := str(next(self._numbers)))
        return {"url": f"{self.url.replace('http', 'ws')}/link/{ticket}"}

    def _chat_postMessage(self, arguments):
        check_message(arguments)
        if arguments.get("thread_ts"):
            self._message(arguments["channel"], arguments["thread_ts"], "thread_not_found")
        if "." in arguments.get("metadata", {}).get("event_type", ""):
            del arguments["metadata"]
        message = self._store(**arguments, user=BOT)
        return {"channel": message["channel"], "ts": message["ts"], "message": message}

    def _chat_update(self, arguments):
        check_message(arguments)
        self._message(arguments["channel"], arguments["ts"]).update(arguments)

    def _chat_delete(self, arguments):
        self.messages.remove(self._message(arguments["channel"], arguments["ts"]))

    def _chat_postEphemeral(self, arguments):
        check_message(arguments)
        require(arguments.get("user"), "user_not_in_channel")
        self.ephemerals.append(arguments)

    def _agents_sessions_setStatus(self, arguments):
        require(arguments["status"] in ("active", "processing", "suspended", "closed"), "invalid_status")
        self._message(arguments["channel_id"], arguments["thread_ts"], "invalid_thread_ts")
        self.statuses.append(arguments)

    def _assistant_threads_setStatus(self, arguments):
        self._message(arguments["channel_id"], arguments["thread_ts"], "invalid_thread_ts")
        self.statuses.append(arguments)

    def _views_open(self, arguments):
        given = self._triggers.pop(arguments["trigger_id"], None)
        require(given, "invalid_trigger_id")
        require(time.monotonic() - given <= self.deadline, "expired_trigger_id")
        check_view(arguments["view"])
        self.views.append(arguments["view"])

    def _conversations_history(self, arguments):
        shown = [one for one in self.messages if "thread_ts" not in one or one.get("reply_broadcast")]
        return self._page(reversed(shown), arguments)

    def _conversations_replies(self, arguments):
        first = self._message(arguments["channel"], arguments["ts"], "thread_not_found")
        return self._page([first, *self.thread(first)], arguments)

    def _page(self, messages, arguments):
        hidden = () if arguments.get("include_all_metadata") in ("1", "true") else ("metadata",)
        found = [
            {key: value for key, value in one.items() if key not in hidden}
            for one in messages
            if one["channel"] == arguments["channel"] and float(one["ts"]) > float(arguments.get("oldest", 0))
        ]
        start = int(arguments.get("cursor", 0))
        end = start + min(PAGE, int(arguments.get("limit", 100)))
        cursor = str(end) if end < len(found) else ""
        return {"messages": found[start:end], "response_metadata": {"next_cursor": cursor}}

    def _files_getUploadURLExternal(self, arguments):
        require(arguments.get("filename") and int(arguments.get("length", 0)) > 0, "invalid_arguments")
        file = f"F{next(self._numbers):08d}"
        self.files[file] = {"id": file, "name": arguments["filename"], "size": int(arguments["length"])}
        return {"file_id": file, "upload_url": f"{self.url}/upload/{file}"}

    def _files_completeUploadExternal(self, arguments):
        shared = []
        for named in json.loads(arguments["files"]):
            file = self.files.get(named["id"], {})
            require(
                "title" not in file and len(file.get("content", "")) == file.get("size"), "file_not_found"
            )
            file["title"] = named.get("title", "")
            shared.append({key: file[key] for key in ("id", "name", "title")})
        if channel := arguments.get("channel_id"):
            text, thread_ts = arguments.get("initial_comment", ""), arguments.get("thread_ts")
            self._store(channel=channel, user=BOT, text=text, thread_ts=thread_ts, files=shared)
        return {"files": shared}

    def _files_delete(self, arguments):
        require(self.files.pop(arguments["file"], None), "file_not_found")


def buttons(message):
    blocks = message.get("blocks", ())
    return [one for block in blocks if block["type"] == "actions" for one in block["elements"]]


def _present(fields):
    return {key: value for key, value in fields.items() if value is not None}


def _limited(seconds):
    body = {"ok": False, "error": "ratelimited"}
    return web.json_response(body, status=429, headers={"Retry-After": str(seconds)})
