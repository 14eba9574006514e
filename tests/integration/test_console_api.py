"""What the console's program lets through, whatever its page does."""
import json
import socket

import pytest

from consoles import Console
from servers import run, wait_until


@pytest.fixture
def console(server):
    server.client("RT.CREATE", "t", "FIELD", "n", "INT")
    server.client("RT.SET", "t", "a", "n", 2**63 - 1)
    with Console(server) as started:
        yield started


def test_only_its_own_page_with_the_token_is_answered(console):
    def status(**headers):
        return console.send("/api/tables", "[]", **headers).getresponse().status

    assert status() == status(Origin=console.url[:-1]) == status(Host="localhost:9") == 200
    assert status(Authorization="") == status(Authorization="Bearer " + "0" * len(console.token)) == 401
    assert status(Host=f"localhost.example:{console.port}") == 403
    assert status(Origin="http://127.0.0.1:1") == status(Origin="null") == 403
    assert console.send("/api/tables").getresponse().status == 404
    assert console.send("/", Host="other.example").getresponse().status == 403
    page = console.send("/").getresponse()
    assert "default-src 'none'" in page.getheader("Content-Security-Policy")
    assert console.token not in page.read().decode()


def test_only_read_commands_run(server, console):
    for words in ["DEL", "t"], ["RT.DEL", "t", "a"], ["EVAL", "return 1", "0"], ["CONFIG", "GET", "*"], []:
        assert console.ask("command", *words)[0] == console.ask("command.csv", *words)[0] == 403
    assert console.ask("command", "rt.query", "t", "all()", "RETURN", "n") == [["id", "n"], ["a", str(2**63 - 1)]]


def test_bad_requests_are_refused(console):
    for body in "", "{}", "[1]", "[" * 1000:
        assert console.send("/api/command", body).getresponse().status == 422
    assert console.send("/api/command", "", **{"Content-Length": str(2**30)}).getresponse().status == 400
    assert console.send("/../CMakeLists.txt").getresponse().status == 404


def test_a_waiting_request_holds_up_no_other_and_ends_with_its_browser(server, console):
    def waiting():
        return int(server.client.info("clients")["connected_clients"]) - before

    before = int(server.client.info("clients")["connected_clients"])
    silent = socket.create_connection(("127.0.0.1", console.port))
    with server.paused():
        slow = console.send("/api/command", json.dumps(["RT.COUNT", "t", "all()"]))
        assert console.ask("server")["options"] == ["-p", str(server.port)]
        slow.sock.shutdown(socket.SHUT_WR)
        assert b"no longer wanted" in slow.getresponse().read()
    silent.close()
    wait_until(lambda: waiting() <= 0)


def test_it_outlives_a_restart_of_the_server(server, console):
    server.kill()
    assert console.ask("tables")[0] == 502
    server.start()
    assert console.ask("tables") == ["t"]


def test_it_has_only_its_users_rights(server):
    server.client("ACL", "SETUSER", "ann", "on", ">secret", "+@read", "~mine:*")
    for key in "mine:a", "theirs:a":
        server.client("R.SETBIT", key, 7, 1)
    with Console(server, "--user", "ann", "-a", "secret") as console:
        assert [key["name"] for key in console.ask("bitmaps", "")["largest"]] == ["mine:a"]
        assert "NOPERM" in console.ask("command", "R.COUNT", "k1", "1", "theirs:a")[1]
        assert "secret" not in str(console.ask("server"))


def test_a_port_in_use_is_an_error(server, console):
    result = run("console", "-p", server.port, "--listen", console.port, binary=console.process.args[0])
    assert result.returncode == 1 and "--listen" in result.stderr


def test_a_cluster_is_seen_whole(form):
    cluster = form(0)
    owner = {key: cluster.shard_of(key)[0].client for key in "abc"}
    assert len(set(owner.values())) == 3
    for tag, client in owner.items():
        client("RT.CREATE", tag)
        client.pipeline([["R.SETRANGE", f"d[1]:{{{tag}}}:{n}", 0, n] for n in range(1, 301)])
    with Console(cluster.nodes[0]) as console:
        assert console.ask("tables") == ["a", "b", "c"]
        assert [console.ask("command", "RT.COUNT", tag, "all()") for tag in owner] == ["0"] * 3
        survey = console.ask("bitmaps", "d[1]:")
    assert survey["prefixes"] == [
        {"name": f"d[1]:{{{tag}}}:", "keys": "300",
         "bytes": str(sum(client("MEMORY", "USAGE", f"d[1]:{{{tag}}}:{n}") for n in range(1, 301)))}
        for tag, client in owner.items()]
    assert len(survey["largest"]) == 100
    assert all(key["name"].endswith(":" + key["ids"]) for key in survey["largest"])
