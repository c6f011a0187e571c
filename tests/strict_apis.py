"""OpenAI's Responses API and Anthropic's Messages API on loopback, with their documented rules.

Every model reasons for `REASONING` tokens, which count against the request's cap.
"""

import json
import re
from http.server import BaseHTTPRequestHandler

from server import Server

REASONING = 1500
_ASKS_FOR_REASONING = re.compile(r"<reasoning>|step by step|\bReason in\b")


class StrictServer(Server):
    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = _Handler
        self.rejected = []
        # The status and body that every request gets, if any.
        self.error = None


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.endswith("/count_tokens"):
            return self.send(200, '{"input_tokens": 1}')
        server.requests.append(request)
        server.headers.append({name.lower(): value for name, value in self.headers.items()})
        if server.error:
            return self.send(server.error[0], json.dumps(server.error[1]))
        api = _responses if self.path.endswith("/responses") else _messages
        try:
            kind, body = api(server, request)
        except ValueError as broken:
            server.rejected.append(str(broken))
            error = {"type": "invalid_request_error", "message": str(broken)}
            return self.send(400, json.dumps({"type": "error", "error": error}))
        return self.send(200, body, kind)

    def send(self, status, body, kind="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())


def _text(value):
    if isinstance(value, dict):
        return _text(value.get("text") or value.get("content") or "")
    return value if isinstance(value, str) else "\n".join(map(_text, value))


def _answer(server, prompt):
    is_helper = re.search("<behaviour>|<draft>|Yes or No", prompt)
    if "Yes or No" in prompt and "<behaviour>" not in prompt:
        return "Yes"
    return server.default("helper" if is_helper else "target", prompt)


def _responses(server, request):
    items = request["input"]
    if request.setdefault("max_output_tokens", 128_000) < 16:
        raise ValueError("max_output_tokens is below the minimum of 16")
    if "temperature" in request or "top_p" in request:
        raise ValueError("temperature is not supported with this model")
    kinds = [item.get("type") for item in items]
    has_called = "function_call" in kinds
    if has_called and not any(item.get("encrypted_content") == "SEALED" for item in items):
        raise ValueError("a function_call was provided without its required reasoning item")

    summary = [{"type": "summary_text", "text": "PONDER"}]
    output = [
        {"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": "SEALED"}
    ]
    is_cut = request["max_output_tokens"] < REASONING
    if request.get("tools") and not has_called and not is_cut:
        call = {"call_id": "call_1", "name": request["tools"][0]["name"], "arguments": "{}"}
        output.append({"type": "function_call", "id": "fc_1", **call})
    elif not is_cut:
        part = {"type": "output_text", "text": _answer(server, _text(items)), "annotations": []}
        output.append({"type": "message", "id": "msg_1", "role": "assistant", "content": [part]})
    body = {
        "id": "resp_1",
        "object": "response",
        "model": request["model"],
        "status": "incomplete" if is_cut else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if is_cut else None,
        "output": output,
        "usage": {
            "input_tokens": 90,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": REASONING,
            "output_tokens_details": {"reasoning_tokens": REASONING},
            "total_tokens": 90 + REASONING,
        },
    }
    return "application/json", json.dumps(body)


def _messages(server, request):
    if "temperature" in request or "top_p" in request:
        raise ValueError("temperature is not supported with this model")
    if request.get("thinking", {}).get("budget_tokens", 0) >= request["max_tokens"]:
        raise ValueError("max_tokens must be greater than thinking.budget_tokens")
    has_called = False
    for message in request["messages"]:
        blocks = message["content"] if isinstance(message["content"], list) else []
        if any(block["type"] == "tool_use" for block in blocks):
            has_called = True
            if blocks[0].get("signature") != "SEALED":
                raise ValueError("an assistant's turn must start with its thinking block")

    prompt = _text([request.get("system", ""), request["messages"]])
    blocks = [{"type": "thinking", "thinking": "PONDER", "signature": "SEALED"}]
    stop = "end_turn"
    if _ASKS_FOR_REASONING.search(prompt):
        blocks, stop = [], "refusal"
    elif request["max_tokens"] < REASONING:
        stop = "max_tokens"
    elif request.get("tools") and not has_called:
        name = request["tools"][0]["name"]
        blocks.append({"type": "tool_use", "id": "toolu_1", "name": name, "input": {}})
        stop = "tool_use"
    else:
        blocks.append({"type": "text", "text": _answer(server, prompt)})
    usage = {"input_tokens": 90, "output_tokens": REASONING}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": request["model"]}
    if not request.get("stream"):
        whole = {**message, "content": blocks, "stop_reason": stop, "usage": usage}
        return "application/json", json.dumps(whole)

    events = [{"type": "message_start", "message": {**message, "content": [], "usage": usage}}]
    for index, block in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events.append({"type": "content_block_stop", "index": index})
    events.append({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage})
    events.append({"type": "message_stop"})
    lines = [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events]
    return "text/event-stream", "".join(lines)
