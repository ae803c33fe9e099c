"""A stand-in for Slack: the Web API and Socket Mode, with the payloads and limits of Slack's documentation.

It refuses what Slack would, and keeps each such refusal in `faults`.
"""

import itertools
import json
import re
import socket
import threading
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import Empty, SimpleQueue
from urllib.parse import parse_qsl

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from tests.support.services import until

BOT_TOKEN, APP_TOKEN = "xoxb-of-the-stand-in", "xapp-of-the-stand-in"
WORKSPACE, CHANNEL, OTHER_CHANNEL = "T0ACME", "C0FINANCE", "C0GENERAL"
ACK_SECONDS = TRIGGER_SECONDS = 3
MOST_CONNECTIONS, MOST_BLOCKS, MOST_TEXT, MOST_IN_BLOCKS = 10, 50, 4000, 13_000
_LONGEST = {"value": 2000, "action_id": 255, "block_id": 255, "private_metadata": 3000, "callback_id": 255}
_LONGEST_LABEL = {"title": 24, "submit": 24, "close": 24, "label": 2000, "hint": 2000, "text": 75}
_TYPES = {"rich_text", "rich_text_section", "rich_text_preformatted", "text", "link", "plain_text", "actions"}
_TYPES |= {"button", "modal", "input", "plain_text_input"}  # not mrkdwn, nor a mention: this draws neither


class Error(Exception):
    pass


def nodes(value):
    if isinstance(value, dict):
        yield value
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from nodes(part)


@dataclass
class Message:
    channel: str
    ts: str
    title: str
    blocks: list
    user: str | None = None  # who alone sees it

    @property
    def text(self):
        parts = (node for node in nodes(self.blocks) if node.get("type") in ("text", "link", "rich_text"))
        return "".join(node.get("url") or node.get("text", "\n") for node in parts).strip()

    @property
    def buttons(self):
        return {node["text"]["text"]: node for node in nodes(self.blocks) if node.get("type") == "button"}

    @property
    def code(self):
        found = (node for node in nodes(self.blocks) if node.get("type") == "rich_text_preformatted")
        return next((node["elements"][0]["text"] for node in found), None)


