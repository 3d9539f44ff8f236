"""A loopback server that plays a scripted model and records each request.

It speaks OpenAI's chat completions and Responses, and Anthropic's messages, streamed or not.

    with ModelServer() as server:
        server.script(Reply(tool_calls=[ToolCall("search", {"q": "x"})]), "The answer.")
        clients.chat_openai(server).invoke("Hello")
        assert server.requests[0].body["messages"][0]["content"] == "Hello"
"""

import json
import select
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from . import wire

_APIS = {"/v1/chat/completions": "chat", "/v1/responses": "responses", "/v1/messages": "anthropic"}
_POLL_SECONDS = 0.01


@dataclass(frozen=True)
class ToolCall:
    name: str
    args: dict = field(default_factory=dict)
    id: str | None = None  # By default "call_<request number>_<position>".


@dataclass(frozen=True)
class Reply:
    text: str = ""
    reasoning: str = ""
    tool_calls: list[ToolCall] = field(default_factory=list)
    status: int = 200
    delay: float = 0.0
    hang: bool = False  # No answer until the client hangs up or the server stops.
    prompt_tokens: int = 100  # The cached ones included, whatever the API's own convention.
    cached_tokens: int = 0
    response_tokens: int = 10


@dataclass
class Request:
    api: str  # "chat", "responses", "anthropic" or "bedrock"
    body: dict
    headers: dict
    number: int
    hung_up: threading.Event = field(default_factory=threading.Event)

    @property
    def messages(self):
        """The messages as sent. Anthropic and Bedrock send the system prompt apart, as `body["system"]`."""
        return self.body["input" if self.api == "responses" else "messages"]

    @property
    def last_text(self):
        return text_of(self.messages[-1])


def text_of(part):
    """The text in a message, a block or a list of either, in any of the APIs."""
    if isinstance(part, list):
        return "".join(map(text_of, part))
    if isinstance(part, dict):
        return "".join(text_of(part.get(key)) for key in ("text", "content", "output", "toolResult"))
    return part or ""


class ModelServer:
    """`url` is the base for Anthropic's clients, and `openai_url` for OpenAI's."""

    def __init__(self, *replies):
        self.requests = []
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self.script(*replies or ["ok"])

    def script(self, *replies):
        """Answer with these in turn, and with the last from then on.

        Each is a text, a `Reply`, or a function from the `Request` to one of those.
        """
        self._replies = list(replies)

    def __enter__(self):
        self._http = _HTTPServer(("127.0.0.1", 0), _Handler)
        self._http.model = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        self.openai_url = f"{self.url}/v1"
        threading.Thread(target=self._http.serve_forever, args=(_POLL_SECONDS,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._stopped.set()
        self._http.shutdown()
        self._http.server_close()

    def answer(self, api, body, headers=(), connection=None):
        """Record a request, and give it with its reply once that is due: `None` if nobody waits any more."""
        with self._lock:
            request = Request(api, body, dict(headers), len(self.requests))
            self.requests.append(request)
            reply = self._replies.pop(0) if len(self._replies) > 1 else self._replies[0]
        reply = reply(request) if callable(reply) else reply
        reply = Reply(reply) if isinstance(reply, str) else reply
        due = time.monotonic() + reply.delay
        while reply.hang or time.monotonic() < due:
            # A client sends nothing while it waits, so a readable socket is a closed one.
            if connection and select.select([connection], [], [], 0)[0]:
                request.hung_up.set()
            if request.hung_up.is_set() or self._stopped.wait(_POLL_SECONDS):
                return request, None
        return request, reply


class _HTTPServer(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        api = _APIS.get(self.path.partition("?")[0])
        if api is None:
            self.send_error(404)
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        request, reply = self.server.model.answer(api, body, headers, self.connection)
        if reply is None:
            return
        if reply.status != 200:
            self._send(reply.status, "application/json", json.dumps(wire.error(reply)))
        elif body.get("stream"):
            self._send(200, "text/event-stream", wire.stream(request, reply))
        else:
            self._send(200, "application/json", json.dumps(wire.response(request, reply)))

    def _send(self, status, content_type, text):
        payload = text.encode()
        try:
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(payload)))
            self.end_headers()
            self.wfile.write(payload)
        except ConnectionError:
            pass  # The client gave up first.

    def log_message(self, *_):
        pass
