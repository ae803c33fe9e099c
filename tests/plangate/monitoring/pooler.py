"""A stand-in for a pooler. In transaction mode one passes on all of PostgreSQL's messages but notifications."""

import contextlib
import socket
import socketserver
import threading

NOTIFICATION = b"A"


class Pooler(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, target, swallows):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target, self.swallows = target, swallows
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.server.target)) as database:
            self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self.answer, args=[database.makefile("rb")], daemon=True).start()
            while data := self.request.recv(2**16):
                database.sendall(data)

    def answer(self, database):
        with contextlib.suppress(OSError), database:
            while head := database.read(5):
                body = database.read(int.from_bytes(head[1:]) - 4)
                if not (self.server.swallows and head.startswith(NOTIFICATION)):
                    self.request.sendall(head + body)
