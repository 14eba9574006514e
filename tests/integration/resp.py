"""A client that keeps each reply's exact kind, so that two servers can be compared."""
import socket
from collections import namedtuple

Error = namedtuple("Error", "text")
Status = namedtuple("Status", "text")
Typed = namedtuple("Typed", "kind value")  # RESP3's maps, sets, pushes, doubles and the like.
NULL_ARRAY = Typed("*", None)
OK = Status("OK")


def encode(*words):
    parts = [word if isinstance(word, bytes) else str(word).encode() for word in words]
    return b"*%d\r\n" % len(parts) + b"".join(b"$%d\r\n%s\r\n" % (len(p), p) for p in parts)


class Client:
    def __init__(self, address):
        if isinstance(address, socket.socket):
            self.socket = address
        elif isinstance(address, int):
            self.socket = socket.create_connection(("127.0.0.1", address))
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        else:
            self.socket = socket.socket(socket.AF_UNIX)
            self.socket.connect(str(address))
        self.socket.settimeout(60)
        self.input = self.socket.makefile("rb")

    def __call__(self, *words):
        self.send(*words)
        return self.read()

    def send(self, *words):
        self.socket.sendall(encode(*words))

    def pipeline(self, commands):
        self.socket.sendall(b"".join(encode(*command) for command in commands))
        return [self.read() for _ in commands]

    def info(self, *sections):
        lines = self("INFO", *sections).decode().splitlines()
        return dict(line.split(":", 1) for line in lines if ":" in line)

    def is_closed(self):
        try:
            return self.input.read() == b""
        except ConnectionResetError:
            return True

    def close(self):
        self.input.close()
        self.socket.close()

    def read(self):
        line = self.input.readline()
        if not line:
            raise ConnectionResetError("the server closed the connection")
        kind, text = chr(line[0]), line[1:-2].decode("latin-1")
        if kind in "+-":
            return Status(text) if kind == "+" else Error(text)
        if kind == ":":
            return int(text)
        if kind in "$=":
            return None if text == "-1" else self.input.read(int(text) + 2)[:-2]
        if kind not in "*%~>":
            return Typed(kind, text)
        if text == "-1":
            return NULL_ARRAY
        items = [self.read() for _ in range(int(text) * (2 if kind == "%" else 1))]
        return items if kind == "*" else Typed(kind, items)


def pairs(flat):
    items = flat.value if isinstance(flat, Typed) else flat
    return dict(zip(items[::2], items[1::2]))
