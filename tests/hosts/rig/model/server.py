"""The loopback model endpoint, and its record of what each session was shown."""

import itertools
import json
import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ..waiting import until
from . import chat, generate, messages, responses
from .conversation import Call, Conversation, Said

FORMATS = {wire.PATH: wire for wire in (chat, generate, messages, responses)}


@dataclass(frozen=True)
class Exchange:
    session: str
    shown: Conversation
    action: Said | Call


class Model:
    """Answers each request with `decide(conversation)`.

    The session id that a host puts on a request is kept for assertions only:
    `decide` never receives it.
    """

    def __init__(self, decide):
        self.exchanges = []
        # The latest turn's request as it came, with its system prompt and its tools.
        self.last_body = None
        # While this is clear, each request is recorded and then kept waiting.
        self.answering = threading.Event()
        self.answering.set()
        # While this is set, each turn's request gets `refusal(wire)` and no answer.
        self.refusal = None
        self.refused = 0
        # Neither of the two befalls a request unless this holds for its conversation.
        self.troubles = lambda _shown: True
        self._decide = decide
        self._serials = itertools.count(1)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.answer = self._answer
        self._server.refuse = self._refuse
        self._names = {}
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        self.url = f"{self.origin}/v1"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def rename(self, label, session):
        """File the requests that carry `label`, past and future, under `session`."""
        self._names[label] = session
        for at, each in enumerate(self.exchanges):
            if each.session == label:
                self.exchanges[at] = replace(each, session=session)

    def requests(self, session):
        return [each for each in self.exchanges if each.session == session]

    def history(self, session):
        """The session's latest request, followed by the model's answer to it."""
        requests = self.requests(session)
        return [*requests[-1].shown.entries, requests[-1].action] if requests else []

    def await_said(self, text, session=None):
        """Wait for the model to end a turn with `text` in its answer."""

        def found():
            for each in self.exchanges:
                if isinstance(each.action, Said) and session in (None, each.session):
                    assert not each.action.text.startswith("Stuck:"), each.action.text
                    if text in each.action.text:
                        return each
            return None

        return until(f"the model to say {text!r}", found)

    def transcript(self):
        lines = []
        for session in dict.fromkeys(each.session for each in self.exchanges):
            lines.append(f"{session} ({len(self.requests(session))} requests)")
            lines += [f"  {entry!r:.1500}" for entry in self.history(session)]
        return "\n".join(lines)

    def _refuse(self, wire, body):
        if self.refusal is None or wire.is_housekeeping(body):
            return None
        if not self.troubles(wire.read(body)):
            return None
        self.refused += 1
        return self.refusal(wire)

    def _answer(self, wire, headers, body):
        if wire.is_housekeeping(body):
            action = Said("{}")
        else:
            self.last_body = body
            shown = wire.read(body)
            action = self._decide(shown)
            session = wire.session_of(headers, body)
            session = self._names.get(session, session)
            self.exchanges.append(Exchange(session, shown, action))
            if self.troubles(shown):
                self.answering.wait()
        return wire.write(body, action, next(self._serials))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        if path in FORMATS and (refusal := self.server.refuse(FORMATS[path], body)):
            content = json.dumps(refusal.body).encode()
            self._send("application/json", content, refusal.status, refusal.headers)
        elif path in FORMATS:
            stream = self.server.answer(FORMATS[path], self.headers, body)
            self._send("text/event-stream", stream.encode())
        elif path == generate.SUMMARY_PATH:
            self._send("application/json", generate.summary().encode())
        else:
            self.send_error(404)

    def _send(self, content_type, content, status=200, headers=()):
        # A host that is interrupted hangs up.
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in headers:
                self.send_header(name, value)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass
