"""Runs the client program, and its console."""
import http.client
import json
import re
import subprocess
from pathlib import Path

from servers import BINARY

CLIENT = Path(BINARY).with_name("roarkv")


class Console:
    def __init__(self, server, *options):
        self.process = subprocess.Popen([CLIENT, "console", "-p", str(server.port), "--listen", "0", *options],
                                        stdout=subprocess.PIPE, text=True)
        self.url, port, self.token = re.search(r"(http://127.0.0.1:(\d+)/)#token=(\w+)",
                                               self.process.stdout.readline()).groups()
        self.port = int(port)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.process:
            self.process.terminate()

    def send(self, path, body=None, **headers):
        """Gives the connection, on which the response has yet to be read."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        connection.request("GET" if body is None else "POST", path, body,
                           {"Authorization": f"Bearer {self.token}", **headers})
        return connection

    def ask(self, path, *words):
        response = self.send(f"/api/{path}", json.dumps(words)).getresponse()
        text = response.read().decode()
        return json.loads(text) if response.getheader("Content-Type") == "application/json" else (response.status, text)
