"""Starts and stops the servers under test, on loopback."""
import contextlib
import itertools
import os
import random
import resource
import signal
import socket
import subprocess
import time
from pathlib import Path

from resp import Client, Status

ROOT = Path(__file__).parents[2]
BINARY = os.environ.get("ROARKV_SERVER", str(ROOT / "build/release/roarkv-server"))
ADMIN = Path(BINARY).with_name("roarkv-admin")
CLIENT = Path(BINARY).with_name("roarkv")
ORACLE = os.environ.get("ROARKV_ORACLE", "redis-server")
SOURCES = [ORACLE, *os.environ.get("ROARKV_SOURCES", "").split()]


# Below those that the kernel hands out, so that no connection takes a port while its server is starting or down.
# For the same reason, each worker of a parallel run has ports of its own.
WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
OWN_PORTS = range(12000 + WORKER, 32000, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)))
PORTS = itertools.cycle(random.sample(OWN_PORTS, len(OWN_PORTS)))


def free_port():
    for port in PORTS:
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def wait_until(condition):
    """The deadline only keeps a broken server from hanging the run."""
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def run(*arguments, binary=BINARY):
    return subprocess.run([binary, *map(str, arguments)], capture_output=True, text=True, timeout=60)


def admin(*arguments):
    return run(*arguments, binary=ADMIN)


def complaint(*arguments):
    result = run(*arguments)
    assert result.returncode == 1 and result.stderr.count("\n") == 1
    return result.stderr


class Server:
    def __init__(self, folder, *options, binary=BINARY):
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.port = free_port()
        self.command = [binary, *map(str, options), "--port", str(self.port), "--bind", "127.0.0.1",
                        "--dir", str(folder)]
        self.start()

    def start(self):
        self.process = subprocess.Popen(self.command, stdout=subprocess.DEVNULL)
        wait_until(self.answers)
        self.client = self.connect()

    def answers(self):
        assert self.process.poll() is None, "the server has exited"
        try:
            reply = self.connect()("PING")
        except ConnectionError:
            return False
        return isinstance(reply, Status) or not reply.text.startswith("LOADING")

    def connect(self, through=None):
        return Client(through or self.port)

    def kill(self):
        self.process.kill()
        self.process.wait()

    @contextlib.contextmanager
    def paused(self):
        self.process.send_signal(signal.SIGSTOP)
        # The signal reaches one thread first, and the others work on until it has run.
        os.waitpid(self.process.pid, os.WUNTRACED)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def limit_file_size(self, size=resource.RLIM_INFINITY):
        resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    def crash_and_restart(self):
        self.kill()
        self.start()

    def stop(self):
        self.process.terminate()
        return self.process.wait(timeout=120)
