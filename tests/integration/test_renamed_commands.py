"""rename-command, beside all that stores, sends or describes commands."""
import pytest

from resp import OK, Error, pairs
from servers import ORACLE, complaint, free_port, wait_until

RENAMINGS = ["--rename-command", "SET", "put", "--rename-command", "del", "", "--rename-command", "LPOP", "take",
             "--rename-command", "CONFIG", "cfg", "--rename-command", "DEBUG", ""]


@pytest.fixture
def renamed(start):
    return start(*RENAMINGS)


def test_only_the_new_name_works(renamed):
    replies = renamed.client.pipeline([
        ["PUT", "k", 1], ["set", "k", 2], ["put", "k", 3], ["SET", "k", 4], ["DEL", "k"], ["", "k"],
        ["CONFIG", "GET", "timeout"], ["EVAL", "return redis.call('set', 'k', 5)", 0]])
    assert replies[0] == replies[2] == OK
    assert all("unknown" in reply.text.lower() for reply in [replies[1], *replies[3:]])
    assert renamed.client.pipeline([["GET", "k"], ["cfg", "GET", "timeout"]]) == [b"3", [b"timeout", b"0"]]


def test_the_log_and_replicas_get_the_commands_own_names(start, renamed):
    replica = start("--replicaof", "127.0.0.1", renamed.port, "--rename-command", "RPUSH", "")
    wait_until(lambda: "state=online" in renamed.client.info().get("slave0", ""))
    waiter = renamed.connect()
    waiter.send("BLPOP", "list", 0)
    wait_until(lambda: renamed.client.info()["blocked_clients"] == "1")
    renamed.client.pipeline([
        ["PUT", "a", 1], ["PUT", "b", 1], ["MULTI"], ["PUT", "c", 1], ["EXEC"], ["RPUSH", "list", 1, 2, 3],
        ["EVAL", "return redis.call('put', 'd', 1)", 0], ["TAKE", "list"], ["PUT", "gone", 1, "PX", 1]])
    assert waiter.read() == [b"list", b"1"]
    wait_until(lambda: renamed.client("DBSIZE") == replica.client("DBSIZE") == 5)
    renamed.kill()
    for server in (replica, start(folder=renamed.folder)):
        assert server.client.pipeline([["MGET", *"abcd"], ["LRANGE", "list", 0, -1]]) == [[b"1"] * 4, [b"3"]]


def test_the_log_and_stream_of_redis_have_the_new_names(start):
    redis = start(*RENAMINGS, "--appendonly", "yes", "--repl-diskless-sync-delay", 0, binary=ORACLE)
    replica = start(*RENAMINGS, "--replicaof", "127.0.0.1", redis.port)
    wait_until(lambda: replica.client.info().get("master_link_status") == "up")
    assert redis.client("PUT", "k", 1) == OK
    wait_until(lambda: replica.client("GET", "k") == b"1")
    assert redis.stop() == replica.stop() == 0
    assert start(*RENAMINGS, folder=redis.folder).client("GET", "k") == b"1"


def test_rules_statistics_and_monitors_use_the_commands_own_names(renamed):
    client, monitor = renamed.client, renamed.connect()
    assert client("ACL", "SETUSER", "u", "on", "nopass", "~*", "+@all", "-set", "-del") == OK
    assert "Unknown command" in client("ACL", "SETUSER", "u", "+put").text
    assert monitor("MONITOR") == client("PUT", "k", 1) == OK
    assert monitor.read().text.endswith('"set" "k" "1"') and "cmdstat_set" in client.info("commandstats")
    assert b"'set'" in client("ACL", "DRYRUN", "u", "put", "k", 1)
    assert client("AUTH", "u", "") == OK and client("PUT", "k", 2).text.startswith("NOPERM")


def test_command_lists_neither_a_disabled_command_nor_a_new_name(renamed, server):
    client = renamed.client
    assert set(server.client("COMMAND", "LIST")) ^ set(client("COMMAND", "LIST")) == {b"del"}
    assert client("COMMAND", "COUNT") == len(client("COMMAND")) == len(pairs(client("COMMAND", "DOCS")))
    assert [row and row[0] for row in client("COMMAND", "INFO", "put", "set", "del")] == [b"set", None, None]
    assert client("COMMAND", "GETKEYS", "put", "k", "v") == [b"k"]
    assert isinstance(client("COMMAND", "GETKEYS", "del", "k"), Error)


def test_a_new_name_can_be_renamed_and_is_as_secret_as_a_password(start):
    server = start("--rename-command", "echo", "hush", "--rename-command", "hush", "hidden")
    assert server.client("HIDDEN", "x") == b"x" and isinstance(server.client("HUSH", "x"), Error)
    with open(f"/proc/{server.process.pid}/cmdline", "rb") as arguments:
        assert b"hidden" not in arguments.read()


@pytest.mark.parametrize("options, reason", [
    (["nosuch", ""], "no such command"), (["get", "set"], "that of a command"), (["config|set", ""], "no such"),
    (["get", "", "--rename-command", "set", "get"], "that of a command"),
    (["psync", "", "--cluster-enabled", "yes", "--cluster-etcd", f"http://127.0.0.1:{free_port()}"], "nodes of a cluster")])
def test_a_renaming_that_cannot_work_stops_start_up(tmp_path, options, reason):
    assert reason in complaint("--rename-command", *options, "--port", free_port(), "--dir", tmp_path)
