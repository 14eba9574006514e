"""Runs the client program, and its console."""
import http.client
import json
import re
import subprocess

from servers import CLIENT


class Console:
    def __init__(self, command, environment=None):
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment)
        line = next(line for line in self.process.stdout if "http://" in line)
        self.url, port, self.token = re.search(r"(http://127.0.0.1:(\d+)/)#token=(\w+)", line).groups()
        self.port = int(port)

    @classmethod
    def of(cls, server, *options):
        return cls([CLIENT, "console", "-p", str(server.port), "--listen", "0", *options])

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
