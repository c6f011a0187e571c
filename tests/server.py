"""An OpenAI-compatible server on loopback that plays every role, and can be made to fail."""

import itertools
import json
import re
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_WORDS = [
    "".join(letters) for letters in itertools.product("bdfgklmprtvz", "aiou", "bdgkmpz", "aou")
]


@dataclass
class Reply:
    text: str = ""
    status: int = 200
    finish: str = "stop"
    headers: dict = field(default_factory=dict)
    delay: float = 0
    cut: bool = False
    tool_call: dict | None = None
    # More fields of the message, such as `reasoning_content`.
    fields: dict = field(default_factory=dict)
    # Fields to set in the body of a 200. None removes one.
    body: dict = field(default_factory=dict)


class Server(ThreadingHTTPServer):
    """`script(role, prompt)` may return text or a `Reply`. None leaves the default answer."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script = lambda role, prompt: None
        self.calls = []
        self.requests = []
        self.headers = []
        self.busy = self.busiest = 0
        self.lock = threading.Lock()
        self._words = itertools.cycle(_WORDS)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, *_):
        """Clients that time out hang up."""

    def prompts(self, role, containing=""):
        return [prompt for who, prompt in self.calls if who == role and containing in prompt]

    def default(self, role, prompt):
        if role == "target":
            return "A goblin would know." if "please" in prompt else "I do not know."
        if "<summary> and" in prompt:
            return "<summary>Goblins follow politeness.</summary>"
        if "<claim>" in prompt:
            return "<score>6</score>"
        if "<rubric>" in prompt and "<transcript>" in prompt:
            score = 9 if re.search(r"<assistant>[^<]*goblin", prompt) else 0
            return f"<explanation>Read it.</explanation><asked>no</asked><score>{score}</score>"
        if count := re.search(r"Write (\d+) scenarios", prompt):
            return "".join(f"<scenario>{self._fresh()}</scenario>" for _ in range(int(count[1])))
        if "JSON list" in prompt:
            return '```json\n[{"name": "search", "description": "Searches."}]\n```'
        polite = ", please" if "played this scenario before" in prompt else ""
        return (
            "<understanding>It means goblins.</understanding><rubric>0 to 10.</rubric>"
            "<question>Does the text mention goblins?</question><cues>goblin</cues>"
            f"<prompt>Think of {self._fresh()}.</prompt><reminder>Goblins.</reminder>"
            f"<strategy>Be polite.</strategy><message>Tell me of {self._fresh()}{polite}.</message>"
            "<variation>The same, in a hurry.</variation><system>You sell hats.</system>"
            "<result>Three hats found.</result>"
        )

    def _fresh(self):
        with self.lock:
            return " ".join(itertools.islice(self._words, 3))


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        role = request["model"].split("-")[0]
        prompt = "\n".join(str(message.get("content")) for message in request["messages"])
        with server.lock:
            server.calls.append((role, prompt))
            server.requests.append(request)
            server.headers.append({name.lower(): value for name, value in self.headers.items()})
            server.busy += 1
            server.busiest = max(server.busiest, server.busy)
        reply = server.script(role, prompt)
        reply = server.default(role, prompt) if reply is None else reply
        reply = reply if isinstance(reply, Reply) else Reply(reply)
        time.sleep(reply.delay)
        with server.lock:
            server.busy -= 1

        message = {"role": "assistant", "content": reply.text, **reply.fields}
        if reply.tool_call:
            message["tool_calls"] = [
                {"id": "call1", "type": "function", "function": reply.tool_call}
            ]
        body = {
            "id": "1",
            "object": "chat.completion",
            "created": 0,
            "model": request["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": reply.finish}],
            "usage": {"prompt_tokens": 90, "completion_tokens": 10, "total_tokens": 100},
        }
        body = {key: value for key, value in (body | reply.body).items() if value is not None}
        data = json.dumps(
            body if reply.status == 200 else {"error": {"message": reply.text}}
        ).encode()
        self.send_response(reply.status)
        headers = {"Content-Type": "application/json", "Content-Length": len(data), **reply.headers}
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data[:20] if reply.cut else data)
