"""Other providers' real clients, against a loopback server that speaks each one's wire format."""

import json
import sys

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from henshin_cli.playbook.folder import read_playbook
from henshin_cli.sample import SAMPLE
from henshin_contracts import Mail
from henshin_decision_agent.decide.decider import Decider
from henshin_decision_agent.evaluation.offline import offline_decider
from henshin_runtime.errors import Misconfigured

STEPS = [
    ("lookup", {"source": "orders", "key": "A-1002"}),
    ("decide", {"action": "send_order_status", "reason": "Asked.", "arguments": {"order_id": "A-1002"}}),
]


def openai(name, arguments):
    made = {"id": name, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    choice = {
        "index": 0,
        "finish_reason": "tool_calls",
        "message": {"role": "assistant", "tool_calls": [made]},
    }
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    return {
        "id": "1",
        "object": "chat.completion",
        "created": 1,
        "model": "own",
        "choices": [choice],
        "usage": usage,
    }


def responses(name, arguments):
    made = {"type": "function_call", "id": f"fc_{name}", "call_id": name, "name": name}
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    reply = {"id": "resp_1", "object": "response", "created_at": 1, "model": "gpt-6", "status": "completed"}
    return reply | {"output": [made | {"arguments": json.dumps(arguments)}], "usage": usage}


def anthropic(name, arguments):
    content = [{"type": "tool_use", "id": name, "name": name, "input": arguments}]
    message = {"id": "1", "type": "message", "role": "assistant", "model": "own", "content": content}
    return message | {"stop_reason": "tool_use", "usage": {"input_tokens": 100, "output_tokens": 10}}


def bedrock(name, arguments):
    message = {
        "role": "assistant",
        "content": [{"toolUse": {"toolUseId": name, "name": name, "input": arguments}}],
    }
    usage = {"inputTokens": 100, "outputTokens": 10, "totalTokens": 110}
    return {"output": {"message": message}, "stopReason": "tool_use", "usage": usage}


AWS = {"AWS_REGION": "us-east-1", "AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "secret"}


@pytest.mark.parametrize(
    ("model", "path", "reply", "keys"),
    [
        ("openai:qwen3:8b", "/chat/completions", openai, {}),
        ("openai:gpt-6", "/responses", responses, {"OPENAI_API_KEY": "key"}),
        ("anthropic:claude-sonnet-5-5", "/v1/messages", anthropic, {"ANTHROPIC_API_KEY": "key"}),
        ("bedrock:us.anthropic.claude-sonnet-4-5-20250929-v1:0", "/model/{id}/converse", bedrock, AWS),
    ],
)
async def test_a_setting_alone_switches_the_provider(model, path, reply, keys):
    pytest.importorskip({"bedrock": "boto3", "responses": "openai"}.get(reply.__name__, reply.__name__))
    bodies = []

    async def answer(request):
        bodies.append(await request.text())
        if len(bodies) == 1:
            return web.json_response(
                {"error": {"message": "Busy."}}, status=429, headers={"Retry-After": "1"}
            )
        return web.json_response(reply(*STEPS[len(bodies) - 2]))

    app = web.Application()
    app.router.add_post(path, answer)
    async with Server(app, host="127.0.0.1") as server:
        folder = SAMPLE / "playbook"
        env = {
            "HENSHIN_MODEL": model,
            "HENSHIN_MODEL_URL": str(server.make_url("")),
            "HENSHIN_PLAYBOOK": str(folder),
        }
        decide = offline_decider(read_playbook(folder), env | keys)
        choice, how = await decide(
            Mail(reply_to="alex@example.org", text="Where is A-1002? alex@example.org")
        )
    assert (choice.action, choice.arguments) == ("send_order_status", {"order_id": "A-1002"}), choice.reason
    assert (how.decider, how.usage.requests, how.usage.input_tokens) == (model, 2, 200)
    assert len(bodies) == 3
    assert all("[EMAIL_1]" in body and "@" not in body for body in bodies)
    for body in map(json.loads, bodies):
        assert reply is not responses or (body["store"], "previous_response_id" in body) == (False, False)
        assert reply is not openai or body["max_tokens"] == 4096


@pytest.mark.parametrize(
    ("model", "said"),
    [("openai:gpt-5", "OPENAI_API_KEY"), ("google-cloud:gemini-3.8-flash", "GOOGLE_CLOUD_PROJECT")],
)
def test_a_missing_setting_is_named(model, said):
    with pytest.raises(Misconfigured, match=said):
        Decider({"HENSHIN_MODEL": model})


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "anthropic", None)
    with pytest.raises(Misconfigured, match=r"henshin\[anthropic\]"):
        Decider({"HENSHIN_MODEL": "anthropic:claude-sonnet-5-5"})