class Slack:
    def __init__(self):
        self.messages, self.private, self.views, self.faults, self.calls, self.sockets = {}, [], {}, [], [], []
        self.is_down, self.pause, self.answering = False, None, threading.Event()
        self.answering.set()
        self._triggers, self._acks, self._tickets, self._numbers = {}, {}, set(), itertools.count(1)
        self._web = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._web.slack = self
        self._socket_mode = serve(self._converse, "127.0.0.1", 0, compression=None, close_timeout=0)
        self.url = f"http://127.0.0.1:{self._web.server_port}/api/"
        self.env = {
            "PLANGATE_SLACK_BOT_TOKEN": BOT_TOKEN,
            "PLANGATE_SLACK_APP_TOKEN": APP_TOKEN,
            "PLANGATE_SLACK_API_URL": self.url,
        }

    def __enter__(self):
        threading.Thread(target=self._web.serve_forever, args=[0.02], daemon=True).start()
        threading.Thread(target=self._socket_mode.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self._web.shutdown()
        self._web.server_close()
        self.cut()
        self._socket_mode.shutdown()

    # What people see and do

    def about(self, gate, channel=CHANNEL):
        """The gate's own message, or None."""
        title = re.compile(rf"[^\s:]+ {gate['id']}\b")  # “Gate 7”, in any language
        found = [m for m in list(self.messages.values()) if m.channel == channel and title.match(m.title)]
        assert len(found) <= 1
        return found[0] if found else None

    def press(self, message, label, user, home=WORKSPACE):
        """The payload of a press."""
        trigger = f"{next(self._numbers)}.1.{uuid.uuid4().hex}"
        self._triggers[trigger] = user, time.monotonic()
        return {
            "type": "block_actions",
            **self._sender(user, home),
            "trigger_id": trigger,
            "container": {"type": "message", "message_ts": message.ts, "channel_id": message.channel},
            "channel": {"id": message.channel, "name": "finance"},
            "message": {"type": "message", "ts": message.ts, "text": message.title, "blocks": message.blocks},
            "actions": [{**message.buttons[label], "block_id": "a1B2c", "action_ts": f"{time.time():.6f}"}],
        }

    def submission(self, user, typed):
        """The payload of the form that is open for the user."""
        view = self.views[user]
        [field] = [block for block in view["blocks"] if block["type"] == "input"]
        values = {field["block_id"]: {field["element"]["action_id"]: {"type": "plain_text_input", "value": typed}}}
        return {"type": "view_submission", **self._sender(user), "view": {**view, "state": {"values": values}}}

    def command(self, user, text, workspace=WORKSPACE):
        """The payload of /plangate."""
        sender = {"team_id": workspace, "user_id": user, "user_name": f"slack.{user.lower()}"}
        return {"command": "/plangate", "text": text, "channel_id": "D0SELF", **sender}

    @staticmethod
    def envelope(payload, attempt=0):
        type = "slash_commands" if "command" in payload else "interactive"
        again = {"retry_attempt": attempt, "retry_reason": "timeout"} if attempt else {}
        takes_answer = payload.get("type") != "block_actions"
        head = {"envelope_id": str(uuid.uuid4()), "type": type, "accepts_response_payload": takes_answer}
        return {**head, "payload": payload, **again}

    def deliver(self, payload, attempt=0, to=-1):
        """Send it down one of the connections. Returns what came with the acknowledgement."""
        envelope = self.envelope(payload, attempt)
        self._acks[envelope["envelope_id"]] = ack = SimpleQueue()
        until(lambda: list(self.sockets))[to].send(json.dumps(envelope))
        try:
            return ack.get(timeout=ACK_SECONDS).get("payload")
        except Empty:
            raise AssertionError(f"The envelope was not acknowledged in {ACK_SECONDS} s") from None

    def refresh(self):
        for each in list(self.sockets):
            each.send(json.dumps({"type": "disconnect", "reason": "refresh_requested", "debug_info": {}}))

    def cut(self):
        """As a network does, with no word of it."""
        for each in list(self.sockets):
            with suppress(OSError):
                each.socket.shutdown(socket.SHUT_RDWR)

    @staticmethod
    def _sender(user, home=WORKSPACE):
        return {"team": {"id": WORKSPACE, "domain": "acme"}, "user": {"id": user, "username": "x", "team_id": home}}

    # Socket Mode

    def _converse(self, connection):
        ticket = connection.request.path.partition("ticket=")[2]
        if ticket not in self._tickets or len(self.sockets) >= MOST_CONNECTIONS:
            return self.faults.append("A spent address, or too many connections")
        self._tickets.remove(ticket)
        with suppress(ConnectionClosed):
            connection.send(json.dumps({"type": "hello", "num_connections": len(self.sockets) + 1}))
            self.sockets.append(connection)
            try:
                for ack in map(json.loads, connection):
                    self._acks[ack["envelope_id"]].put(ack)
            finally:
                self.sockets.remove(connection)
        return None

    # The Web API

    def answer(self, method, token, arguments):
        """The status, the headers and the body."""
        self.calls.append(method)
        self.answering.wait()
        if self.is_down:
            return 503, {}, "<html>Service unavailable</html>"
        if self.pause:
            return 429, {"retry-after": str(self.pause)}, json.dumps({"ok": False, "error": "ratelimited"})
        try:
            if token != (APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN):
                raise Error("invalid_auth")
            if arguments.get("channel", CHANNEL) not in (CHANNEL, OTHER_CHANNEL):
                raise Error("not_in_channel")
            body = {"ok": True, **(getattr(self, f"_{method.replace('.', '_')}")(**arguments) or {})}
        except Error as error:
            body = {"ok": False, "error": str(error)}
        return 200, {"content-type": "application/json"}, json.dumps(body)

    def _auth_test(self):
        return {"team": "Acme", "team_id": WORKSPACE, "user": "plangate", "user_id": "U0BOT", "bot_id": "B0BOT"}

    def _apps_connections_open(self, **_):
        self._tickets.add(ticket := uuid.uuid4().hex)
        return {"url": f"ws://127.0.0.1:{self._socket_mode.socket.getsockname()[1]}/link/?ticket={ticket}"}

    def _chat_postMessage(self, channel, text, blocks, unfurl_links=True, unfurl_media=True):
        if unfurl_links or unfurl_media:
            self.faults.append("Slack would fetch the message's links")
        ts = f"1700000000.{next(self._numbers):06}"
        self.messages[ts] = Message(channel, ts, text, self._checked(blocks, text))
        return {"channel": channel, "ts": ts}

    def _chat_update(self, channel, ts, text, blocks):
        self._require(channel, ts)
        self.messages[ts] = Message(channel, ts, text, self._checked(blocks, text))

    def _chat_delete(self, channel, ts):
        self._require(channel, ts)
        del self.messages[ts]

    def _chat_postEphemeral(self, channel, user, text, blocks):
        self.private.append(Message(channel, "", text, self._checked(blocks, text), user))

    def _views_open(self, trigger_id, view):
        user, pressed_at = self._triggers[trigger_id]
        self._triggers[trigger_id] = None, pressed_at
        if user is None:
            raise Error("exchanged_trigger_id")
        if time.monotonic() - pressed_at > TRIGGER_SECONDS:
            raise Error("expired_trigger_id")
        [self.views[user]] = self._checked([view])

    def age_triggers(self):
        self._triggers = {id: (user, at - TRIGGER_SECONDS) for id, (user, at) in self._triggers.items()}

    def _require(self, channel, ts):
        if ts not in self.messages or self.messages[ts].channel != channel:
            raise Error("message_not_found")

    def _checked(self, blocks, text=""):
        is_sound = 0 < len(blocks) <= MOST_BLOCKS and len(json.dumps(blocks, ensure_ascii=False)) <= MOST_IN_BLOCKS
        if not (is_sound and len(text) <= MOST_TEXT and all(map(_fits, nodes(blocks)))):
            self.faults.append(blocks)
            raise Error("invalid_blocks")
        return blocks


def _fits(node):
    labels = {name: node[name]["text"] for name in _LONGEST_LABEL if isinstance(node.get(name), dict)}
    return (
        node.get("type", "text") in _TYPES
        and node.get("text") != ""
        and node.get("elements") != []
        and node.get("max_length", 0) <= 3000
        and all(len(node.get(name, "")) <= most for name, most in _LONGEST.items())
        and all(len(label) <= _LONGEST_LABEL[name] for name, label in labels.items())
    )


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        arguments = json.loads(sent) if sent.startswith("{") else dict(parse_qsl(sent))
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        status, headers, body = self.server.slack.answer(self.path.removeprefix("/api/"), token, arguments)
        with suppress(OSError):
            self.send_response(status)
            for name, value in {**headers, "content-length": len(body.encode())}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())

    def log_message(self, *_):
        pass
